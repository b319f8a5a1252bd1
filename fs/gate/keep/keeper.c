#include "fs/gate/keep/keeper.h"

#include "fs/gate/section.h"
#include "fs/gate/stale.h"
#include "fs/util/stamp.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

/* In ms. A burst of changes is taken in when it ends, or every so often. */
enum { QUIET = 300, LONGEST_BURST = 2500, SYNCED = 3000, PATIENCE = 2000 };

static int bell = -1, stop = -1;
static pthread_t thread;
static _Atomic bool due, prunes, stopping;
static _Atomic int64_t woken;

void keeper_wake(void)
{
    woken = lockdb_now();
    if (!atomic_exchange(&due, true) && bell >= 0)
        eventfd_write(bell, 1);
}

void keeper_prune(void)
{
    prunes = true;
    keeper_wake();
}

static bool is_open(int fd)
{
    return lockdb_has_writer(guard.db, lockdb_inode(fd, ""));
}

static void release(const struct given_back *given)
{
    g_autoptr(GPtrArray) locks = lockdb_locks(guard.db, &(struct lock_target){.path = given->path}, 0, 1);
    const struct lock *lock = locks->len ? locks->pdata[0] : NULL;
    struct stat file;
    uint64_t stamp = tree_stat(guard.tree, given->path, &file) == 0 ? content_stamp(&file) : 0;
    if (lock && lock->holder_id == given->from && !(lock->flags & LOCK_PINNED) && !lock->open &&
        stamp == given->stamp)
        lockdb_release(guard.db, lock, "it holds somebody else's work again");
}

static void release_all(const GArray *given)
{
    unsigned next = 0;
    struct section section = SECTION;
    while (given->len && section_next(&section)) {
        for (unsigned last = MIN(next + LOCKDB_PAGE / 8, given->len);
             next < last && !lockdb_status(guard.db);) {
            release(&g_array_index(given, struct given_back, next));
            next += lockdb_status(guard.db) == 0;
        }
        section.again = next < given->len;
    }
}

int keeper_enter(int64_t patience)
{
    int error = history_lock(patience);
    if (error)
        return error;
    /* The history does not depend on the locks' database, so a section that cannot be had is done without. */
    bool entered = section_enter(patience) == 0;
    int64_t end = history_log_end();
    if (entered)
        section_leave();
    struct history_limits limits = settings_limits();
    history_take_in(end, &limits);
    g_autoptr(GArray) given = history_review(is_open);
    history_enforce(&limits);
    release_all(given);
    return 0;
}

bool keeper_compact(void)
{
    bool whole = history_compact();
    if (whole && section_enter(PATIENCE) == 0) {
        history_cut_log();
        section_leave();
    }
    return whole;
}

void keeper_compare(const struct agent *agent, const char *path, int fd)
{
    uint32_t read = stale_suspect(agent, path, fd);
    struct stat file;
    if (!read || !history_exists() || stat_afresh(fd, "", &file) < 0 || keeper_enter(PATIENCE))
        return;
    if (history_same_bytes(path, read))
        stale_note_same(agent, path, &file);
    history_unlock();
}

static bool sleeps(int64_t milliseconds)
{
    return milliseconds > 0 &&
           poll(&(struct pollfd){.fd = stop, .events = POLLIN}, 1, (int)milliseconds) == 0;
}

static void catch_up(bool syncs)
{
    settings_refresh();
    if (!history_exists())
        return;
    /* Read first: a request that comes later may be about a record that this pass does not take in. */
    bool pruning = atomic_exchange(&prunes, false);
    int error = keeper_enter(PATIENCE);
    if (error && pruning)
        prunes = true;
    if (error == -ETIMEDOUT)
        keeper_wake();
    if (error)
        return;
    if (syncs)
        keeper_compact();
    history_unlock();
    if (pruning && guard.tree->git_dir)
        prune_owners(&stopping);
}

static void *run(void *unused G_GNUC_UNUSED)
{
    struct pollfd sources[] = {{.fd = stop, .events = POLLIN}, {.fd = bell, .events = POLLIN}};
    for (int64_t sync_at = 0; !stopping;) {
        if (poll(sources, 2, sync_at ? (int)MAX(sync_at - lockdb_now(), 0) : -1) > 0) {
            int64_t latest = lockdb_now() + LONGEST_BURST;
            sync_at = sync_at ?: lockdb_now() + SYNCED;
            while (sleeps(MIN(woken + QUIET, latest) - lockdb_now())) {
            }
        }
        eventfd_read(bell, &(eventfd_t){0});
        due = false;
        bool syncs = lockdb_now() >= sync_at;
        if (!stopping)
            catch_up(syncs);
        sync_at = syncs ? 0 : sync_at;
    }
    return NULL;
}

void keeper_start(void)
{
    bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    stop = eventfd(0, EFD_CLOEXEC);
    due = false;
    /* For what an earlier daemon has left, and what has expired or was committed since. */
    if (history_exists())
        keeper_prune();
    start_thread(run, NULL, &thread);
}

void keeper_stop(void)
{
    stopping = true;
    eventfd_write(stop, 1);
    pthread_join(thread, NULL);
}
