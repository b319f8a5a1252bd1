/* Requests that change a file's size, mode, owner, times or extended attributes. */
#include "fs/mount/ops/change.h"
#include "fs/mount/ops/handle.h"
#include "fs/mount/ops/handlers.h"
#include "fs/mount/session/credentials.h"
#include "fs/mount/session/progress.h"
#include "fs/util/path.h"

#include <sys/xattr.h>

struct attributes {
    const struct stat *wanted;
    int fields;
    bool through_handle;
    struct stat *result;
};

struct xattr {
    const char *name, *value; /* no value removes it */
    size_t size;
    int flags;
};

/* A directory's own attributes take no lock and are never refused, so they need no section either. */
static int run_on_node(struct request *request)
{
    struct node *node = request->ends[0].node;
    if (node->type != S_IFDIR || (node->virtual && node->virtual != VIRTUAL_AXIS))
        return change_run(request);
    AUTO_PLACE place = NO_PLACE;
    int error = place_get(request->fuse, node, O_PATH, BY_EITHER, &place) ?: become_caller(request->fuse);
    error = error ?: request->apply(request, &(struct end){.fd = place.fd, .file = place.file});
    become_daemon();
    return error;
}

static struct timespec time_to_set(int fields, int given, int now, struct timespec time)
{
    if (fields & now)
        return (struct timespec){.tv_nsec = UTIME_NOW};
    return fields & given ? time : (struct timespec){.tv_nsec = UTIME_OMIT};
}

static int set_mode(int fd, mode_t mode)
{
    int error = checked(chmod(fd_path(fd).text, mode));
    struct stat file;
    /* The kernel clears set-id bits this way for a writer who is not the owner. The write will do that. */
    if (error == -EPERM && mount.for_others && fstat(fd, &file) == 0 && mode != file.st_mode &&
        (mode | (file.st_mode & (S_ISUID | S_ISGID))) == file.st_mode)
        return 0;
    return error;
}

static int truncate_by_name(int fd, off_t size)
{
    /* truncate would wait for a lease. */
    AUTO_FD unleased = checked(open(fd_path(fd).text, O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    return unleased == -EWOULDBLOCK ? unleased : checked(truncate(fd_path(fd).text, size));
}

static ssize_t set_attributes(int fd, void *data)
{
    const struct attributes *change = data;
    const struct stat *wanted = change->wanted;
    int fields = change->fields, error = 0;
    /* The owner first: changing it clears set-id bits. */
    if (fields & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID))
        error = checked(fchownat(fd, "", fields & FUSE_SET_ATTR_UID ? wanted->st_uid : (uid_t)-1,
                                 fields & FUSE_SET_ATTR_GID ? wanted->st_gid : (gid_t)-1, AT_EMPTY_PATH));
    if (!error && (fields & FUSE_SET_ATTR_MODE))
        error = set_mode(fd, wanted->st_mode);
    if (!error && (fields & FUSE_SET_ATTR_SIZE))
        error = change->through_handle ? checked(ftruncate(fd, wanted->st_size))
                                       : truncate_by_name(fd, wanted->st_size);
    struct timespec times[] = {
        time_to_set(fields, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, wanted->st_atim),
        time_to_set(fields, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, wanted->st_mtim)};
    /* A truncation has set the time already, and needs less permission to. */
    if (!error && !(fields & FUSE_SET_ATTR_SIZE) &&
        (times[0].tv_nsec != UTIME_OMIT || times[1].tv_nsec != UTIME_OMIT))
        error = checked(utimensat(fd, "", times, AT_EMPTY_PATH));
    /* chown(-1, -1) arrives with no field, and still moves ctime. */
    if (!fields)
        error = checked(fchownat(fd, "", (uid_t)-1, (gid_t)-1, AT_EMPTY_PATH));
    return error ?: checked(fstat(fd, change->result));
}

static int apply_attributes(struct request *request, const struct end *ends)
{
    return (int)set_attributes(ends->fd, (void *)request->arguments);
}

void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int fields,
                struct fuse_file_info *info)
{
    struct node *node = node_of(id);
    struct stat file;
    struct attributes change = {wanted, fields, info && handle_of(info)->writer, &file};
    bool truncates = fields & FUSE_SET_ATTR_SIZE;
    off_t from = truncates ? wanted->st_size : fields & FUSE_SET_ATTR_MODE ? PAST_THE_END : NOT_WORK;
    int error;
    if (change.through_handle)
        error = (truncates ? handle_cut_if_large(request, handle_of(info), from) : 0)
                    ?: (int)handle_change(request, handle_of(info), from, set_attributes, &change);
    else
        error = run_on_node(&(struct request){request,
                                              truncates ? OP_OVERWRITE : OP_ATTRIBUTES,
                                              {{node, NULL}},
                                              truncates ? BY_NAME : BY_EITHER,
                                              .open_flags = O_WRONLY,
                                              .from = from,
                                              .apply = apply_attributes,
                                              .arguments = &change});
    if (error) {
        reply_status(request, error);
        return;
    }
    /* Set-id bits that were left for the write to clear must not be remembered. */
    bool lasts = !(fields & FUSE_SET_ATTR_MODE) || file.st_mode == wanted->st_mode;
    double seconds = attributes_told(node, &file);
    fuse_reply_attr(request, &file, lasts ? seconds : 0);
}

static int apply_xattr(struct request *request, const struct end *ends)
{
    const struct xattr *xattr = request->arguments;
    struct fd_path path = fd_path(ends->fd);
    /* These two would fail if they were done twice. */
    if (!xattr->value || (xattr->flags & XATTR_CREATE)) {
        bool exists = getxattr(path.text, xattr->name, NULL, 0) >= 0;
        if (progress_first_saw(exists) != exists && exists == (xattr->value != NULL))
            return 0;
    }
    return checked(xattr->value ? setxattr(path.text, xattr->name, xattr->value, xattr->size, xattr->flags)
                                : removexattr(path.text, xattr->name));
}

static void change_xattr(fuse_req_t request, struct node *node, struct xattr xattr)
{
    int error = run_on_node(&(struct request){request,
                                              OP_ATTRIBUTES,
                                              {{node, NULL}},
                                              BY_EITHER,
                                              .from = NOT_WORK,
                                              .apply = apply_xattr,
                                              .arguments = &xattr});
    /* An ACL changes the mode. */
    if (!error)
        attributes_revoke(node);
    reply_status(request, error);
}

void on_setxattr(fuse_req_t request, fuse_ino_t id, const char *name, const char *value, size_t size,
                 int flags)
{
    change_xattr(request, node_of(id), (struct xattr){name, value ?: "", size, flags});
}

void on_removexattr(fuse_req_t request, fuse_ino_t id, const char *name)
{
    change_xattr(request, node_of(id), (struct xattr){.name = name});
}
