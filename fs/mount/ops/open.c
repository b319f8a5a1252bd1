/* Opening and closing files. */
#include "fs/gate/stale.h"
#include "fs/git/repository.h"
#include "fs/mount/cache/watcher.h"
#include "fs/mount/ops/change.h"
#include "fs/mount/ops/handle.h"
#include "fs/mount/ops/handlers.h"
#include "fs/mount/session/credentials.h"
#include "fs/mount/session/descriptors.h"
#include "fs/mount/session/progress.h"
#include "fs/mount/virtual/virtual.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"
#include "fs/view/view.h"

/* Not O_APPEND, which each write brings along, since a mapping's must not append. Nor O_DIRECT. */
#define PASSED_FLAGS (O_ACCMODE | O_TRUNC | O_SYNC | O_DSYNC | O_NOATIME)
/* The kernel's mark on an open that is for exec. */
#define FOR_EXEC 040

struct opening {
    struct request request; /* first, so that the callbacks can get back here */
    int flags;
    mode_t mode;
    struct handle handle;
    struct stat file;
};

static bool writes(int flags)
{
    return (flags & O_ACCMODE) != O_RDONLY;
}

static enum operation operation_of(int flags)
{
    return flags & O_TRUNC ? OP_OVERWRITE : writes(flags) ? OP_WRITE : OP_NONE;
}

/* Whether a predecessor created this very file for this request. */
static bool was_created(const struct end *end)
{
    return progress()->done && end->fd >= 0 &&
           (guard.tree->disk_folds ||
            (end->file.st_ino == progress()->number && end->file.st_dev == progress()->device));
}

static int open_backing(struct request *request, const struct end *ends)
{
    struct opening *opening = (struct opening *)request;
    int flags = (opening->flags & PASSED_FLAGS) | O_NONBLOCK | O_CLOEXEC;
    if (was_created(ends) && progress()->fd >= 0)
        opening->handle.fd = fcntl(progress()->fd, F_DUPFD_CLOEXEC, 0);
    else if (ends->fd >= 0)
        opening->handle.fd = open(fd_path(ends->fd).text, flags);
    else
        opening->handle.fd = openat(ends->parent, ends->name, flags | O_CREAT | O_EXCL, opening->mode);
    int error = opening->handle.fd < 0 ? -errno : stat_afresh(opening->handle.fd, "", &opening->file);
    if (!error && ends->fd < 0) {
        progress()->device = opening->file.st_dev;
        progress()->number = opening->file.st_ino;
    }
    return error;
}

static int attach_writer(struct request *request, struct change *change)
{
    struct opening *opening = (struct opening *)request;
    const struct end *end = &change->ends[0];
    if ((opening->flags & O_ACCMODE) != O_WRONLY && !(opening->flags & O_TRUNC) && end->fd >= 0 && end->path)
        stale_note_read(change->caller, end->path, &opening->file);
    return writes(opening->flags) ? writer_new(change, opening->handle.fd, &opening->handle.writer) : 0;
}

static int open_real(fuse_req_t request, struct node *node, struct opening *opening)
{
    /* O_NONBLOCK, in case a FIFO has taken the name. */
    int flags = (opening->flags & PASSED_FLAGS) | O_NONBLOCK | O_NOCTTY;
    bool executes = opening->flags & FOR_EXEC;
    bool as_caller = mount.for_others && !executes;
    AUTO_PLACE place = NO_PLACE;
    int error = place_get(request, node, as_caller ? O_PATH : flags, BY_NAME, &place);
    /* A lease is waited for, by opening again what is now known to be no FIFO. */
    bool reopens = as_caller || error == -EWOULDBLOCK;
    if (error == -EWOULDBLOCK)
        error = place_get(request, node, O_PATH, BY_NAME, &place);
    if (error != -ESTALE)
        place_arrived(request);
    if (error)
        return error;
    if (reopens) {
        flags &= opening->flags | ~O_NONBLOCK;
        if (as_caller)
            become_caller(request);
        opening->handle.fd = checked(open(fd_path(place.fd).text, flags | O_CLOEXEC));
        become_daemon();
    } else {
        opening->handle.fd = take_fd(&place.fd);
    }
    error = MIN(opening->handle.fd, 0) ?: stat_afresh(opening->handle.fd, "", &opening->file);
    if (!error && !executes && !is_git_path(place.path)) {
        struct caller caller;
        caller_guess(thread_of(request), &caller);
        stale_note_read(&caller, place.path, &opening->file);
    }
    return error;
}

static bool is_interrupted(void *request)
{
    return fuse_req_interrupted(request);
}

static int open_for_reading(fuse_req_t request, struct node *node, struct opening *opening)
{
    g_autofree char *path = node->trust == TRUST_NONE ? node_path(node, NULL, NULL) : NULL;
    if (node->is_view) {
        place_arrived(request);
        opening->handle.fd = view_open(thread_of(request), path);
        return MIN(opening->handle.fd, 0) ?: checked(fstat(opening->handle.fd, &opening->file));
    }
    int turn = path && same(path_name(path), "HEAD")
                   ? view_begin(thread_of(request), path, is_interrupted, request)
                   : 0;
    /* The last turn may have changed files through another mount, an instant ago. */
    if (turn > 0)
        watcher_sync();
    return MIN(turn, 0) ?: open_real(request, node, opening);
}

/* A second change within the same tick of the disk's clock would leave the same stamp. */
static bool is_too_recent(const struct stat *file)
{
    int64_t tick = file->st_ctim.tv_nsec % 1000000 ? 20 : 2000;
    return g_get_real_time() / 1000 - (file->st_ctim.tv_sec * 1000 + file->st_ctim.tv_nsec / 1000000) < tick;
}

/* Whoever wrote the file, and wherever, this open sees it. */
static void check_cache(struct node *node, const struct stat *file, struct fuse_file_info *info)
{
    uint64_t stamp = full_stamp(file);
    if (node->told != stamp)
        attributes_revoke(node);
    info->keep_cache = node->cached == stamp;
    node->cached = is_too_recent(file) ? 0 : stamp;
}

/* The handle that a predecessor made for this request, and did not live to hand out. */
static struct handle *made_before(struct opening *opening)
{
    struct handle *handle = progress()->handle ? handle_find(progress()->handle) : NULL;
    if (handle)
        fstat(handle->fd, &opening->file);
    return handle;
}

static struct handle *hand_out(struct handle *handle, const struct opening *opening,
                               struct fuse_file_info *info)
{
    struct node *node = handle->node;
    info->fh = handle->id;
    if (node->virtual) {
        info->direct_io = info->noflush = true;
        return handle;
    }
    handle->set_id = opening->file.st_mode & (S_ISUID | S_ISGID);
    check_cache(node, &opening->file, info);
    /* Only a handle that can read can be mapped, which direct I/O would break. */
    info->direct_io = mount.direct_writes && (info->flags & O_ACCMODE) == O_WRONLY;
    /* FLUSH is what ends fcntl locks at close. Where they are unlikely, the later RELEASE has to do. */
    bool fills_new_file = (info->flags & (O_ACCMODE | O_EXCL)) == (O_WRONLY | O_EXCL);
    info->noflush =
        !node->record_locked && (!handle->writer || (fills_new_file && !writer_stages(handle->writer)));
    return handle;
}

void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info)
{
    struct node *node = node_of(id);
    struct opening opening = {
        .request = {request,
                    operation_of(info->flags),
                    {{node, NULL}},
                    BY_NAME,
                    .empty_mode = S_IFREG,
                    .open_flags = info->flags,
                    .apply = open_backing,
                    .conclude = attach_writer},
        .flags = info->flags,
        .handle.fd = -1,
    };
    struct handle *handle = made_before(&opening);
    int error;
    if (handle)
        error = 0;
    else if (node->virtual)
        error = opening.request.operation == OP_NONE ? virtual_open(request, node, &opening.handle.content)
                                                     : -EACCES;
    else if ((error = descriptors_check(request)) == 0)
        error = opening.request.operation == OP_NONE ? open_for_reading(request, node, &opening)
                                                     : change_run(&opening.request);
    if (error) {
        handle_clear(&opening.handle);
        reply_status(request, error);
        return;
    }
    handle = hand_out(handle ?: handle_new(&opening.handle, node, thread_of(request)), &opening, info);
    /* No RELEASE follows a reply that did not arrive. */
    if (fuse_reply_open(request, info) != 0)
        handle_close(handle);
}

/* The kernel believed the name to be free, but another mount may just have made the file. */
static int meet_existing(struct request *request, struct change *change)
{
    const struct opening *opening = (struct opening *)request;
    const struct end *end = &change->ends[0];
    if (end->fd < 0 || ((opening->flags & O_EXCL) && !was_created(end)) ||
        tree_holds_state(guard.tree, end->path))
        return 0;
    change->operation = operation_of(opening->flags & (was_created(end) ? ~O_TRUNC : ~0));
    return S_ISREG(end->file.st_mode) ? 0 : -ESTALE;
}

void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *info)
{
    struct fuse_entry_param entry = {0};
    struct opening opening = {
        .request = {request,
                    OP_CREATE,
                    {{node_of(parent), name}},
                    .empty_mode = S_IFREG | mode,
                    .open_flags = info->flags,
                    .opens = true,
                    .refine = meet_existing,
                    .apply = open_backing,
                    .conclude = attach_writer,
                    .entry = &entry},
        .flags = info->flags,
        .mode = mode,
        .handle.fd = -1,
    };
    struct handle *handle = made_before(&opening);
    if (handle)
        entry = (struct fuse_entry_param){.ino = node_id(handle->node), .attr = opening.file};
    int error = handle ? 0 : descriptors_check(request) ?: change_run(&opening.request);
    /* A process behind the mount made or replaced the file in the middle of the critical section. */
    for (int attempt = 0; attempt < 8 && error == -EEXIST && !(info->flags & O_EXCL); attempt++)
        error = change_run(&opening.request);
    if (!error && !handle && !node_is(node_of(entry.ino), &opening.file))
        error = -ESTALE;
    if (error) {
        handle_clear(&opening.handle);
        reply_status(request, error);
    } else {
        handle = hand_out(handle ?: handle_new(&opening.handle, node_of(entry.ino), thread_of(request)),
                          &opening, info);
        if (fuse_reply_create(request, &entry, info) == 0)
            return;
        handle_close(handle);
    }
    if (entry.ino)
        node_forget(node_of(entry.ino), 1);
}

void on_flush(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *info)
{
    struct handle *handle = handle_of(info);
    if (handle->node->record_locked)
        record_locks_flush(handle, info->lock_owner);
    reply_status(request, handle->writer ? writer_flush(handle->writer, thread_of(request)) : 0);
}

void on_release(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *info)
{
    if (!progress_repeats() || handle_find(info->fh))
        handle_release(handle_of(info));
    reply_status(request, 0);
}
