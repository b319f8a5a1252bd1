/*
 * A tree's only mount keeps the flock from one change to the next while they follow each other closely, and
 * nobody else wants it. Meanwhile no other process can read the locks. So one transaction serves many
 * changes (redo.c), and the byte locks of open files need not be set (bytes.c).
 */
#include "lockdb/store.h"

#include <signal.h>
#include <sys/file.h>

enum { BEGINS_AFTER = 16 /* changes */, LARGEST_BATCH = 64 << 10 };
/* In µs: the pause that ends a burst, the time between looks at the others, and between commits. */
enum { PAUSE = 2000, LOOK = 4000, COMMIT = 50000 };

static void end(struct lockdb *db)
{
    /* As before any write. If the commit fails, the next section repeats the log and says why. */
    db->verified = false;
    db->error = lockdb_verify(db) ?: health_of_index(db);
    db->burst.streak = 0;
    db->burst.on = !bytes_publish(db);
    lockdb_commit(db);
}

static int64_t time_left(const struct lockdb *db)
{
    return db->burst.last + PAUSE - g_get_monotonic_time();
}

static void end_after_pause(struct lockdb *db)
{
    while (db->burst.on) {
        g_usleep((gulong)MAX(time_left(db), PAUSE / 2));
        if (time_left(db) > 0)
            continue;
        pthread_mutex_lock(&db->mutex);
        db->entered = true;
        db->error = 0;
        if (db->burst.on && time_left(db) <= 0)
            end(db);
        store_unlock(db);
    }
}

static void *watch(void *store)
{
    struct lockdb *db = store;
    while (!db->burst.stopping)
        if (sem_wait(&db->burst.begun) == 0)
            end_after_pause(db);
    return NULL;
}

static bool start_watching(struct lockdb *db)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    db->burst.watched =
        sem_init(&db->burst.begun, 0, 0) == 0 && pthread_create(&db->burst.watcher, NULL, watch, db) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return db->burst.watched;
}

static void begin(struct lockdb *db)
{
    db->burst.streak = 0;
    if (other_mounts_seen(db) || byte_lock_seen(db, BYTE_WAITING, 1) || !redo_is_in_place(db) ||
        !(db->burst.watched || start_watching(db)) || !bytes_withhold(db))
        return;
    db->burst.on = true;
    db->burst.looked = db->burst.committed = db->burst.last;
    sem_post(&db->burst.begun);
}

void lockdb_expect_more(struct lockdb *db)
{
    struct burst *burst = &db->burst;
    g_assert(db->entered);
    burst->streak = time_left(db) > 0 ? burst->streak + 1 : 0;
    burst->last = g_get_monotonic_time();
    burst->changes = true;
    if (!burst->on && burst->streak >= BEGINS_AFTER && db->options.serving)
        begin(db);
}

void lockdb_catch_up(struct lockdb *db)
{
    if (!db->deferrals || pthread_mutex_trylock(&db->mutex) != 0)
        return;
    db->entered = true;
    db->error = 0;
    sql_catch_up(db);
    /* This rolls back, and the next section repeats the log and says why. */
    if (db->error)
        lockdb_commit(db);
    db->entered = false;
    pthread_mutex_unlock(&db->mutex);
}

bool burst_goes_on(struct lockdb *db)
{
    if (db->burst.changes)
        db->burst.last = g_get_monotonic_time();
    db->burst.changes = false;
    return db->burst.on;
}

bool burst_has_just_looked(struct lockdb *db)
{
    struct burst *burst = &db->burst;
    if (!burst->on)
        return false;
    int64_t now = g_get_monotonic_time();
    if (now < burst->looked + LOOK)
        return db->in_transaction;
    burst->looked = now;
    if (health_of_index(db) || byte_lock_seen(db, BYTE_WAITING, 1) || bytes_are_many(db) ||
        !redo_is_in_place(db))
        end(db);
    return false;
}

bool burst_puts_off_commit(struct lockdb *db)
{
    struct burst *burst = &db->burst;
    if (burst->on && !db->redo.repeated && db->redo.size < LARGEST_BATCH &&
        burst->last < burst->committed + COMMIT)
        return true;
    burst->committed = burst->last;
    return false;
}

void burst_stop(struct lockdb *db)
{
    if (!db->burst.watched)
        return;
    db->burst.stopping = true;
    sem_post(&db->burst.begun);
    pthread_join(db->burst.watcher, NULL);
    end_after_pause(db);
}
