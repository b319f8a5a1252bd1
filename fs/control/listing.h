/*
 * Lists locks a part at a time, so that a listing's memory does not grow with its length.
 *
 * The locks of each target follow those of the one before, sorted by path. A lock is listed
 * with the first target that meets it. Call outside a critical section.
 */
#pragma once

#include "lockdb/lockdb.h"

/* A part has at least this many locks, unless it is the last. */
enum { LISTING_PART = 4096 };

/* All that is kept between two parts. Starts zeroed. */
struct listing_place {
    size_t target;
    struct lock_cursor cursor;
    bool done;
};

/* Adds the next `least` or more locks to `locks`. No targets mean the whole tree. */
int listing_part(const struct lock_target *targets, size_t count, struct listing_place *place, unsigned least,
                 GPtrArray *locks);
/* Adds the first page of each agent's locks. */
int listing_sample(GPtrArray *locks);
