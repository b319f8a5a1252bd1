/* A command's journal, shared by undo.c, which writes it, and rollback.c, which plays it backwards. */
#pragma once

#include "fs/undo/saved.h"

/* States of a path. Any other value is a file's. */
enum { STATE_ABSENT = 0, STATE_DIRECTORY = 2 };

struct entry {
    char *path;
    char *moved_to;         /* if set, the entry is a directory's rename */
    uint64_t before, after; /* the path's state before the command, and as the command last left it */
    int saved;              /* the number of the file that was there */
    mode_t mode;            /* of the directory that was there */
    nlink_t links;          /* of the file that was there */
    uid_t uid;
    gid_t gid;
    bool foreign; /* another process wrote here between two of the command's changes */
    bool locked, noted;
};

struct journal {
    struct life command;
    int watch;          /* readable once the command has ended */
    GPtrArray *entries; /* oldest first */
    GHashTable *by_path;
    struct saved saved;
    bool rolled_back, moves_head;
    bool delays; /* the end of some lock */
};

/* `fd` is the file, or negative if there is none. */
uint64_t state_of(int fd);
uint64_t state_at(const struct tree *tree, const char *path);

bool is_head_or_branch(const char *path);
char *journal_roll_back(const struct tree *tree, struct lockdb *db, struct journal *journal, int64_t agent,
                        GPtrArray *restored);
