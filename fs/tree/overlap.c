/*
 * Mounts that overlap must share one state. Each leaves read locks on its directory and on the ancestors,
 * at an offset that names its state. Unlike the mount table, those are seen under every name and from
 * every namespace, and they end with the daemon.
 */
#include "fs/handover/facts.h"
#include "fs/tree/mounts.h"
#include "fs/tree/tree.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#define STATES (INT64_C(1) << 56)
#define SERVED_HERE (INT64_C(1) << 58)
#define SERVED_BENEATH (INT64_C(1) << 59)
#define UNSEEN "an axisfs mount that is not in this mount table"

static bool range_is_locked(int fd, int64_t first, int64_t count)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = first, .l_len = count};
    return count > 0 && fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

/* State 0 is nobody's. */
static bool locked_by_other(const char *directory, int64_t kind, int64_t state)
{
    AUTO_FD fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return range_is_locked(fd, kind, state) || range_is_locked(fd, kind + state + 1, STATES - state - 1);
}

static char *served_ancestor(const char *path, int64_t state)
{
    if (same(path, "/"))
        return NULL;
    g_autofree char *parent = path_parent(path);
    return locked_by_other(parent, SERVED_HERE, state) ? g_steal_pointer(&parent)
                                                       : served_ancestor(parent, state);
}

static bool is_mounted_twice(const GPtrArray *mounts, const struct mounted *mount)
{
    for (unsigned i = 0; i < mounts->len; i++) {
        const struct mounted *other = mounts->pdata[i];
        if (other != mount && other->device == mount->device)
            return true;
    }
    return false;
}

/* What a mount of `repo` serves: that and the directories bound into it, each also under its widest path. */
static GPtrArray *served_by(const GPtrArray *mounts, const char *repo)
{
    GPtrArray *served = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(served, g_strdup(repo));
    for (unsigned i = 0; i < mounts->len; i++) {
        const struct mounted *mount = mounts->pdata[i];
        if (!mount->axisfs && path_within(mount->point, repo) && !same(mount->point, repo) &&
            is_mounted_twice(mounts, mount))
            g_ptr_array_add(served, g_strdup(mount->point));
    }
    for (unsigned i = 0, count = served->len; i < count; i++) {
        g_autofree char *widest = mounts_widest_path(mounts, served->pdata[i]);
        if (!same(widest, served->pdata[i]))
            g_ptr_array_add(served, g_steal_pointer(&widest));
    }
    return served;
}

static bool any_nest(const GPtrArray *some, const GPtrArray *others)
{
    for (unsigned i = 0; i < some->len; i++)
        for (unsigned k = 0; k < others->len; k++)
            if (path_within(some->pdata[i], others->pdata[k]) ||
                path_within(others->pdata[k], some->pdata[i]))
                return true;
    return false;
}

/* Names a mount that overlaps `directory`, and is not one of the tree at `except`. */
static char *describe(const GPtrArray *mounts, const char *directory, const char *except)
{
    g_autoptr(GPtrArray) ours = served_by(mounts, directory);
    for (unsigned i = 0; i < mounts->len; i++) {
        const struct mounted *mount = mounts->pdata[i];
        g_autoptr(GPtrArray) theirs = mount->axisfs ? served_by(mounts, mount->source) : NULL;
        if (!theirs || !any_nest(ours, theirs))
            continue;
        g_autofree char *root = except ? tree_root_of(mount->source) : NULL;
        if (!except || !same(root, except))
            return g_strdup_printf("the axisfs mount of %s at %s", mount->source, mount->point);
    }
    return NULL;
}

char *overlap_describe(const struct tree *tree)
{
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    return describe(mounts, tree->root, NULL) ?: g_strdup(UNSEEN);
}

/* The axisfs mount that hides the ancestors of `directory`, and so their byte locks. */
static const struct mounted *mount_above(const GPtrArray *mounts, const char *directory)
{
    g_autofree char *parent = path_parent(directory);
    return mounts_find_axisfs(mounts, parent);
}

static bool overlaps(const GPtrArray *mounts, const char *directory, int64_t state)
{
    const struct mounted *covering = mount_above(mounts, directory);
    if (covering)
        return same(covering->source, covering->point);
    g_autofree char *above = served_ancestor(directory, state);
    return above ||
           (!mounts_find_axisfs(mounts, directory) && (locked_by_other(directory, SERVED_HERE, state) ||
                                                       locked_by_other(directory, SERVED_BENEATH, state)));
}

static int check_backing(const GPtrArray *mounts, const struct tree *tree, int64_t state, char **why)
{
    g_autoptr(GPtrArray) served = served_by(mounts, tree->repo);
    bool found = false;
    for (unsigned i = 0; !found && i < served->len; i++)
        found = overlaps(mounts, served->pdata[i], state);
    if (!found)
        return 0;
    g_autofree char *other = describe(mounts, tree->repo, tree->root);
    /* The same tree has two states only if the first has gone. */
    g_autofree char *own = other ? NULL : describe(mounts, tree->repo, NULL);
    if (own)
        return explain(why, -EBUSY, "%s/" LOCKDB_FILE " was deleted or replaced under %s. Unmount that first",
                       tree->state, own);
    return explain(why, -EBUSY, "%s overlaps %s, and the two cannot share their locks. Unmount that first",
                   tree->repo, other ?: UNSEEN);
}

static int check(const struct tree *tree, const char *mountpoint, int64_t state, char **why)
{
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    int error = check_backing(mounts, tree, state, why);
    if (error)
        return error;

    /* A daemon that met another mount among its backing files would wait for it inside a critical section. */
    g_autofree char *around = served_ancestor(mountpoint, 0);
    if (around) {
        g_autofree char *other = describe(mounts, around, NULL);
        return explain(why, -EBUSY, "%s is inside the backing directory of %s. Mount somewhere else",
                       mountpoint, other ?: UNSEEN);
    }
    for (unsigned i = 0; i < mounts->len; i++) {
        const struct mounted *mount = mounts->pdata[i];
        if (mount->axisfs && path_within(mount->point, tree->repo))
            return explain(why, -EBUSY, "the axisfs mount at %s is inside %s. Unmount that first",
                           mount->point, tree->repo);
    }
    return 0;
}

int overlap_check(const struct tree *tree, const char *mountpoint, char **why)
{
    int error = tree_has_state(tree) ? 0 : check(tree, mountpoint, 0, why);
    /* Another first mount of this tree may have come up meanwhile. */
    return tree_has_state(tree) ? 0 : error;
}

static void lock_byte(const char *directory, int64_t kind, int64_t state)
{
    AUTO_FD fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* This copy is what holds the byte lock. */
    fact_note("announcement", NULL, fd);
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = kind + state, .l_len = 1});
}

static void lock_ancestors(const char *directory, int64_t state)
{
    if (same(directory, "/"))
        return;
    g_autofree char *parent = path_parent(directory);
    lock_byte(parent, SERVED_BENEATH, state);
    lock_ancestors(parent, state);
}

int overlap_announce(const struct tree *tree, const char *mountpoint, char **why)
{
    int64_t state = (int64_t)(lockdb_inode(tree->state_fd, "") % (STATES - 1)) + 1;
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    g_autoptr(GPtrArray) served = served_by(mounts, tree->repo);
    for (unsigned i = 0; i < served->len; i++) {
        const char *directory = served->pdata[i];
        if (!mounts_find_axisfs(mounts, directory))
            lock_byte(directory, SERVED_HERE, state);
        if (!mount_above(mounts, directory))
            lock_ancestors(directory, state);
    }
    return check(tree, mountpoint, state, why);
}
