/*
 * Package managers that hard-link from a store. A mount is another filesystem to them, so pnpm chooses a new
 * store and then refuses its own node_modules, and uv warns at each install.
 */
#pragma once

#include "fs/util/base.h"

struct package_setting {
    const char *variable;
    char *value;
    const char *trouble; /* what happens without it, if this tree is seen to use that manager; else NULL */
};

/* The variables that they need in `here`, which is in the tree at `root`. None overrides the user's choice.
 */
GArray *package_settings(const char *root, const char *here);
