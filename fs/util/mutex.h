/*
 * The order of all that a thread may wait for. It takes only what ranks below everything it holds, and an
 * assertion sees to that. lockdb's own mutexes are the critical section, and one that is innermost of all.
 * So are those of the memory that is handed over and of text_intern.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

enum rank {
    RANK_CLIENT,   /* one command's control file */
    RANK_NAMING,   /* one slot of the cache of callers */
    RANK_HISTORY,  /* the tree's history.db */
    RANK_SECTION,  /* the tree's critical section */
    RANK_NAMES,    /* the mount's names */
    RANK_JOURNALS, /* the undo's */
    RANK_NODES,    /* the table of nodes */
    RANK_LEAF,     /* any other: nothing is taken inside it */
};

/* For what is no struct mutex. */
void rank_take(enum rank rank);
void rank_drop(enum rank rank);
bool rank_is_held(enum rank rank);

struct mutex {
    pthread_mutex_t lock;
    enum rank rank;
};

#define MUTEX(rank)                                                                                          \
    {                                                                                                        \
        PTHREAD_MUTEX_INITIALIZER, rank                                                                      \
    }

void mutex_lock(struct mutex *mutex);
bool mutex_try(struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);

static inline void mutex_unlock_at(struct mutex *const *mutex)
{
    mutex_unlock(*mutex);
}

/* Holds a mutex until the end of the scope. */
#define HOLD(which)                                                                                          \
    __attribute__((cleanup(mutex_unlock_at), unused)) struct mutex *held = (mutex_lock(which), which)
