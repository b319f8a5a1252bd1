/*
 * The files that one journal has saved: numbered, in a directory of the state, beside a list of their paths.
 * The directory is locked while its daemon lives, so that what a dead one left can be recovered.
 */
#pragma once

#include "fs/tree/tree.h"

struct saved {
    char *name; /* NULL until something is saved */
    int directory, list;
    unsigned count;
};

/* Saves the file that `fd` names, as a hard link where that will do. Returns its number, from 1. */
int saved_add(const struct tree *tree, struct saved *saved, int fd, const char *path, bool copy);
/* Puts a saved file back under `name`, replacing what is there. As a copy if it has over `links` names. */
int saved_restore(const struct saved *saved, int number, nlink_t links, int dirfd, const char *name);
void saved_drop(const struct saved *saved, int number);
/* Moves the files that are left to where people can reach them, and returns the place, if any. */
char *saved_publish(const struct tree *tree, struct saved *saved);
/* Deletes the files that are left. */
void saved_clear(const struct tree *tree, struct saved *saved);

/* Publishes what dead daemons left. Returns the places, or NULL. */
char *saved_recover(const struct tree *tree);
