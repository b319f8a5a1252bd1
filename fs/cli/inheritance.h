/* A daemon serves every agent, so it must not keep the limits or the secrets of the one that started it. */
#pragma once

#include "fs/util/base.h"

/* Resets this process's limits, priorities and ignored signals. */
void shed_inheritance(void);
/* The part of our environment that a daemon and its git need. The caller frees it. */
GStrv daemon_environment(void);
