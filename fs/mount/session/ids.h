/*
 * The numbers by which the kernel names our nodes and handles. None is given twice and none is an address, so
 * a late use cannot reach another object, and the numbers would hold in another process.
 *
 * The id is the object's first member. The table neither owns its objects nor locks: its user guards it.
 */
#pragma once

#include "fs/util/base.h"

/* Starts zeroed. */
struct id_table {
    GHashTable *objects;
    uint64_t last;
};

/* Gives the object the next id. The first is 1. */
void ids_add(struct id_table *table, uint64_t *id);
void ids_remove(struct id_table *table, const uint64_t *id);
/* An unknown id ends the process: the kernel and the daemon disagree, and a dead mount lets no write through.
 */
void *ids_find(const struct id_table *table, uint64_t id) __attribute__((returns_nonnull));
