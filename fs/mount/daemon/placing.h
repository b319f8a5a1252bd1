/* Whether a tree may be mounted at a place. */
#pragma once

#include "fs/mount/daemon/options.h"

/* Call before the tree's state is made. */
int check_place(const struct daemon_options *options, const struct tree *tree, char **why);
