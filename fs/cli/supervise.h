/*
 * Staying the parent of an agent's program, since an agent is known by its ancestors. Pass what supervise
 * returns to end_alike.
 */
#pragma once

#include "fs/util/base.h"

/* Runs a command as if it had taken our place, but stays its ancestor and its orphans'. Returns its wait
 * status. */
int supervise(char **command);
/* Ends this process the way that status says. */
int end_alike(int status);
