/* Whom git runs as. Only program.c needs this. */
#pragma once

#include "fs/tree/tree.h"

struct git_user {
    uid_t uid; /* 0: the daemon's own user */
    gid_t gid;
    bool stands_in; /* for root, who owns the work tree; git has to be told to accept that */
    char *home;     /* or NULL; the caller frees it */
};

/* For the repository whose work tree is `directory`. */
struct git_user git_user_for(const struct tree *tree, const char *directory);
