#include "fs/mount/cache/place.h"

#include "fs/mount/cache/walk.h"
#include "fs/mount/cache/watcher.h"
#include "fs/mount/session/progress.h"
#include "fs/undo/undo.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

static const double seconds[] = {[TRUST_NONE] = 0, [TRUST_BRIEFLY] = 0.04, [TRUST_WATCHED] = 3600};

void place_arrived(fuse_req_t request)
{
    walk_end(thread_of(request));
}

void place_clear(struct place *place)
{
    close_fd(&place->fd);
    g_free(place->path);
    *place = (struct place)NO_PLACE;
}

/* -ENOENT if nothing has the node's name, -ESTALE if another file has. */
static int open_by_path(struct node *node, int flags, struct place *place)
{
    place_clear(place);
    place->path = node_path(node, NULL, &place->lost);
    int fd = tree_open(guard.tree, place->path, flags | O_NOFOLLOW);
    if (fd < 0)
        return fd == -ELOOP || fd == -ENOTDIR || fd == -ENXIO ? -ESTALE : fd;
    place->fd = fd;
    return fstat(fd, &place->file) == 0 && node_is(node, &place->file) && !node->removed ? 0 : -ESTALE;
}

static int open_nameless(struct node *node, int flags, struct place *place)
{
    AUTO_FD copy = node_dup_fd(node);
    close_fd(&place->fd);
    place->fd =
        copy < 0 || (flags & O_PATH) ? take_fd(&copy) : checked(open(fd_path(copy).text, flags | O_CLOEXEC));
    place->lost = true;
    return place->fd < 0 ? -ENOENT : checked(fstat(place->fd, &place->file));
}

int place_find(fuse_req_t request, struct node *node, int flags, enum approach approach, struct place *place)
{
    g_assert(names_held() && !names_held_exclusively());
    pid_t thread = thread_of(request);
    int error = open_by_path(node, flags, place);
    if ((error == -ENOENT || error == -ESTALE) && !node->detached && !node->virtual) {
        /* A directory above may have been renamed a moment ago. */
        names_release();
        watcher_catch_up();
        names_share();
        error = open_by_path(node, flags, place);
    }
    bool by_name = approach == BY_NAME;
    if (!error) {
        place->lost = false;
        return by_name && node_has_moved(node) && !walk_is_second(thread) ? walk_again(thread, NULL, true)
                                                                          : 0;
    }
    if (error != -ENOENT && error != -ESTALE)
        return error;
    bool walked = walk_met(thread, node, by_name);
    if (by_name && !walked)
        return walk_again(thread, node, true);
    if (open_nameless(node, flags, place) == 0)
        return 0;
    /* Without a handle or a pin, the call was made by name, or on a directory. */
    bool again = error == -ESTALE && !walked && !node->removed && approach != BY_LOOKUP;
    return again ? walk_again(thread, node, false) : -ENOENT;
}

int place_get(fuse_req_t request, struct node *node, int flags, enum approach approach, struct place *place)
{
    names_share();
    int error = place_find(request, node, flags, approach, place);
    names_release();
    return error;
}

double attributes_told(struct node *node, const struct stat *file)
{
    node->told = full_stamp(file);
    /* A change through another link is reported to that link's directory, if at all. */
    bool linked = !S_ISDIR(file->st_mode) && file->st_nlink > 1;
    return linked || node->detached ? 0 : seconds[node->trust];
}

void attributes_revoke(struct node *node)
{
    node->told = 0;
    fuse_lowlevel_notify_inval_inode(mount.session, node_id(node), -1, 0);
}

int entry_find(fuse_req_t request, struct node *parent, const struct place *place, const char *name,
               struct fuse_entry_param *entry)
{
    g_assert(names_held());
    pid_t thread = thread_of(request);
    g_autofree char *path = path_join(place->path, name);
    /* A roll-back changes these names faster than the kernel could be told. */
    bool unsettled = place->lost || undo_may_restore(path);
    *entry = (struct fuse_entry_param){.entry_timeout = unsettled ? 0 : seconds[parent->trust]};

    bool walking = walk_is_second(thread);
    AUTO_FD pin = walking ? open_beneath(place->fd, name, O_PATH | O_NOFOLLOW, 0) : -1;
    int error = walking ? MIN(pin, 0) ?: checked(fstat(pin, &entry->attr))
                        : checked(fstatat(place->fd, name, &entry->attr, AT_SYMLINK_NOFOLLOW));
    if (!error && tree_hides(guard.tree, path, &entry->attr))
        error = -ENOENT;
    if (error) {
        parent->misses = true;
        walk_found(thread, NULL);
        return error;
    }
    /* The link may have been made where nothing is watched. */
    links_outdated(&entry->attr, attributes_revoke);
    struct node *node = node_learn(parent, place->fd, name, &entry->attr, REAL);
    /* Counted twice, the node would outlive the kernel's use of it, and keep its file once that is removed.
     */
    if (progress_repeats() && progress()->counted == node_id(node))
        node_uncount(node);
    progress()->counted = node_id(node);
    if (walking) {
        node_pin(node, take_fd(&pin));
        walk_found(thread, node);
    }
    /* If this entry outlived its children's, they would be missed in a directory that has been replaced. */
    if (node->type == S_IFDIR && node->trust == TRUST_BRIEFLY)
        entry->entry_timeout = 0;
    /* git walks through it ten times for each object, and never replaces it. What is in it is not kept. */
    if (node->type == S_IFDIR && !unsettled && !guard.tree->disk_folds && same(path, ".git/objects"))
        entry->entry_timeout = seconds[TRUST_BRIEFLY];
    entry->ino = node_id(node);
    entry->attr_timeout = attributes_told(node, &entry->attr);
    if (unsettled)
        entry->attr_timeout = 0;
    return 0;
}

void entry_reply(fuse_req_t request, int error, const struct fuse_entry_param *entry)
{
    if (error)
        reply_status(request, error);
    else if (fuse_reply_entry(request, entry) != 0 && entry->ino)
        node_forget(node_of(entry->ino), 1);
}
