/*
 * The numbers by which the kernel names our nodes and handles. None is given twice and none is an address, so
 * a late use cannot reach another object, and the numbers hold in a successor.
 *
 * The id is the object's first member. The table neither owns its objects nor locks: its user guards it.
 */
#pragma once

#include "fs/util/base.h"

/* Starts zeroed. */
struct id_table {
    GHashTable *objects;
    uint64_t given;
};

/* Call before any other, and before any thread starts. */
void ids_start(uint64_t predecessors);
/* Adds an object that has its id from a predecessor. */
void ids_restore(struct id_table *table, uint64_t *id);
/* Gives the object the next id. A mount's first is 1. */
void ids_add(struct id_table *table, uint64_t *id);
void ids_remove(struct id_table *table, const uint64_t *id);
void *ids_look_up(const struct id_table *table, uint64_t id);
/* An unknown id ends the process: the kernel and the daemon disagree, and a dead mount lets no write through.
 */
void *ids_find(const struct id_table *table, uint64_t id) __attribute__((returns_nonnull));
