/* Critical sections: one at a time in the whole tree, and only on the state that the other mounts use. */
#include "lockdb/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Once a wait has run out, later ones are this short: each may keep its directory from being read. */
enum { STUCK_PATIENCE = 500 };
/* So that a long job ends, however many keep coming. */
enum { LONGEST_YIELD = 10 };

int64_t lockdb_now(void)
{
    return g_get_monotonic_time() / 1000;
}

int64_t lockdb_uptime(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool store_back_off(unsigned *round, int64_t deadline)
{
    if (lockdb_now() >= deadline)
        return false;
    g_usleep(*round < 200 ? 30 : 2000);
    ++*round;
    return true;
}

static int lock_mutex(pthread_mutex_t *mutex, int64_t deadline)
{
    /* The timed lock follows the date, so wait in slices that a jump cannot stretch far or cut short. */
    int error = pthread_mutex_trylock(mutex);
    while (error && lockdb_now() < deadline) {
        int64_t until = g_get_real_time() + 20000;
        struct timespec slice = {until / G_USEC_PER_SEC, until % G_USEC_PER_SEC * 1000};
        error = pthread_mutex_timedlock(mutex, &slice);
    }
    return error;
}

static int give_up(struct lockdb *db, int64_t patience)
{
    /* A short wait runs out in ordinary use, and its caller shows no message. */
    bool stuck = patience >= LOCKDB_PATIENCE;
    if (stuck)
        db->stuck_until = lockdb_now() + LOCKDB_PATIENCE;
    int pid = stuck && db->options.flock_holder ? (int)db->options.flock_holder(db->options.directory) : 0;
    if (pid)
        return store_fail(NULL, -ETIMEDOUT,
                          "process %d has kept %s/" LOCKDB_FILE
                          " busy for too long. If it is stopped, kill it or resume it: kill -CONT %d",
                          pid, db->options.shown, pid);
    return store_fail(NULL, -ETIMEDOUT,
                      "another axisfs process has kept %s/" LOCKDB_FILE
                      " busy for too long. If it is stopped, resume it (kill -CONT) or kill it",
                      db->options.shown);
}

static bool lock_directory(struct lockdb *db, int64_t deadline)
{
    bool locked = db->locked || flock(db->flock, LOCK_EX | LOCK_NB) == 0;
    if (locked)
        return true;
    byte_lock_set(db, BYTE_WAITING, true);
    for (unsigned round = 0; !locked && store_back_off(&round, deadline);)
        locked = flock(db->flock, LOCK_EX | LOCK_NB) == 0;
    byte_lock_set(db, BYTE_WAITING, false);
    return locked;
}

/*
 * The flock also covers the change to the file, which a transaction could not: a claim has to be committed
 * before the change, and may be retracted after it. And it keeps SQLite to one writer or checkpointer.
 */
int store_lock(struct lockdb *db, int64_t patience)
{
    int64_t now = lockdb_now();
    int64_t deadline = now + (now < db->stuck_until ? MIN(patience, STUCK_PATIENCE) : patience);
    db->waiting++;
    int error = lock_mutex(&db->mutex, deadline);
    db->waiting--;
    if (!error && lock_directory(db, deadline)) {
        db->stuck_until = 0;
        db->entered = db->locked = true;
        return 0;
    }
    if (!error)
        pthread_mutex_unlock(&db->mutex);
    return give_up(db, patience);
}

void store_unlock(struct lockdb *db)
{
    g_assert(db->entered && (db->burst.on || !db->in_transaction));
    db->entered = false;
    if (!burst_goes_on(db) && !db->holds_on) {
        flock(db->flock, LOCK_UN);
        db->locked = false;
    }
    pthread_mutex_unlock(&db->mutex);
}

void lockdb_let_go(struct lockdb *db)
{
    pthread_mutex_lock(&db->mutex);
    db->holds_on = false;
    db->entered = true;
    store_unlock(db);
}

void lockdb_yield(struct lockdb *db)
{
    int64_t deadline = lockdb_now() + LONGEST_YIELD;
    for (unsigned round = 0; db->waiting || byte_lock_seen(db, BYTE_WAITING, 1);)
        if (!store_back_off(&round, deadline))
            break;
}

int lockdb_enter(struct lockdb *db, int64_t patience)
{
    int error = store_lock(db, patience);
    if (!error) {
        db->error = 0;
        bool known = burst_has_just_looked(db);
        db->verified &= known;
        db->no_jobs &= known && !db->first_job;
        db->no_reservations &= known;
        db->renewed = known ? db->renewed : 0;
        db->released = false;
        db->first_event = db->first_job = db->alive = db->actor = db->ended = 0;
    }
    return error;
}

int lockdb_leave(struct lockdb *db)
{
    if (db->released)
        store_count(db, COUNT_RELEASES);
    int error = lockdb_commit(db);
    owns_forget(db);
    g_ptr_array_set_size(db->taken, 0);
    g_ptr_array_set_size(db->taken_over, 0);
    g_ptr_array_set_size(db->moves, 0);
    store_unlock(db);
    return error;
}

uint64_t store_files(const struct lockdb *db)
{
    static const char *const names[] = {LOCKDB_FILE, LOCKDB_FILE "-wal", LOCKDB_FILE "-shm",
                                        LOCKDB_COUNTERS_FILE};
    uint64_t files = LOCKDB_HASH_SEED;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        uint64_t inode = lockdb_inode(db->options.directory, names[i]);
        files = lockdb_hash(files, &inode, sizeof inode);
    }
    return files;
}

static bool still_in_place(struct lockdb *db)
{
    struct stat found, own;
    if (fstatat(db->options.anchor, db->options.route, &found, 0) < 0)
        return false;
    int64_t parts[] = {(int64_t)found.st_dev, (int64_t)found.st_ino, found.st_ctim.tv_sec,
                       found.st_ctim.tv_nsec};
    uint64_t stamp = lockdb_hash(LOCKDB_HASH_SEED, parts, sizeof parts);
    if (stamp == db->verified_stamp)
        return true;
    if (fstat(db->options.directory, &own) < 0 || own.st_dev != found.st_dev || own.st_ino != found.st_ino ||
        store_files(db) != db->files)
        return false;
    /* A deletion moves the directory's ctime, unless it falls into the same tick or the disk keeps none. */
    int64_t age = unix_now() - (found.st_ctim.tv_sec * 1000 + found.st_ctim.tv_nsec / 1000000);
    if (age > 50 && found.st_ctim.tv_nsec % 1000000 != 0)
        db->verified_stamp = stamp;
    return true;
}

int lockdb_verify(struct lockdb *db)
{
    if (db->verified || db->error)
        return db->error;
    db->verified = true;
    if (!still_in_place(db))
        return store_damaged(db, "was deleted or replaced under a running mount");
    return health_of_files(db);
}

void lockdb_wake_waiters(struct lockdb *db)
{
    db->released = true;
}
