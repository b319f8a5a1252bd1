#include "fs/tree/mounts.h"

#include "fs/util/path.h"

#include <libmount.h>
#include <sys/statfs.h>

static void mounted_free(void *data)
{
    struct mounted *mount = data;
    g_free(mount->point);
    g_free(mount->source);
    g_free(mount->root);
    g_free(mount);
}

GPtrArray *mounts_list(pid_t pid)
{
    g_autofree char *file =
        pid ? g_strdup_printf("/proc/%d/mountinfo", pid) : g_strdup("/proc/self/mountinfo");
    struct libmnt_table *table = mnt_new_table_from_file(file);
    struct libmnt_iter *position = mnt_new_iter(MNT_ITER_FORWARD);
    GPtrArray *mounts = g_ptr_array_new_with_free_func(mounted_free);
    for (struct libmnt_fs *entry; table && mnt_table_next_fs(table, position, &entry) == 0;) {
        char *owner = NULL;
        mnt_fs_get_option(entry, "user_id", &owner, NULL);
        struct mounted mount = {
            .point = g_strdup(mnt_fs_get_target(entry) ?: ""),
            .source = g_strdup(mnt_fs_get_source(entry) ?: ""),
            .root = g_strdup(mnt_fs_get_root(entry) ?: "/"),
            .device = mnt_fs_get_devno(entry),
            .axisfs = same(mnt_fs_get_fstype(entry), "fuse.axisfs"),
            .owner = (uid_t)g_ascii_strtoull(owner ?: "", NULL, 10),
            .admits_root = mnt_fs_get_option(entry, "allow_other", NULL, NULL) == 0,
        };
        g_ptr_array_add(mounts, g_memdup2(&mount, sizeof mount));
    }
    mnt_free_iter(position);
    mnt_unref_table(table);
    return mounts;
}

static const struct mounted *deepest(const GPtrArray *mounts, const char *path, bool only_roots_of_axisfs)
{
    const struct mounted *found = NULL;
    for (unsigned i = 0; i < mounts->len; i++) {
        const struct mounted *mount = mounts->pdata[i];
        if (only_roots_of_axisfs && !(mount->axisfs && same(mount->root, "/")))
            continue;
        if (path_within(path, mount->point) && (!found || strlen(mount->point) >= strlen(found->point)))
            found = mount;
    }
    return found;
}

const struct mounted *mounts_find(const GPtrArray *mounts, const char *path)
{
    return deepest(mounts, path, false);
}

const struct mounted *mounts_find_axisfs(const GPtrArray *mounts, const char *path)
{
    /* Sandboxes bind parts of a mount onto themselves. Only a mount of the whole has the virtual files. */
    const struct mounted *whole = deepest(mounts, path, true);
    const struct mounted *part = mounts_find(mounts, path);
    return whole || !part || !part->axisfs ? whole : part;
}

bool mount_is_dead(const char *point)
{
    /* stat could be answered from the kernel's cache. */
    struct statfs disk;
    return statfs(point, &disk) < 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

char *mounts_widest_path(const GPtrArray *mounts, const char *path)
{
    const struct mounted *own = mounts_find(mounts, path);
    char *widest = g_strdup(path);
    struct stat file;
    if (!own || own->axisfs || stat(path, &file) < 0)
        return widest;
    g_autofree char *on_disk = path_join(own->root, path_within(path, own->point));
    size_t shortest = strlen(own->root);
    for (unsigned i = 0; i < mounts->len; i++) {
        const struct mounted *mount = mounts->pdata[i];
        const char *rest = path_within(on_disk, mount->root);
        if (mount->device != own->device || !rest || strlen(mount->root) >= shortest)
            continue;
        g_autofree char *other = path_join(mount->point, rest);
        struct stat found;
        if (mounts_find_axisfs(mounts, other) ||
            (stat(other, &found) == 0 && found.st_dev == file.st_dev && found.st_ino == file.st_ino)) {
            shortest = strlen(mount->root);
            g_free(widest);
            widest = g_steal_pointer(&other);
        }
    }
    return widest;
}
