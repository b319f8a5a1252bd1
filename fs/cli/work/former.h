/* What was at a place before a change, kept for as long as that change may have to be taken back. */
#pragma once

#include "fs/util/path.h"

struct former {
    char *path;
    struct stat file; /* its mode is 0 if nothing was there */
    GString *bytes;   /* of a symlink or a small file */
    int fd;           /* keeps a larger one alive */
    int error;        /* why neither could be had */
};

/* `path` is the tree's name for `place`. */
struct former former_at(const char *path, const char *place);
void former_clear(void *former);
/* Makes its like at `place`, where nothing may be. */
int former_remake(const struct former *former, const char *place);
