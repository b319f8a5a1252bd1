/*
 * The tree that a directory belongs to, and its state.
 *
 * A mount may come to cover the tree's path, and a daemon that enters its own mount hangs. So everything
 * is opened here, beforehand, and reached through these descriptors from then on. The paths are for
 * messages and for other processes.
 */
#pragma once

#include "fs/util/base.h"
#include "lockdb/lockdb.h"

struct tree {
    char *root, *repo; /* `repo` is the part that is mounted */
    char *git_dir;     /* NULL without git */
    char *state;
    int root_fd, repo_fd;
    int git_fd;   /* -1 without git */
    int state_fd; /* -1 until tree_open_state */
    struct stat state_file;
    char *state_path;           /* relative to the root; NULL if the state lies outside */
    const char *_Atomic prefix; /* `repo`, relative to the root; see tree_follow */
    bool disk_folds;
};

/* The path under which to open `path` so as not to go through an axisfs mount, or NULL if there is none. */
typedef char *tree_uncover(const char *path);

/* The root of the tree around a resolved directory. Works through a mount as well. */
char *tree_root_of(const char *directory);

/* Finds the tree around a resolved directory, changing nothing. Clear `tree` even after a failure. */
int tree_find(struct tree *tree, const char *repo, tree_uncover *uncover, char **why);
void tree_clear(struct tree *tree);

bool tree_has_state(const struct tree *tree);
/* Creates the state if there is none. `options` need only what is not about the state's place. */
int tree_open_state(struct tree *tree, struct lockdb_options options, struct lockdb **db, char **why);

/* inherit.c. Notes an open tree and its store for a successor, which gets them back in two steps. */
void tree_bequeath(const struct tree *tree, const struct lockdb *db);
void tree_inherit(struct tree *tree);
int tree_inherit_state(const struct tree *tree, struct lockdb_options options, struct lockdb **db,
                       char **why);
/* Opens the store in `options.directory`. */
int tree_open_store(const struct tree *tree, struct lockdb_options options, struct lockdb **db, char **why);

/* Opens a backing file by its path in the tree, following no symlink. Returns the descriptor. */
int tree_open(const struct tree *tree, const char *path, int flags);
int tree_stat(const struct tree *tree, const char *path, struct stat *file);
/* The path in the tree that an open backing file has, or had last. NULL if it lies outside. */
char *tree_locate(const struct tree *tree, int fd, bool *removed);
/* Updates `prefix` if the mounted subdirectory was renamed. False if it has left the tree. */
bool tree_follow(struct tree *tree);

/* Whether the file found at `path` is the state. */
bool tree_hides(const struct tree *tree, const char *path, const struct stat *file);
/* Whether the state lies at or beneath `path`. */
bool tree_holds_state(const struct tree *tree, const char *path);

/* gitdir.c. False only if git would certainly not accept the directory as a git directory. */
bool is_git_directory(int dirfd);

/* fold.c. Whether a directory ignores case or Unicode form. */
bool directory_folds(int dirfd);
/* A resolved path as the disk spells it. */
char *true_spelling(const char *path);

/* overlap.c. Refuses a mount that would overlap one with another state. Call before creating the state. */
int overlap_check(const struct tree *tree, const char *mountpoint, char **why);
/* Announces this mount to later ones until its daemon ends, and checks again. */
int overlap_announce(const struct tree *tree, const char *mountpoint, char **why);
/* Names a running mount of the tree, for a message. */
char *overlap_describe(const struct tree *tree);

/* flock_holder.c. The pid that has the flock on this directory, or 0 if that cannot be seen. */
int64_t flock_holder(int directory);
