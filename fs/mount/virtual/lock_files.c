/* .axis/locks: a file for each lock, in the tree's shape. */
#include "fs/control/service.h"
#include "fs/gate/refusal.h"
#include "fs/mount/virtual/virtual.h"
#include "fs/util/path.h"

#define RESERVED ".reserved"

enum { REMOVERS = 61, REMOVAL_TIME = 5000 /* ms */ };

/* Guards `removals` and `begun`. */
static struct mutex mutex = MUTEX(RANK_LEAF);

/* The path in the tree that a node or its entry stands for. */
static char *path_in_tree(const struct node *node, const char *name)
{
    g_autofree char *path = node_path(node, name, NULL);
    const char *locks = strstr(path + strlen(guard.tree->prefix), ".axis/locks");
    return g_strdup(locks ? path_within(locks, ".axis/locks") : "");
}

/* Where a lock is shown. */
static char *shown_path(const struct lock *lock)
{
    return path_join(lock->path, lock->flags & LOCK_DIRECTORY ? RESERVED : "");
}

static int fetch(const char *path, unsigned reach, unsigned limit, GPtrArray **locks)
{
    struct section section = SECTION;
    while (section_next(&section)) {
        g_clear_pointer(locks, g_ptr_array_unref);
        *locks = lockdb_locks(guard.db, &(struct lock_target){.path = path, .reach = reach}, 0, limit);
    }
    return section.error;
}

static bool add_page(GPtrArray *page, void *locks)
{
    for (unsigned i = 0; i < page->len; i++)
        g_ptr_array_add(locks, g_steal_pointer(&page->pdata[i]));
    return true;
}

/* The lock that is shown at `path`. */
static int lock_at(const char *path, struct lock **lock)
{
    g_autofree char *directory = same(path_name(path), RESERVED) ? path_parent(path) : NULL;
    for (int reservation = directory != NULL; reservation >= 0; reservation--) {
        g_autoptr(GPtrArray) locks = NULL;
        int error = fetch(reservation ? directory : path, 0, 1, &locks);
        if (error)
            return error;
        if (locks->len && !(((struct lock *)locks->pdata[0])->flags & LOCK_DIRECTORY) == !reservation) {
            *lock = g_ptr_array_steal_index(locks, 0);
            return 0;
        }
    }
    return -ENOENT;
}

/* `rm -r` comes back to remove a directory after its last lock has gone. For that thread, it is still there.
 */
static struct removal {
    pid_t thread;
    char *path;
    int64_t until;
} removals[REMOVERS];

static bool was_just_emptied(pid_t thread, const char *path)
{
    HOLD(&mutex);
    const struct removal *last = &removals[thread % REMOVERS];
    return last->thread == thread && lockdb_now() < last->until && path_within(last->path, path) &&
           !same(last->path, path);
}

static void note_removed(pid_t thread, const char *path)
{
    HOLD(&mutex);
    struct removal *last = &removals[thread % REMOVERS];
    g_free(last->path);
    *last = (struct removal){thread, g_strdup(path), lockdb_now() + REMOVAL_TIME};
}

int lock_file_find(fuse_req_t request, const struct node *parent, const char *name, enum virtual_kind *kind)
{
    g_autofree char *path = path_in_tree(parent, name);
    g_autoptr(GPtrArray) beneath = NULL;
    int error = fetch(path, REACH_BENEATH, 2, &beneath);
    if (error)
        return error;
    bool directory = beneath->len > 1;
    if (beneath->len == 1) {
        g_autofree char *shown = shown_path(beneath->pdata[0]);
        g_autofree char *folded = lockdb_fold(shown), *wanted = lockdb_fold(path);
        directory = !same(folded, wanted);
    }
    g_autoptr(LockdbLock) lock = NULL;
    error = directory ? 0 : lock_at(path, &lock);
    *kind = lock ? VIRTUAL_LOCK : VIRTUAL_LOCKS;
    return error == -ENOENT && was_just_emptied(thread_of(request), path) ? 0 : error;
}

int lock_file_read(const struct node *node, char **text)
{
    g_autofree char *path = path_in_tree(node, NULL);
    g_autoptr(LockdbLock) lock = NULL;
    int error = lock_at(path, &lock);
    if (!error) {
        g_autoptr(json_t) object = lock_json(lock);
        *text = lock_text(object);
    }
    return error;
}

/* An entry's place in the listing comes from its name, so that removing others meanwhile skips none. */
static off_t offset_of(const char *name)
{
    return (off_t)(lockdb_hash(LOCKDB_HASH_SEED, name, strlen(name)) >> 2) + 3;
}

struct entry {
    char *name;
    off_t offset;
    bool directory;
};

static void entry_clear(void *entry)
{
    g_free(((struct entry *)entry)->name);
}

static int by_offset(const void *one, const void *other)
{
    off_t a = ((const struct entry *)one)->offset, b = ((const struct entry *)other)->offset;
    return (a > b) - (a < b);
}

static int read_entries(const char *path, GArray **entries)
{
    g_autoptr(GPtrArray) locks = g_ptr_array_new_with_free_func((GDestroyNotify)lock_free);
    int error = section_each_page(path, add_page, locks);
    if (error)
        return error;
    g_auto(GStrv) above = g_strsplit(path, "/", -1);
    unsigned depth = g_strv_length(above);
    g_autoptr(GHashTable) kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < locks->len; i++) {
        g_autofree char *shown = shown_path(locks->pdata[i]);
        g_auto(GStrv) names = g_strsplit(shown, "/", -1);
        if (g_strv_length(names) > depth)
            g_hash_table_insert(kinds, g_strdup(names[depth]), GINT_TO_POINTER(names[depth + 1] != NULL));
    }
    *entries = g_array_new(false, false, sizeof(struct entry));
    g_array_set_clear_func(*entries, entry_clear);
    GHashTableIter position;
    g_hash_table_iter_init(&position, kinds);
    for (void *name, *directory; g_hash_table_iter_next(&position, &name, &directory);)
        g_array_append_vals(*entries, &(struct entry){g_strdup(name), offset_of(name), directory != NULL}, 1);
    g_array_sort(*entries, by_offset);
    return 0;
}

/* A long listing takes many requests. Reading every lock for each would hold up all writers for seconds. */
static struct {
    pid_t thread;
    char *path;
    GArray *entries;
} begun;

static GArray *resume_listing(pid_t thread, const char *path)
{
    HOLD(&mutex);
    return begun.thread == thread && same(begun.path, path) ? g_steal_pointer(&begun.entries) : NULL;
}

static void keep_listing(pid_t thread, const char *path, GArray *entries)
{
    HOLD(&mutex);
    g_free(begun.path);
    g_clear_pointer(&begun.entries, g_array_unref);
    begun.thread = thread;
    begun.path = g_strdup(path);
    begun.entries = g_array_ref(entries);
}

int virtual_list(struct listing *listing, const struct node *directory, off_t offset)
{
    pid_t thread = thread_of(listing->request);
    g_autofree char *path = path_in_tree(directory, NULL);
    g_autoptr(GArray) entries = offset ? resume_listing(thread, path) : NULL;
    int error = entries ? 0 : read_entries(path, &entries);
    if (error)
        return error;
    bool room = (offset >= 1 || listing_add_name(listing, ".", 1, S_IFDIR, 1)) &&
                (offset >= 2 || listing_add_name(listing, "..", 1, S_IFDIR, 2));
    for (unsigned i = 0; room && i < entries->len; i++) {
        const struct entry *entry = &g_array_index(entries, struct entry, i);
        room =
            entry->offset <= offset || listing_add_name(listing, entry->name, (ino_t)entry->offset,
                                                        entry->directory ? S_IFDIR : S_IFREG, entry->offset);
    }
    if (listing->used)
        keep_listing(thread, path, entries);
    return 0;
}

static int release(const struct caller *caller, const char *path, struct refusal *refusal)
{
    struct section section = SECTION;
    while (section_next(&section)) {
        g_autoptr(GPtrArray) locks = lockdb_locks(guard.db, &(struct lock_target){.path = path}, 0, 1);
        const struct lock *lock = locks->len ? locks->pdata[0] : NULL;
        if (lock && lock->holder_id == caller->agent.id)
            lockdb_release(guard.db, lock, "its holder released it");
        else if (lock)
            refuse_held(refusal, caller, path, lock);
    }
    return section.error ? refuse_because(refusal, section.error, path, lockdb_why()) : refusal->error;
}

static int remove_lock(pid_t thread, const char *path)
{
    struct caller caller;
    caller_identify(thread, &caller);
    struct refusal refusal = {0};
    g_autoptr(LockdbLock) lock = NULL;
    int error =
        caller.error ? refuse_because(&refusal, caller.error, path, caller.problem) : lock_at(path, &lock);
    if (lock)
        error = release(&caller, lock->path, &refusal);
    refusal_deliver(&refusal, &caller);
    return error;
}

static int remove_directory(const char *path)
{
    g_autoptr(GPtrArray) beneath = NULL;
    return fetch(path, REACH_BENEATH, 1, &beneath) ?: beneath->len ? -ENOTEMPTY : 0;
}

int virtual_remove(fuse_req_t request, const struct node *parent, const char *name, bool directory)
{
    g_autofree char *path = path_in_tree(parent, name);
    int error = directory ? remove_directory(path) : remove_lock(thread_of(request), path);
    if (!error)
        note_removed(thread_of(request), path);
    return error;
}
