/*
 * The least that a FUSE passthrough can do while every open is a request: axisfs's caching, polling and
 * relay, on one thread, with no locks, no history and no care for changes behind the mount. For the benchmark
 * only.
 *
 *     passthrough DIRECTORY MOUNTPOINT
 */
#include "fs/mount/relay/replies.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <glib.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { HOUR = 3600, SPIN = 50 /* µs */ };

/* Never freed. Its address is its id. */
struct node {
    char *path;
};

static GHashTable *nodes; /* by path */

static const char *path_of(fuse_ino_t id)
{
    return id == FUSE_ROOT_ID ? "." : ((struct node *)GSIZE_TO_POINTER(id))->path;
}

static char *path_in(fuse_ino_t parent, const char *name)
{
    return g_strconcat(path_of(parent), "/", name, NULL);
}

static void reply(fuse_req_t request, long result)
{
    fuse_reply_err(request, result < 0 ? errno : 0);
}

/* A missing name gives an entry with no node. */
static struct fuse_entry_param entry_at(const char *path)
{
    struct fuse_entry_param entry = {.attr_timeout = HOUR, .entry_timeout = HOUR};
    if (lstat(path, &entry.attr) < 0)
        return entry;
    struct node *node = g_hash_table_lookup(nodes, path);
    if (!node) {
        node = g_memdup2(&(struct node){g_strdup(path)}, sizeof *node);
        g_hash_table_insert(nodes, node->path, node);
    }
    entry.ino = GPOINTER_TO_SIZE(node);
    return entry;
}

static void reply_entry(fuse_req_t request, int result, const char *path)
{
    if (result < 0) {
        reply(request, result);
        return;
    }
    struct fuse_entry_param entry = entry_at(path);
    fuse_reply_entry(request, &entry);
}

static void on_init(void *unused G_GNUC_UNUSED, struct fuse_conn_info *connection)
{
    connection->want = connection->capable & (FUSE_CAP_ASYNC_READ | FUSE_CAP_ATOMIC_O_TRUNC |
                                              FUSE_CAP_READDIRPLUS | FUSE_CAP_READDIRPLUS_AUTO);
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    g_autofree char *path = path_in(parent, name);
    reply_entry(request, 0, path);
}

static void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info)
{
    struct stat file;
    if ((info ? fstat((int)info->fh, &file) : lstat(path_of(id), &file)) < 0)
        reply(request, -1);
    else
        fuse_reply_attr(request, &file, HOUR);
}

static void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int fields,
                       struct fuse_file_info *info)
{
    const char *path = path_of(id);
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, wanted->st_mtim};
    if (((fields & FUSE_SET_ATTR_MODE) && chmod(path, wanted->st_mode) < 0) ||
        ((fields & FUSE_SET_ATTR_SIZE) && truncate(path, wanted->st_size) < 0) ||
        ((fields & FUSE_SET_ATTR_MTIME) && utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) < 0))
        reply(request, -1);
    else
        on_getattr(request, id, info);
}

static void on_readlink(fuse_req_t request, fuse_ino_t id)
{
    char target[PATH_MAX] = "";
    if (readlink(path_of(id), target, sizeof target - 1) < 0)
        reply(request, -1);
    else
        fuse_reply_readlink(request, target);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    g_autofree char *path = path_in(parent, name);
    reply_entry(request, mkdir(path, mode), path);
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name)
{
    g_autofree char *path = path_in(parent, name);
    reply_entry(request, symlink(target, path), path);
}

static void on_remove(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    g_autofree char *path = path_in(parent, name);
    g_hash_table_remove(nodes, path);
    reply(request, remove(path));
}

/* Not of a directory, whose files' paths would have to follow. */
static void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
                      const char *new_name, unsigned flags)
{
    g_autofree char *from = path_in(parent, name), *to = path_in(new_parent, new_name);
    struct node *node = g_hash_table_lookup(nodes, from);
    int result = renameat2(AT_FDCWD, from, AT_FDCWD, to, flags);
    if (result == 0 && g_hash_table_remove(nodes, from)) {
        g_free(node->path);
        node->path = g_steal_pointer(&to);
        g_hash_table_replace(nodes, node->path, node);
    }
    reply(request, result);
}

static bool opens(const char *path, mode_t mode, struct fuse_file_info *info)
{
    int fd = open(path, info->flags, mode);
    info->fh = (uint64_t)fd;
    info->keep_cache = info->noflush = true;
    info->direct_io = (info->flags & O_ACCMODE) == O_WRONLY;
    return fd >= 0;
}

static void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info)
{
    if (opens(path_of(id), 0, info))
        fuse_reply_open(request, info);
    else
        reply(request, -1);
}

static void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *info)
{
    g_autofree char *path = path_in(parent, name);
    if (!opens(path, mode, info)) {
        reply(request, -1);
        return;
    }
    struct fuse_entry_param entry = entry_at(path);
    fuse_reply_create(request, &entry, info);
}

static void on_read(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, size_t size, off_t offset,
                    struct fuse_file_info *info)
{
    g_autofree char *bytes = g_malloc(size);
    ssize_t got = pread((int)info->fh, bytes, size, offset);
    if (got < 0)
        reply(request, got);
    else
        fuse_reply_buf(request, bytes, (size_t)got);
}

static void on_write(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, const char *bytes, size_t size,
                     off_t offset, struct fuse_file_info *info)
{
    ssize_t written = pwrite((int)info->fh, bytes, size, offset);
    if (written < 0)
        reply(request, written);
    else
        fuse_reply_write(request, (size_t)written);
}

static void on_release(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *info)
{
    reply(request, close((int)info->fh));
}

/* The kernel takes this for success, stops asking, and caches listings. */
static void on_opendir(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED,
                       struct fuse_file_info *info G_GNUC_UNUSED)
{
    fuse_reply_err(request, ENOSYS);
}

static void list(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, bool plus)
{
    g_autofree char *bytes = g_malloc(size);
    DIR *directory = opendir(path_of(id));
    size_t used = 0;
    if (directory)
        seekdir(directory, offset);
    for (const struct dirent *found; directory && (found = readdir(directory));) {
        g_autofree char *path = path_in(id, found->d_name);
        struct fuse_entry_param entry = {.attr = {.st_ino = found->d_ino, .st_mode = DTTOIF(found->d_type)}};
        if (plus && found->d_name[0] != '.')
            entry = entry_at(path);
        size_t room = size - used;
        size_t needed =
            plus ? fuse_add_direntry_plus(request, bytes + used, room, found->d_name, &entry, found->d_off)
                 : fuse_add_direntry(request, bytes + used, room, found->d_name, &entry.attr, found->d_off);
        if (needed > room)
            break;
        used += needed;
    }
    if (directory)
        closedir(directory);
    fuse_reply_buf(request, bytes, used);
}

static void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                       struct fuse_file_info *info G_GNUC_UNUSED)
{
    list(request, id, size, offset, false);
}

static void on_readdirplus(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                           struct fuse_file_info *info G_GNUC_UNUSED)
{
    list(request, id, size, offset, true);
}

static const struct fuse_lowlevel_ops operations = {
    .init = on_init,
    .lookup = on_lookup,
    .getattr = on_getattr,
    .setattr = on_setattr,
    .readlink = on_readlink,
    .mkdir = on_mkdir,
    .symlink = on_symlink,
    .unlink = on_remove,
    .rmdir = on_remove,
    .rename = on_rename,
    .open = on_open,
    .create = on_create,
    .read = on_read,
    .write = on_write,
    .release = on_release,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .readdirplus = on_readdirplus,
};

static void serve(struct fuse_session *session)
{
    struct pollfd device = {.fd = fuse_session_fd(session), .events = POLLIN};
    struct fuse_buf buffer = {0};
    fcntl(device.fd, F_SETFL, O_NONBLOCK);
    replies_start(session);
    for (int64_t until = 0; !fuse_session_exited(session);)
        if (fuse_session_receive_buf(session, &buffer) > 0) {
            replies_process(session, &buffer);
            until = g_get_monotonic_time() + SPIN;
        } else if (g_get_monotonic_time() >= until) {
            poll(&device, 1, -1);
        }
}

int main(int count, char **arguments)
{
    struct fuse_args none = FUSE_ARGS_INIT(1, arguments);
    struct fuse_session *session = fuse_session_new(&none, &operations, sizeof operations, NULL);
    if (count != 3 || fuse_session_mount(session, arguments[2]) != 0 || fuse_daemonize(false) != 0 ||
        chdir(arguments[1]) < 0)
        return 1;
    nodes = g_hash_table_new(g_str_hash, g_str_equal);
    umask(0);
    serve(session);
    return 0;
}
