/* Requests that look at a file without opening it. */
#include "fs/mount/cache/nearby.h"
#include "fs/mount/cache/walk.h"
#include "fs/mount/ops/handlers.h"
#include "fs/mount/session/credentials.h"
#include "fs/mount/virtual/virtual.h"
#include "fs/util/path.h"
#include "fs/view/view.h"

#include <limits.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

static bool look_up_view(fuse_req_t request, struct node *directory, const char *name,
                         struct fuse_entry_param *entry)
{
    g_autofree char *path =
        directory->trust == TRUST_NONE && view_concerns(name) ? node_path(directory, name, NULL) : NULL;
    if (!path || !view_differs(thread_of(request), path) || view_stat(path, &entry->attr) < 0 ||
        !S_ISREG(entry->attr.st_mode))
        return false;
    entry->ino = node_id(node_for_view(directory, name, &entry->attr));
    return true;
}

void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    struct node *directory = node_of(parent);
    struct fuse_entry_param entry = {0};
    if (is_virtual_entry(directory, name)) {
        int error = virtual_lookup(request, directory, name, &entry);
        entry_reply(request, error, &entry);
        return;
    }
    if (look_up_view(request, directory, name, &entry)) {
        entry_reply(request, 0, &entry);
        return;
    }
    AUTO_PLACE place = NO_PLACE;
    names_share();
    int error = nearby_find(request, directory, &place);
    if (!error) {
        error = entry_find(request, directory, &place, name, &entry);
        nearby_keep(directory, &place);
    }
    names_release();
    /* An entry with no node says that the name is missing, for as long as any other. */
    entry_reply(request, error == -ENOENT && entry.entry_timeout > 0 ? 0 : error, &entry);
}

void on_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups)
{
    node_forget(node_of(id), lookups);
    fuse_reply_none(request);
}

/* fstat is not tried again, so this never says ESTALE. What it says of a replaced file only lags. */
static int stat_node(struct node *node, struct stat *file, bool *current)
{
    bool lost;
    g_autofree char *path = node_path(node, NULL, &lost);
    *current = node_stat_open(node, file);
    int error = *current ? 0 : node->is_view ? view_stat(path, file) : tree_stat(guard.tree, path, file);
    *current = *current || (!error && node_is(node, file) && !node->removed);
    if (*current || error == -EACCES || error == -EMFILE)
        return error;
    AUTO_FD nameless = node_dup_fd(node);
    if (nameless >= 0)
        return checked(fstat(nameless, file));
    if (!error && node->type == (file->st_mode & S_IFMT))
        return 0;
    *file = (struct stat){
        .st_ino = node->number, .st_mode = S_IFDIR | 0755, .st_uid = geteuid(), .st_gid = getegid()};
    return node->type == S_IFDIR ? 0 : -ENOENT;
}

void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info G_GNUC_UNUSED)
{
    struct node *node = node_of(id);
    struct stat file;
    bool current = false;
    /* The kernel asks before it reuses a listing, but compares times that may be too coarse to tell. */
    if (node->listed && node->trust != TRUST_WATCHED)
        fuse_lowlevel_notify_inval_inode(mount.session, id, 0, 0);
    int error = virtual_check(request, node);
    names_share();
    if (!error)
        error = node->virtual ? virtual_stat(request, node, &file) : stat_node(node, &file, &current);
    double seconds = current ? attributes_told(node, &file) : 0;
    names_release();
    if (error)
        reply_status(request, error);
    else
        fuse_reply_attr(request, &file, seconds);
}

void on_access(fuse_req_t request, fuse_ino_t id, int mask)
{
    struct node *node = node_of(id);
    AUTO_PLACE place = NO_PLACE;
    int error = node->virtual ? virtual_check(request, node)
                              : place_get(request, node, O_PATH, BY_EITHER, &place);
    reply_status(request, error || node->virtual
                              ? error
                              : checked(faccessat(place.fd, "", mask, AT_EMPTY_PATH | AT_EACCESS)));
}

void on_readlink(fuse_req_t request, fuse_ino_t id)
{
    char target[PATH_MAX] = "";
    AUTO_PLACE place = NO_PLACE;
    int size = place_get(request, node_of(id), O_PATH, BY_EITHER, &place)
                   ?: checked(readlinkat(place.fd, "", target, sizeof target - 1));
    /* The path was being walked through a symlink that has gone, perhaps to create a file of that name. */
    if (size == -ENOENT && !walk_is_second(thread_of(request)))
        size = walk_again(thread_of(request), node_of(id), false);
    if (size < 0)
        reply_status(request, size);
    else
        fuse_reply_readlink(request, target);
}

void on_statfs(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED)
{
    struct statvfs disk;
    if (fstatvfs(guard.tree->repo_fd, &disk) < 0)
        reply_status(request, -errno);
    else
        fuse_reply_statfs(request, &disk);
}

/* Lists the names if `name` is NULL. */
static void read_xattr(fuse_req_t request, struct node *node, const char *name, size_t size)
{
    g_autofree char *value = g_malloc(size);
    AUTO_PLACE place = NO_PLACE;
    int result = name ? -ENODATA : 0;
    if (!node->virtual && (result = place_get(request, node, O_PATH, BY_EITHER, &place)) == 0) {
        /* A daemon that cannot become the caller relies on the kernel's check. */
        become_caller(request);
        struct fd_path path = fd_path(place.fd);
        result = checked(name ? getxattr(path.text, name, value, size) : listxattr(path.text, value, size));
        become_daemon();
    }
    if (result < 0)
        reply_status(request, result);
    else if (size == 0)
        fuse_reply_xattr(request, (size_t)result);
    else
        fuse_reply_buf(request, value, (size_t)result);
}

void on_getxattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t size)
{
    read_xattr(request, node_of(id), name, size);
}

void on_listxattr(fuse_req_t request, fuse_ino_t id, size_t size)
{
    read_xattr(request, node_of(id), NULL, size);
}
