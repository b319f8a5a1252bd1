/* .axis/locks: a file for each lock, in the tree's shape. */
#include "fs/control/service.h"
#include "fs/gate/refusal.h"
#include "fs/mount/virtual/virtual.h"
#include "fs/util/path.h"

#define RESERVED ".reserved"

/*
 * The kernel looks up each component of every path, which for `ls -R` takes the square of the depth. So it
 * may keep the names of directories below this depth for a while, and virtual_check checks them instead.
 */
enum { DEEP = 16, DEEP_SECONDS = 1 };
enum { REMOVERS = 61, REMOVAL_TIME = 5000 /* ms */ };

/* Guards `removals`. */
static struct mutex mutex = MUTEX(RANK_LEAF);

char *lock_file_subject(const struct node *node, const char *name)
{
    g_autofree char *path = node_path(node, name, NULL);
    const char *locks = strstr(path + strlen(guard.tree->prefix), ".axis/locks");
    return g_strdup(locks ? path_within(locks, ".axis/locks") : "");
}

char *lock_file_path(const struct lock *lock)
{
    return path_join(lock->path, lock->flags & LOCK_DIRECTORY ? RESERVED : "");
}

static int fetch(const char *path, unsigned reach, unsigned limit, GPtrArray **locks)
{
    *locks = g_ptr_array_new();
    struct section section = SECTION;
    while (section_next(&section)) {
        g_clear_pointer(locks, g_ptr_array_unref);
        *locks = lockdb_locks(guard.db, &(struct lock_target){.path = path, .reach = reach}, 0, limit);
    }
    return section.error;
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

static int kind_at(fuse_req_t request, const char *path, enum virtual_kind *kind)
{
    g_autoptr(GPtrArray) beneath = NULL;
    int error = fetch(path, REACH_BENEATH, 2, &beneath);
    if (error)
        return error;
    bool directory = beneath->len > 1;
    if (beneath->len == 1) {
        g_autofree char *shown = lock_file_path(beneath->pdata[0]);
        g_autofree char *folded = lockdb_fold(shown), *wanted = lockdb_fold(path);
        directory = !same(folded, wanted);
    }
    g_autoptr(LockdbLock) lock = NULL;
    error = directory ? 0 : lock_at(path, &lock);
    *kind = lock ? VIRTUAL_LOCK : VIRTUAL_LOCKS;
    return error == -ENOENT && was_just_emptied(thread_of(request), path) ? 0 : error;
}

static bool is_deep(const char *path)
{
    unsigned depth = 1;
    for (; depth <= DEEP && (path = strchr(path, '/')); path++)
        depth++;
    return depth > DEEP;
}

int lock_file_find(fuse_req_t request, const struct node *parent, const char *name, enum virtual_kind *kind,
                   double *seconds)
{
    g_autofree char *path = lock_file_subject(parent, name);
    int error = kind_at(request, path, kind);
    *seconds = !error && *kind == VIRTUAL_LOCKS && is_deep(path) ? DEEP_SECONDS : 0;
    return error;
}

int virtual_check(fuse_req_t request, const struct node *node)
{
    g_autofree char *path = node->virtual == VIRTUAL_LOCKS ? lock_file_subject(node, NULL) : NULL;
    enum virtual_kind kind = VIRTUAL_LOCKS;
    int error = path && is_deep(path) ? kind_at(request, path, &kind) : 0;
    /* This makes the kernel look the name up again. */
    return error ?: kind == VIRTUAL_LOCKS ? 0 : -ESTALE;
}

int lock_file_read(const struct node *node, char **text)
{
    g_autofree char *path = lock_file_subject(node, NULL);
    g_autoptr(LockdbLock) lock = NULL;
    int error = lock_at(path, &lock);
    if (!error) {
        g_autoptr(json_t) object = lock_json(lock);
        *text = lock_text(object);
    }
    return error;
}

static int release(const struct caller *caller, const char *path, struct refusal *refusal)
{
    struct section section = SECTION;
    while (section_next(&section)) {
        g_autoptr(GPtrArray) locks = lockdb_locks(guard.db, &(struct lock_target){.path = path}, 0, 1);
        const struct lock *lock = locks->len ? locks->pdata[0] : NULL;
        if (lock && lock_is_shared_with(lock, &caller->agent))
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
    g_autofree char *path = lock_file_subject(parent, name);
    int error = directory ? remove_directory(path) : remove_lock(thread_of(request), path);
    if (!error)
        note_removed(thread_of(request), path);
    return error;
}
