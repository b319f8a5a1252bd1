/* Requests that make, remove and rename directory entries. */
#include "fs/mount/ops/change.h"
#include "fs/mount/ops/handlers.h"
#include "fs/mount/session/progress.h"
#include "fs/mount/virtual/virtual.h"
#include "fs/util/path.h"

#include <stdio.h>

struct new_file {
    mode_t mode;
    dev_t device;
    const char *target;
};

static int make(struct request *request, const struct end *ends)
{
    const struct new_file *file = request->arguments;
    if (file->target)
        return checked(symlinkat(file->target, ends->parent, ends->name));
    if (S_ISDIR(file->mode))
        return checked(mkdirat(ends->parent, ends->name, file->mode));
    return checked(mknodat(ends->parent, ends->name, file->mode, file->device));
}

static void reply_new(fuse_req_t request, fuse_ino_t parent, const char *name, struct new_file file)
{
    struct fuse_entry_param entry;
    int error = change_run(&(struct request){request,
                                             S_ISDIR(file.mode) ? OP_MKDIR : OP_CREATE,
                                             {{node_of(parent), name}},
                                             .empty_mode = file.mode,
                                             .apply = make,
                                             .entry = &entry,
                                             .arguments = &file});
    entry_reply(request, error, &entry);
}

void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode, dev_t device)
{
    reply_new(request, parent, name, (struct new_file){.mode = mode, .device = device});
}

void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    reply_new(request, parent, name, (struct new_file){.mode = S_IFDIR | mode});
}

void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name)
{
    reply_new(request, parent, name, (struct new_file){.target = target});
}

static int make_link(struct request *request G_GNUC_UNUSED, const struct end *ends)
{
    return checked(
        linkat(AT_FDCWD, fd_path(ends[0].fd).text, ends[1].parent, ends[1].name, AT_SYMLINK_FOLLOW));
}

void on_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
    struct fuse_entry_param entry;
    int error = change_run(&(struct request){request,
                                             OP_LINK,
                                             {{node_of(id), NULL}, {node_of(parent), name}},
                                             BY_NAME,
                                             .apply = make_link,
                                             .entry = &entry});
    /* The new name is another node, so the kernel would not know that this one's link count grew. */
    attributes_revoke(node_of(id));
    entry_reply(request, error, &entry);
}

static int remove_entry(struct request *request, const struct end *ends)
{
    return checked(unlinkat(ends->parent, ends->name, request->operation == OP_RMDIR ? AT_REMOVEDIR : 0));
}

static int forget_entry(struct request *request, struct change *change)
{
    node_remove(request->ends[0].node, request->ends[0].name, take_fd(&change->ends[0].fd),
                change->caller->agent.id);
    return 0;
}

static int remove_virtual(fuse_req_t request, const struct node *parent, const char *name, bool directory)
{
    int error = virtual_remove(request, parent, name, directory);
    return error == -ENOENT && progress_repeats() ? 0 : error;
}

static int run_removal(fuse_req_t request, enum operation operation, struct node *parent, const char *name)
{
    if (parent->virtual == VIRTUAL_LOCKS)
        return remove_virtual(request, parent, name, operation == OP_RMDIR);
    return change_run(&(struct request){
        request, operation, {{parent, name}}, .apply = remove_entry, .conclude = forget_entry});
}

void on_unlink(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    reply_status(request, run_removal(request, OP_UNLINK, node_of(parent), name));
}

void on_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    reply_status(request, run_removal(request, OP_RMDIR, node_of(parent), name));
}

static int check_flags(struct request *request, struct change *change)
{
    unsigned flags = *(const unsigned *)request->arguments;
    return (flags & RENAME_NOREPLACE) && change->ends[1].fd >= 0 ? -EEXIST : 0;
}

static int rename_entry(struct request *request, const struct end *ends)
{
    unsigned flags = *(const unsigned *)request->arguments;
    return checked(renameat2(ends[0].parent, ends[0].name, ends[1].parent, ends[1].name, flags));
}

static int move_nodes(struct request *request, struct change *change)
{
    bool exchange = request->operation == OP_EXCHANGE;
    if (!exchange)
        node_remove(request->ends[1].node, request->ends[1].name, take_fd(&change->ends[1].fd),
                    change->caller->agent.id);
    node_rename(request->ends[0].node, request->ends[0].name, request->ends[1].node, request->ends[1].name,
                exchange);
    return 0;
}

void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags)
{
    reply_status(request,
                 change_run(&(struct request){request,
                                              flags & RENAME_EXCHANGE ? OP_EXCHANGE : OP_RENAME,
                                              {{node_of(parent), name}, {node_of(new_parent), new_name}},
                                              .refine = check_flags,
                                              .apply = rename_entry,
                                              .conclude = move_nodes,
                                              .arguments = &flags}));
}
