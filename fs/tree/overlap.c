/*
 * Mounts that overlap must share one state. Each leaves read locks on its directory and on the ancestors,
 * at an offset that names its state. Unlike the mount table, those are seen under every name and from
 * every namespace, and they end with the daemon.
 */
#include "fs/tree/mounts.h"
#include "fs/tree/tree.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#define STATES (INT64_C(1) << 56)
#define SERVED_HERE (INT64_C(1) << 58)
#define SERVED_BENEATH (INT64_C(1) << 59)

static bool marked(int fd, int64_t first, int64_t count)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = first, .l_len = count};
    return count > 0 && fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

/* State 0 is nobody's. */
static bool marked_by_other(const char *directory, int64_t kind, int64_t state)
{
    AUTO_FD fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return marked(fd, kind, state) || marked(fd, kind + state + 1, STATES - state - 1);
}

static char *served_ancestor(const char *path, int64_t state)
{
    if (same(path, "/"))
        return NULL;
    g_autofree char *parent = path_parent(path);
    return marked_by_other(parent, SERVED_HERE, state) ? g_steal_pointer(&parent)
                                                       : served_ancestor(parent, state);
}

/* Names a mount of `directory`, or of something beneath it that belongs to another tree than `tree`. */
static char *describe(const GPtrArray *mounts, const char *directory, const struct tree *tree)
{
    for (unsigned i = 0; i < mounts->len; i++) {
        const struct mounted *mount = mounts->pdata[i];
        if (!mount->axisfs || !path_within(mount->source, directory))
            continue;
        g_autofree char *root = tree ? tree_root_of(mount->source) : NULL;
        if (tree ? !same(root, tree->root) : same(mount->source, directory))
            return g_strdup_printf("the axisfs mount of %s at %s", mount->source, mount->point);
    }
    return g_strdup_printf("an axisfs mount of %s%s", tree ? "a directory in " : "", directory);
}

static int check(const struct tree *tree, const char *mountpoint, int64_t state, char **why)
{
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    if (marked_by_other(tree->repo, SERVED_HERE, state)) {
        g_autofree char *other = describe(mounts, tree->repo, NULL);
        return explain(why, -EBUSY, "%s/" LOCKDB_FILE " was deleted or replaced under %s. Unmount that first",
                       tree->state, other);
    }
    g_autofree char *above = served_ancestor(tree->repo, state);
    if (above || marked_by_other(tree->repo, SERVED_BENEATH, state)) {
        g_autofree char *other = describe(mounts, above ?: tree->repo, above ? NULL : tree);
        return explain(why, -EBUSY,
                       "%s overlaps %s, and the two cannot share their locks. Unmount that first", tree->repo,
                       other);
    }

    /* A daemon that met another mount among its backing files would wait for it inside a step. */
    g_autofree char *around = served_ancestor(mountpoint, 0);
    if (around) {
        g_autofree char *other = describe(mounts, around, NULL);
        return explain(why, -EBUSY, "%s is inside the backing directory of %s. Mount somewhere else",
                       mountpoint, other);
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

static void mark(const char *directory, int64_t kind, int64_t state)
{
    /* The descriptor stays open: it is what holds the mark. */
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = kind + state, .l_len = 1});
    if (!same(directory, "/")) {
        g_autofree char *parent = path_parent(directory);
        mark(parent, SERVED_BENEATH, state);
    }
}

int overlap_announce(const struct tree *tree, const char *mountpoint, char **why)
{
    int64_t state = (int64_t)(lockdb_inode(tree->state_fd, "") % (STATES - 1)) + 1;
    mark(tree->repo, SERVED_HERE, state);
    return check(tree, mountpoint, state, why);
}
