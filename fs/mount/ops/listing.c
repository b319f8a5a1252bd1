/* Directories are not opened: each request seeks to its offset anew, and the kernel caches the whole. */
#include "fs/mount/cache/place.h"
#include "fs/mount/ops/handlers.h"
#include "fs/mount/session/listing_reply.h"
#include "fs/mount/virtual/virtual.h"
#include "fs/util/path.h"

#include <dirent.h>

void on_opendir(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *info G_GNUC_UNUSED)
{
    /* The kernel takes this for success, and stops asking. */
    reply_status(request, -ENOSYS);
}

static bool is_hidden(const struct node *directory, const struct place *place, const struct dirent64 *found)
{
    const char *name = found->d_name;
    if (is_virtual_entry(directory, name))
        return !virtual_is_listed(directory, place->fd);
    if (found->d_ino != guard.tree->state_file.st_ino &&
        g_ascii_strcasecmp(name, path_name(guard.tree->state)) != 0)
        return false;
    g_autofree char *path = path_join(place->path, name);
    struct stat file;
    return fstatat(place->fd, name, &file, AT_SYMLINK_NOFOLLOW) == 0 && tree_hides(guard.tree, path, &file);
}

static bool add_found(struct listing *listing, struct node *directory, const struct place *place,
                      const struct dirent64 *found)
{
    const char *name = found->d_name;
    if (is_hidden(directory, place, found))
        return true;
    /* Not worth a stat: what the kernel could not keep, and what it has. */
    bool with_node =
        listing->plus && directory->trust != TRUST_NONE && !same(name, ".") && !same(name, "..") &&
        !is_virtual_entry(directory, name) && !node_is_current(directory, name) &&
        fuse_add_direntry_plus(listing->request, NULL, 0, name, NULL, 0) <= listing->size - listing->used;
    struct fuse_entry_param entry;
    if (with_node && entry_find(listing->request, directory, place, name, &entry) == 0)
        return listing_add(listing, name, &entry, found->d_off);
    return listing_add_name(listing, name, found->d_ino, DTTOIF(found->d_type), found->d_off);
}

static int list(struct listing *listing, struct node *directory, off_t offset)
{
    AUTO_PLACE place = NO_PLACE;
    int error = place_find(listing->request, directory, O_RDONLY | O_DIRECTORY, BY_EITHER, &place);
    /* A directory that is gone is empty. getdents is not tried again. */
    if (error == -ESTALE)
        place_arrived(listing->request);
    if (error)
        return error == -ENOENT || error == -ESTALE ? 0 : error;
    /* ext4 takes no offset into a directory that was just removed. */
    if (offset && lseek(place.fd, offset, SEEK_SET) < 0)
        return errno == EINVAL ? 0 : -errno;
    char found[8192] __attribute__((aligned(8)));
    ssize_t size;
    while ((size = getdents64(place.fd, found, sizeof found)) > 0)
        for (const char *at = found; at < found + size; at += ((const struct dirent64 *)at)->d_reclen)
            if (!add_found(listing, directory, &place, (const struct dirent64 *)at))
                return 0;
    return size < 0 && errno != ENOENT && !listing->used ? -errno : 0;
}

static void reply_listing(fuse_req_t request, struct node *directory, size_t size, off_t offset, bool plus)
{
    g_autofree char *bytes = g_malloc(size);
    struct listing listing = {request, plus, bytes, size, 0};
    int error;
    directory->listed = true;
    if (directory->virtual == VIRTUAL_LOCKS) {
        error = virtual_list(&listing, directory, offset);
    } else {
        names_share();
        error = list(&listing, directory, offset);
        names_release();
    }
    if (error)
        reply_status(request, error);
    else
        fuse_reply_buf(request, bytes, listing.used);
}

void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                struct fuse_file_info *info G_GNUC_UNUSED)
{
    reply_listing(request, node_of(id), size, offset, false);
}

void on_readdirplus(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *info G_GNUC_UNUSED)
{
    reply_listing(request, node_of(id), size, offset, true);
}

void on_fsyncdir(fuse_req_t request, fuse_ino_t id, int data_only, struct fuse_file_info *info G_GNUC_UNUSED)
{
    AUTO_PLACE place = NO_PLACE;
    int error = place_get(request, node_of(id), O_RDONLY | O_DIRECTORY, BY_EITHER, &place);
    if (!error)
        error = checked(data_only ? fdatasync(place.fd) : fsync(place.fd));
    reply_status(request, error == -ENOENT || error == -ESTALE ? 0 : error);
}
