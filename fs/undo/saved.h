/*
 * The files that one journal has saved: numbered, in a directory of the state, beside a list of their paths.
 * The directory is locked while its daemon lives, so that what a dead one left can be recovered.
 */
#pragma once

#include "fs/tree/tree.h"

/* Bytes that may be read or copied inside the critical section. Nobody types more. */
enum { SMALL = 256 << 10 };

struct saved {
    char *name; /* NULL until something is saved */
    int directory, list;
    unsigned count;
};

/* In a successor, for those of a predecessor's journal. */
void saved_load(const struct tree *tree, struct saved *saved);
/* Lists a path, and returns the number, from 1, under which one of the next two is to save its file. */
int saved_add(const struct tree *tree, struct saved *saved, const char *path);
int saved_link(const struct saved *saved, int number, int fd);
/* Takes the saved files' directory alone, so that it needs nothing that guards the rest. */
int saved_copy(int directory, int number, int fd);
/* Lists another path for it, of the same length. */
void saved_set_path(const struct saved *saved, int number, const char *path);
/* An O_PATH descriptor. */
int saved_open(const struct saved *saved, int number);
/* Puts a file with this text, synced, and with the same owner and mode in its place. */
int saved_rewrite(const struct saved *saved, int number, const char *text);
/* Whether it is a hard link to that file. */
bool saved_is(const struct saved *saved, int number, const struct stat *file);
int saved_replace(const struct saved *saved, int number, int by);
/* Makes a saved file a copy if it has over `links` names: one that was moved, and has to stay where it is,
 * must not become one with its old name. */
int saved_set_apart(const struct saved *saved, int number, nlink_t links);
/* Does what would make saved_restore slow. Returns its `copy`, for a path on another filesystem, or -1. */
int saved_prepare(const struct tree *tree, const struct saved *saved, int number, const char *path,
                  bool replaces);
/* Puts a saved file back under `name`, replacing what is there. */
int saved_restore(const struct saved *saved, int number, int copy, int dirfd, const char *name);
void saved_drop(const struct saved *saved, int number);
/* Moves the files that are left into the history. Returns the words that follow "kept in", or NULL if there
 * were none. */
char *saved_publish(const struct tree *tree, struct saved *saved, const char *agent);
/* Deletes the files that are left. */
void saved_clear(const struct tree *tree, struct saved *saved);

/* Publishes what dead daemons left, and returns those words for each. */
GPtrArray *saved_recover(const struct tree *tree);

/* Puts one file into the history, under the id that a journal's name has there. */
int saved_keep(int fd, const char *path, int64_t id, const char *agent);
int64_t saved_id(const char *name);

/* earlier.c. Copies into the history what the first release has left in .git/axis-saved. */
void saved_import(const struct tree *tree);
