/*
 * The critical section: one at a time in the whole tree. This is the only way into it.
 *
 *     struct section section = SECTION;
 *     while (section_next(&section)) {
 *         ...ask and change the store...
 *         section.again = there_is_another_page;
 *     }
 *     if (section.error) ...lockdb_why()...
 *
 * The body is run again when the store restarts it (see lockdb.h), and must not be left by return, break
 * or a condition that it changes. Nothing in it may wait for a process, a lease or the network, or take time
 * in proportion to a file's size or to the number of locks.
 */
#pragma once

#include "fs/gate/guard.h"

struct section {
    int64_t patience;
    bool again; /* run the body once more, after those who wait */
    int error;
    bool entered;
};

#define SECTION                                                                                              \
    {                                                                                                        \
        .patience = LOCKDB_PATIENCE                                                                          \
    }

bool section_next(struct section *section);

/* The two halves, for the gate itself. Only a section that was entered is left. */
int section_enter(int64_t patience);
int section_leave(void);

/*
 * Visits the locks at and beneath `path`, a page at a time and outside the section, until `visit` says false.
 * A `holder` of 0 stands for all.
 */
int section_each_page(const char *path, int64_t holder, bool (*visit)(GPtrArray *locks, void *data),
                      void *data);
