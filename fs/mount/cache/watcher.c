/*
 * inotify also reports this mount's own changes. So an event only says where to look: the entry is compared
 * with its node, and the kernel hears of it only if they differ.
 */
#include "fs/mount/cache/watcher.h"

#include "fs/gate/settle.h"
#include "fs/handover/facts.h"
#include "fs/mount/cache/notifier.h"
#include "fs/mount/cache/place.h"
#include "fs/mount/cache/walk.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

/* Events are gathered for this many ms, to look at each name once. */
enum { GATHER = 8 };
/* Every change waits for a round, so one reads so many bytes of events, and rescans so many names. */
enum { READ = 48 << 10, RESCANNED = 1000, PAUSE = 300 /* µs */, MOST_ROUNDS = 32 };
enum { ROOM = READ - sizeof(struct inotify_event) };
/* In seconds. A request that keeps a directory locked holds the kernel's notices up. */
enum { LONGEST_SYNC = 5 };

/* An entry for the kernel to forget. The parent may be gone by then, which does no harm. */
struct notice {
    fuse_ino_t parent;
    char name[];
};

HANDED_OVER(struct notice, 8);

/* What has been read from inotify and not yet looked into, for a successor to go through again. */
struct events {
    bool lost;
    char bytes[READ] __attribute__((aligned(8))); /* zeros follow the last event */
};
HANDED_OVER(struct events, (48 << 10) + 8);

static int watches = -1, bell = -1;           /* constant from watcher_open on */
static struct events *unchecked;              /* guarded by `names`, held exclusively or by read_ahead */
static bool stopped, overflowed;              /* guarded by it, held exclusively */
static GArray *to_rescan;                     /* watches, after events were lost */
static struct mutex mutex = MUTEX(RANK_LEAF); /* guards the rest */
static GPtrArray
    *notices; /* added to with `names` held too, so holding that exclusively is enough to take it */
static uint64_t syncs_asked, syncs_done;
static pthread_cond_t synced = PTHREAD_COND_INITIALIZER;

static void add_notice(const struct node *parent, const char *name)
{
    g_assert(names_held());
    struct notice *notice = handover_new(sizeof *notice + strlen(name) + 1);
    notice->parent = node_id(parent);
    memcpy(notice->name, name, strlen(name) + 1);
    HOLD(&mutex);
    if (notices->len == 0)
        eventfd_write(bell, 1);
    g_ptr_array_add(notices, handover_commit(notice, PIECE_NOTICE));
}

static void drop(struct node *node)
{
    if (!node->parent || node->detached)
        return;
    add_notice(node->parent, node->name);
    attributes_revoke(node);
    node_detach(node);
}

static int open_directory(const struct node *directory)
{
    g_autofree char *path = node_path(directory, NULL, NULL);
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_DIRECTORY);
    struct stat file;
    return fd >= 0 && fstat(fd, &file) == 0 && node_is(directory, &file) ? take_fd(&fd) : -1;
}

/* `content` also drops a directory's cached listing. */
static void revoke_cached(struct node *node, bool content)
{
    g_assert(names_held_exclusively());
    node->told = 0;
    /* ENOENT: the reply that tells the kernel of this node is still on its way, with the old attributes. */
    if (fuse_lowlevel_notify_inval_inode(mount.session, node_id(node), content ? 0 : -1, 0) == -ENOENT &&
        node->parent && !node->detached)
        add_notice(node->parent, node->name);
}

static void check_entry(struct node *directory, int fd, const char *name, uint32_t events)
{
    struct node *node = node_child(directory, name);
    struct stat file;
    if (node && node->virtual)
        return;
    bool exists = fstatat(fd, name, &file, AT_SYMLINK_NOFOLLOW) == 0;
    if (node && !(exists && node_is(node, &file)))
        drop(node);
    else if (node && node->told != full_stamp(&file))
        revoke_cached(node, false);
    else if (!node && (exists || fd < 0) && directory->misses)
        add_notice(directory, name);

    /* Writes through a mapping may move no time. */
    if (node && (events & IN_CLOSE_WRITE))
        node->cached = 0;
    if (exists)
        links_outdated(&file, attributes_revoke);
}

/* `entries` maps names to their events. The name "" stands for the directory itself. */
static void check_directory(void *watch, void *entries, void *unused G_GNUC_UNUSED)
{
    struct node *directory = node_watched_by(GPOINTER_TO_INT(watch));
    if (!directory)
        return;
    AUTO_FD fd = open_directory(directory);
    g_autofree char *base = node_path(directory, NULL, NULL);
    bool listing_changed = false;
    GHashTableIter position;
    g_hash_table_iter_init(&position, entries);
    for (void *name, *events; g_hash_table_iter_next(&position, &name, &events);) {
        listing_changed |= !*(char *)name || (GPOINTER_TO_UINT(events) & (IN_CREATE | IN_DELETE | IN_MOVE));
        if (!*(char *)name)
            continue;
        check_entry(directory, fd, name, GPOINTER_TO_UINT(events));
        g_autofree char *path = path_join(base, name);
        settle_later(path);
    }
    struct stat file;
    if (listing_changed &&
        (directory->listed || fstat(fd, &file) < 0 || directory->told != full_stamp(&file)))
        revoke_cached(directory, true);
}

static void mark(GHashTable *changes, int watch, const char *name, uint32_t events)
{
    GHashTable *entries = g_hash_table_lookup(changes, GINT_TO_POINTER(watch));
    if (!entries) {
        entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_hash_table_insert(changes, GINT_TO_POINTER(watch), entries);
    }
    events |= GPOINTER_TO_UINT(g_hash_table_lookup(entries, name));
    g_hash_table_insert(entries, g_strdup(name), GUINT_TO_POINTER(events));
}

/* Every name that the kernel may know, or know to be missing. Returns how many there are. */
static unsigned mark_all(GHashTable *changes, const struct node *directory)
{
    mark(changes, directory->watch, "", 0);
    g_autoptr(GList) known = directory->children ? g_hash_table_get_keys(directory->children) : NULL;
    for (const GList *child = known; child; child = child->next)
        mark(changes, directory->watch, ((const struct node *)child->data)->name, 0);
    AUTO_FD fd = directory->misses ? open_directory(directory) : -1;
    g_auto(GStrv) present = list_directory(fd, ".");
    for (char **name = present; *name; name++)
        mark(changes, directory->watch, *name, 0);
    return g_hash_table_size(g_hash_table_lookup(changes, GINT_TO_POINTER(directory->watch)));
}

/* Events were lost, so all directories are looked at, a few in each round. */
static void mark_lost(GHashTable *changes)
{
    if (overflowed && to_rescan->len == 0) {
        g_autoptr(GList) directories = nodes_watched();
        for (const GList *at = directories; at; at = at->next)
            g_array_append_val(to_rescan, ((const struct node *)at->data)->watch);
        overflowed = false;
    }
    for (unsigned names = 0; names < RESCANNED && to_rescan->len;) {
        const struct node *directory = node_watched_by(g_array_index(to_rescan, int, to_rescan->len - 1));
        g_array_set_size(to_rescan, to_rescan->len - 1);
        names += directory ? mark_all(changes, directory) : 0;
    }
}

/* A process whose current directory was renamed goes on working in it. */
static void follow_directory(struct node *parent, const char *name)
{
    AUTO_FD fd = open_directory(parent);
    struct node *before = node_child(parent, name);
    struct node *moved = fd < 0 ? NULL : node_follow(parent, fd, name);
    if (moved && moved != before)
        add_notice(parent, name);
}

static void take_event(GHashTable *changes, const struct inotify_event *event)
{
    struct node *directory = node_watched_by(event->wd);
    if (event->mask & IN_Q_OVERFLOW)
        unchecked->lost = overflowed = true;
    if (!directory)
        return;
    if (event->mask & IN_IGNORED) {
        node_lose_watch(directory);
        drop(directory);
        return;
    }
    mark(changes, event->wd, event->len ? event->name : "", event->mask);
    if ((event->mask & IN_ISDIR) && (event->mask & IN_MOVED_TO))
        follow_directory(directory, event->name);
}

/* Returns where the zeros begin. */
static size_t take_events(GHashTable *changes, size_t at)
{
    for (const struct inotify_event *event; (event = (const void *)(unchecked->bytes + at))->mask;) {
        take_event(changes, event);
        at += sizeof *event + event->len;
    }
    return at;
}

/* False if there may be more events than fitted. */
static bool check_some(bool rescans)
{
    g_assert(names_held_exclusively());
    g_autoptr(GHashTable) changes =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_destroy);
    size_t used = take_events(changes, 0);
    ssize_t size;
    while ((size = read(watches, unchecked->bytes + used, ROOM - used)) > 0)
        used = take_events(changes, used);
    /* EINVAL says that the next event has no room. */
    bool all = size < 0 && errno != EINVAL;
    if (rescans)
        mark_lost(changes);
    g_hash_table_foreach(changes, check_directory, NULL);
    unchecked->lost = overflowed || to_rescan->len;
    /* From the end, so that a kill leaves whole events before the zeros. */
    for (volatile uint32_t *word = (void *)(unchecked->bytes + used); word > (uint32_t *)unchecked->bytes;)
        *--word = 0;
    return all;
}

void watcher_catch_up(void)
{
    names_exclude();
    tree_follow(guard.tree);
    /* Bounded, or a busy writer behind the mount would keep all requests out. */
    for (int round = 0; round < MOST_ROUNDS && !check_some(false); round++) {
    }
    if (unchecked->lost)
        eventfd_write(bell, 1);
    names_release();
}

void watcher_restored(const char *path)
{
    const char *mounted = path_within(path, guard.tree->prefix);
    g_auto(GStrv) parts = g_strsplit(mounted ?: "", "/", -1);
    names_exclude();
    struct node *node = node_of(FUSE_ROOT_ID);
    for (char **part = parts; node && *part; part++) {
        if (!part[1])
            revoke_cached(node, true);
        node = node_child(node, *part);
    }
    if (node)
        attributes_revoke(node);
    names_release();
    eventfd_write(bell, 1);
}

static void tell_kernel(const GPtrArray *batch)
{
    for (int attempt = 0; batch->len && attempt < 3; attempt++) {
        for (unsigned i = 0; i < batch->len; i++) {
            const struct notice *notice = batch->pdata[i];
            notifier_send(notice->parent, notice->name);
        }
        if (notifier_wait())
            break;
    }
}

void watcher_sync(void)
{
    g_assert(!names_held());
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += LONGEST_SYNC;
    HOLD(&mutex);
    uint64_t own = ++syncs_asked;
    eventfd_write(bell, 1);
    while (syncs_done < own &&
           pthread_cond_clockwait(&synced, &mutex.lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
}

static uint64_t syncs_so_far(void)
{
    HOLD(&mutex);
    return syncs_asked;
}

static void end_syncs(uint64_t last)
{
    HOLD(&mutex);
    syncs_done = last;
    pthread_cond_broadcast(&synced);
    /* This round may have silenced the bell of one who came too late for it. */
    if (syncs_asked > last)
        eventfd_write(bell, 1);
}

/* Reading takes as long as looking into the events, and need not keep requests out. */
static void read_ahead(void)
{
    names_share();
    if (!stopped && !((const struct inotify_event *)unchecked->bytes)->mask)
        (void)!read(watches, unchecked->bytes, ROOM);
    names_release();
}

/* Until the watcher has caught up; false once it is stopped. */
static bool go_round(void)
{
    for (int round = 1;; round++) {
        read_ahead();
        names_exclude();
        if (stopped) {
            names_release();
            return false;
        }
        bool done = (check_some(true) || round >= MOST_ROUNDS) && to_rescan->len == 0;
        eventfd_read(bell, &(eventfd_t){0});
        if (overflowed)
            eventfd_write(bell, 1);
        g_autoptr(GPtrArray) batch = notices;
        notices = g_ptr_array_new_with_free_func(handover_free);
        names_release();
        tell_kernel(batch);
        if (done)
            return true;
        g_usleep(PAUSE);
    }
}

static void *run(void *unused G_GNUC_UNUSED)
{
    struct pollfd sources[] = {{.fd = bell, .events = POLLIN}, {.fd = watches, .events = POLLIN}};
    for (;;) {
        poll(sources, 2, -1);
        poll(sources, 1, GATHER);
        uint64_t syncs = syncs_so_far();
        if (!go_round())
            return NULL;
        end_syncs(syncs);
    }
}

void watcher_open(void)
{
    notices = g_ptr_array_new_with_free_func(handover_free);
    FOR_EACH_FOUND (struct notice, notice, PIECE_NOTICE)
        g_ptr_array_add(notices, notice);
    bell = eventfd(facts_are_known(), EFD_CLOEXEC | EFD_NONBLOCK);
    unchecked = handover_single(PIECE_EVENTS, sizeof *unchecked);
    overflowed = unchecked->lost;
    to_rescan = g_array_new(false, false, sizeof(int));
    /* Without a notifier or inotify, nothing is cached for longer than it may lag. */
    if (facts_are_known())
        watches = fact_fd("watches");
    else if (notifier_start())
        watches = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    fact_note("watches", NULL, watches);
    walks_start();
    nodes_start(watches, add_notice);
}

void watcher_start(void)
{
    pthread_t thread;
    start_thread(run, NULL, &thread);
    pthread_detach(thread);
}

/* Not a join: the thread may be waiting for the notifier, and that for a request which nobody will answer. */
void watcher_stop(void)
{
    names_exclude();
    stopped = true;
    names_release();
}
