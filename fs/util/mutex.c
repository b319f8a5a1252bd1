#include "fs/util/mutex.h"

#include <glib.h>

static __thread unsigned ranks; /* a bit for each that this thread holds */

void rank_take(enum rank rank)
{
    g_assert_cmphex(ranks >> rank, ==, 0);
    ranks |= 1U << rank;
}

void rank_drop(enum rank rank)
{
    g_assert(rank_is_held(rank));
    ranks &= ~(1U << rank);
}

bool rank_is_held(enum rank rank)
{
    return ranks & 1U << rank;
}

void mutex_lock(struct mutex *mutex)
{
    rank_take(mutex->rank);
    pthread_mutex_lock(&mutex->lock);
}

bool mutex_try(struct mutex *mutex)
{
    bool locked = pthread_mutex_trylock(&mutex->lock) == 0;
    if (locked)
        rank_take(mutex->rank);
    return locked;
}

void mutex_unlock(struct mutex *mutex)
{
    rank_drop(mutex->rank);
    pthread_mutex_unlock(&mutex->lock);
}
