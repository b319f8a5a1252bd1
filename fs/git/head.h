/*
 * What HEAD has, answered at once. A request cannot wait for git, so libgit2 reads the objects. It cannot
 * read those of a sha256 repository, and alternates may lie in our own mount: files there count as not in
 * HEAD.
 */
#pragma once

#include "fs/tree/tree.h"

enum { HEAD_ID_SIZE = 20 };

/* The value of a ref starts so if it names another. */
#define SYMBOLIC "ref: "

struct head_entry {
    uint8_t id[HEAD_ID_SIZE];
    mode_t mode;
};

/* `path` lies in the work tree at `root`. False for a directory or a submodule too, but `entry` is set. */
bool head_find(const char *root, const char *path, struct head_entry *entry);
bool head_has_tree(const char *root, const char *path, const uint8_t *id);
/* Takes nothing on trust from earlier calls. False if head_find cannot tell what this repository's HEAD has.
 */
bool head_read_again(const char *root);
/* head_find, without another look at whether HEAD has moved. */
bool head_find_again(const char *root, const char *path, struct head_entry *entry);
/* The files that differ in a commit, given by its id. NULL if that cannot be told at once. */
GPtrArray *head_changes(const char *root, const char *commit);
/* The value of HEAD, a branch or the like, as a loose ref would read. NULL or "" if there is none. */
char *head_ref(const char *root, const char *name);
/* The size of an entry that was just found, or -1. */
int64_t head_size(const char *root, const struct head_entry *entry);
/* Moves when the repository's HEAD or index may have. */
uint64_t head_stamp(const char *root);

/* Whether git sees the same type and mode in both. */
bool head_has_mode(const struct head_entry *entry, const struct stat *file);
/* Whether a file's bytes are those of a blob. Reads them all. */
bool is_blob(int fd, const struct stat *file, const uint8_t *id);
