/* A thread that sleeps until a locked file or a repository changes, and then ends needless locks. */
#include "fs/gate/settle.h"
#include "fs/gate/keep/keeper.h"
#include "fs/gate/section.h"
#include "fs/git/exempt.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/git/status.h"
#include "fs/git/tracked.h"
#include "fs/util/path.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

enum {
    QUIET = 1000,     /* ms without a change before a lock may end */
    DELAY = 750,      /* ms between being woken and looking */
    UNWATCHED = 2000, /* ms between looks when inotify is not to be had */
    BATCH = 32,       /* locks in one section */
    MOST_PENDING = 50000,
};

static const struct tree *tree;
static struct lockdb *db;
static bool fold;
static int bell = -1, stop = -1, watches = -1;
static bool blind;              /* a git directory could not be watched */
static GHashTable *seen_exempt; /* locked name -> since when every look has found it exempt */
static pthread_t thread;
static _Atomic bool stopping;

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards these two */
static GHashTable *pending;                   /* path -> the time before which its lock cannot end */
static bool everything;

static void add_pending(const char *path, int64_t due)
{
    HOLD(&mutex);
    if (!pending)
        return;
    if (!everything && g_hash_table_size(pending) == 0)
        eventfd_write(bell, 1);
    everything |= !path || is_rules_file(path) || g_hash_table_size(pending) >= MOST_PENDING;
    if (everything)
        return;
    int64_t *known = g_hash_table_lookup(pending, path);
    if (known)
        *known = MAX(*known, due);
    else
        g_hash_table_insert(pending, g_strdup(path), g_memdup2(&due, sizeof due));
}

void settle_later(const char *path)
{
    add_pending(path, 0);
}

void settle_when_quiet(const char *path)
{
    add_pending(path, lockdb_now() + LOCKDB_RENEWAL + QUIET);
}

/* With reftable, a commit leaves HEAD and logs/ alone, and may come long after the index was written. */
static void watch_reftable(int git_fd)
{
    g_autofree char *tables = path_join(fd_path(git_fd).text, "reftable");
    inotify_add_watch(watches, tables, IN_MOVED_TO | IN_DONT_FOLLOW);
}

static void watch_repository(const char *root)
{
    AUTO_FD git_fd = repository_open(root);
    g_autofree char *logs = path_join(fd_path(git_fd).text, "logs");
    blind |= inotify_add_watch(watches, fd_path(git_fd).text, IN_MOVED_TO | IN_DELETE) < 0;
    inotify_add_watch(watches, logs, IN_MODIFY | IN_DONT_FOLLOW);
    AUTO_FD common = repository_open_common(root);
    g_autofree char *stash_log = path_join(fd_path(common).text, "logs/refs");
    inotify_add_watch(watches, stash_log, IN_MOVED_TO | IN_DELETE | IN_DONT_FOLLOW);
    watch_reftable(git_fd);
    watch_reftable(common);
    exempt_watch(watches, root);
}

/* git locks HEAD whenever it moves HEAD's branch. Other programs at least write the index or the reflog. */
static bool repository_changed(void)
{
    static const char *const signs[] = {
        "index", "HEAD",         "HEAD.lock",    "packed-refs", "tables.list", "config", "exclude",
        "stash", "rebase-merge", "rebase-apply", "sequencer",   "MERGE_HEAD",  NULL};
    char events[4096] __attribute__((aligned(8)));
    bool changed = false;
    for (ssize_t size; (size = read(watches, events, sizeof events)) > 0;)
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            changed |= !event->len || g_strv_contains(signs, event->name);
            at += sizeof *event + event->len;
        }
    if (changed)
        keeper_prune();
    return changed;
}

/* Calls `work` for each item, a few to a section. False if the store is not to be had. */
static bool in_batches(const GPtrArray *items, void (*work)(void *item, void *data), void *data)
{
    unsigned next = 0;
    struct section section = SECTION;
    while (items->len && section_next(&section)) {
        for (unsigned last = MIN(next + BATCH, items->len); next < last && !lockdb_status(db);) {
            work(items->pdata[next], data);
            next += lockdb_status(db) == 0;
        }
        section.again = next < items->len && !stopping;
    }
    return !section.error && next == items->len;
}

static bool add_candidates(GPtrArray *locks, void *candidates)
{
    for (unsigned i = 0; i < locks->len; i++) {
        struct lock *lock = locks->pdata[i];
        if (!(lock->flags & LOCK_PINNED) && lockdb_tends(db, lock->mount))
            g_ptr_array_add(candidates, g_steal_pointer(&locks->pdata[i]));
    }
    return !stopping;
}

static void add_named(void *path, void *candidates)
{
    g_autoptr(GPtrArray) locks = lockdb_locks(db, &(struct lock_target){.path = path}, 0, 0);
    add_candidates(locks, candidates);
}

static bool find_candidates(GHashTable *paths, GPtrArray *candidates)
{
    if (!paths)
        return section_each_page("", 0, add_candidates, candidates) == 0;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    GHashTableIter position;
    g_hash_table_iter_init(&position, paths);
    for (void *name, *due; g_hash_table_iter_next(&position, &name, &due);)
        if (lockdb_now() < *(int64_t *)due)
            add_pending(name, *(int64_t *)due);
        else
            g_ptr_array_add(names, name);
    return in_batches(names, add_named, candidates);
}

static uint64_t undo_count(void)
{
    return guard.journal ? guard.journal->count() : 0;
}

static bool undo_delays_end(const char *path, uint64_t count)
{
    return guard.journal && guard.journal->delays_end(path, count);
}

static void end_exempt(const char *path)
{
    g_autoptr(GPtrArray) locks = lockdb_locks(db, &(struct lock_target){.path = path}, 0, 0);
    for (unsigned i = 0; i < locks->len; i++) {
        const struct lock *lock = locks->pdata[i];
        bool asked_for = lock->flags & LOCK_PINNED;
        if (!asked_for && same(lock->path, path) && !undo_delays_end(path, undo_count()))
            lockdb_release(db, lock, "its name has become exempt");
    }
}

/* A name has to stay exempt for a while: rules that are being saved lack their negations for a moment. */
static void check_exempt(void *candidate, void *before)
{
    const char *path = ((const struct lock *)candidate)->path;
    const int64_t *seen = before ? g_hash_table_lookup(before, path) : NULL;
    int64_t since = seen ? *seen : lockdb_now();
    bool exempt = is_exempt(path);
    if (exempt && lockdb_now() >= since + QUIET) {
        end_exempt(path);
    } else if (exempt) {
        g_hash_table_insert(seen_exempt, g_strdup(path), g_memdup2(&since, sizeof since));
        settle_later(path);
    }
}

static bool release_exempt(const GPtrArray *candidates)
{
    g_autoptr(GHashTable) before = seen_exempt;
    seen_exempt = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    bool done = in_batches(candidates, check_exempt, before);
    if (!tracked_is_behind())
        return done;
    tracked_catch_up();
    return in_batches(candidates, check_exempt, before);
}

static void keep_quiet(GPtrArray *locks, int64_t found)
{
    for (unsigned i = locks->len; i-- > 0;) {
        const struct lock *lock = locks->pdata[i];
        bool recent = found < lock->changed + QUIET;
        /* An open file comes back here when it is closed. */
        if (recent && !lock->open)
            settle_later(lock->path);
        /* So does that of a running git command when it ends. Asking git meanwhile would be work for nothing.
         */
        if (recent || lock->open || undo_delays_end(lock->path, undo_count()))
            g_ptr_array_remove_index_fast(locks, i);
    }
}

static void release(void *committed, void *undone)
{
    const struct lock *seen = committed;
    g_autoptr(GPtrArray) locks = lockdb_locks(db, &(struct lock_target){.path = seen->path}, 0, 1);
    const struct lock *lock = locks->len ? locks->pdata[0] : NULL;
    /* Any change since git looked has renewed the lock, or has brought another file to its name. */
    if (lock && lock->changed == seen->changed && lock->inode == seen->inode && lock->flags == seen->flags &&
        !lock->open && !undo_delays_end(lock->path, *(uint64_t *)undone))
        lockdb_release(db, lock, "no uncommitted work is left");
}

static void keep_needless(const char *root, GPtrArray *locks)
{
    keep_committed(tree, root, locks, fold);
    if (root && locks->len && guard.view)
        guard.view->keep_needless(root, locks);
}

struct gathering {
    const char *root;
    int64_t except;
    GPtrArray *locks;
};

static bool gather(GPtrArray *page, void *data)
{
    struct gathering *gathering = data;
    for (unsigned i = 0; i < page->len; i++) {
        const struct lock *lock = page->pdata[i];
        if (lock->holder_id == gathering->except || (lock->flags & LOCK_PINNED) || lock->open)
            continue;
        g_autofree char *root = repository_around(lock->path);
        if (same(root, gathering->root))
            g_ptr_array_add(gathering->locks, g_steal_pointer(&page->pdata[i]));
    }
    return true;
}

void settle_now(const char *root, int64_t except, bool (*is_work)(const char *path, void *data), void *data)
{
    g_autoptr(GPtrArray) locks = g_ptr_array_new_with_free_func((GDestroyNotify)lock_free);
    section_each_page(root, 0, gather, &(struct gathering){root, except, locks});
    for (unsigned i = locks->len; i-- > 0;)
        if (is_work(((const struct lock *)locks->pdata[i])->path, data))
            g_ptr_array_remove_index_fast(locks, i);
    if (locks->len == 0)
        return;
    uint64_t undone = undo_count();
    keep_needless(root, locks);
    int64_t quiet = 0;
    for (unsigned i = 0; i < locks->len; i++)
        quiet = MAX(quiet, ((const struct lock *)locks->pdata[i])->changed + QUIET - lockdb_now());
    /* A file's last write may have come after git looked, without renewing its lock. */
    if (quiet > 0) {
        g_usleep((gulong)MIN(quiet, 2L * QUIET) * 1000);
        keep_needless(root, locks);
    }
    in_batches(locks, release, &undone);
}

static void inspect(const GPtrArray *candidates, int64_t found)
{
    /* "/" stands for no repository. */
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (unsigned i = 0; i < candidates->len; i++) {
        struct lock *lock = candidates->pdata[i];
        g_autofree char *parent = path_parent(lock->path);
        if (!g_hash_table_contains(roots, parent))
            g_hash_table_insert(roots, g_strdup(parent), repository_around(lock->path) ?: g_strdup("/"));
        const char *root = g_hash_table_lookup(roots, parent);
        if (!g_hash_table_contains(groups, root))
            g_hash_table_insert(groups, g_strdup(root), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(groups, root), lock);
    }
    GHashTableIter position;
    g_hash_table_iter_init(&position, groups);
    for (void *root, *locks; !stopping && g_hash_table_iter_next(&position, &root, &locks);) {
        bool in_git = !same(root, "/");
        for (char *at = in_git ? g_strdup(root) : NULL; at;) {
            g_autofree char *inner = at;
            watch_repository(inner);
            at = repository_around(inner);
        }
        keep_quiet(locks, found);
        if (((GPtrArray *)locks)->len == 0)
            continue;
        uint64_t undone = undo_count();
        keep_needless(in_git ? root : NULL, locks);
        in_batches(locks, release, &undone);
        if (((GPtrArray *)locks)->len)
            keeper_prune();
        if (git_is_paused())
            settle_later(NULL);
    }
}

static void look(void)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    bool all = repository_changed() || blind;
    {
        HOLD(&mutex);
        GHashTable *taken = pending;
        pending = paths;
        paths = taken;
        all |= everything;
        everything = false;
        eventfd_read(bell, &(eventfd_t){0});
    }
    g_autoptr(GPtrArray) candidates = g_ptr_array_new_with_free_func((GDestroyNotify)lock_free);
    int64_t found = lockdb_now();
    if (find_candidates(all ? NULL : paths, candidates) && release_exempt(candidates))
        inspect(candidates, found);
    else
        settle_later(NULL);
    if (all && candidates->len == 0)
        blind = false;
}

static void *run(void *unused G_GNUC_UNUSED)
{
    struct pollfd sources[] = {
        {.fd = stop, .events = POLLIN}, {.fd = bell, .events = POLLIN}, {.fd = watches, .events = POLLIN}};
    while (!stopping) {
        int ready = poll(sources, G_N_ELEMENTS(sources), blind ? UNWATCHED : -1);
        if (sources[2].revents && repository_changed())
            settle_later(NULL);
        if ((ready == 0 || sources[1].revents) && poll(sources, 1, DELAY) == 0)
            look();
    }
    return NULL;
}

void settle_start(const struct tree *served, struct lockdb *store, bool folded)
{
    tree = served;
    db = store;
    fold = folded;
    bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    stop = eventfd(0, EFD_CLOEXEC);
    watches = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    mutex_lock(&mutex);
    pending = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    mutex_unlock(&mutex);
    /* A commit also ends the ownership of files that nobody holds. */
    if (tree->git_dir)
        watch_repository("");
    /* An earlier daemon may have left locks of agents that are still alive. */
    settle_later(NULL);
    start_thread(run, NULL, &thread);
}

void settle_stop(void)
{
    stopping = true;
    git_pause();
    eventfd_write(stop, 1);
    pthread_join(thread, NULL);
}
