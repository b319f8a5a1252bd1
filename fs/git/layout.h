/* What a path means to git, going by the layout of a git directory. */
#pragma once

#include "fs/tree/tree.h"

enum git_kind {
    KIND_WORK_TREE,
    KIND_LOCK_FILE,
    KIND_OBJECT,    /* or a shared index: named after its content, so that anyone may come to refer to it */
    KIND_TEMPORARY, /* an object that is still being written */
    KIND_REF,       /* or a reflog, packed-refs or part of a reftable */
    KIND_INDEX,
    KIND_MESSAGE, /* COMMIT_EDITMSG and the like */
    KIND_OTHER,
};

struct git_file {
    enum git_kind kind;
    size_t name; /* where the name within the git directory starts in the path; 0 in the work tree */
};

struct git_file git_file_at(const struct tree *tree, const char *path);
/* Whether a ref, named as in the git directory, is HEAD or a branch. */
bool is_head_or_branch(const char *ref);
