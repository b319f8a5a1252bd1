/* Changes to the tree that can all be taken back. Paths are the tree's, and lie in its mounted part. */
#pragma once

#include "fs/cli/link.h"
#include "fs/cli/work/former.h"

struct placing {
    const struct link *link;
    GArray *formers; /* of each change that was made, oldest first */
};

/* Where the path is to be found. */
char *placing_place(const struct placing *placing, const char *path);
/* 0 if nothing is there. */
mode_t placing_type(const struct placing *placing, const char *path);
/* A new path in a directory, for a file that is to be renamed. */
char *staged_in(const char *directory);

/* Makes the directories above `path` too. */
int placing_rename(const struct placing *placing, const char *staged, const char *path);
/* A file, or an empty directory. */
int placing_remove(const struct placing *placing, const char *path);
/* Returns the struct former of each change that stays, with its `error` set. */
GPtrArray *placing_roll_back(const struct placing *placing);
