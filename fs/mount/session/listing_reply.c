#include "fs/mount/session/listing_reply.h"

bool listing_add(struct listing *listing, const char *name, const struct fuse_entry_param *entry, off_t next)
{
    char *at = listing->bytes + listing->used;
    size_t room = listing->size - listing->used;
    size_t size = listing->plus ? fuse_add_direntry_plus(listing->request, at, room, name, entry, next)
                                : fuse_add_direntry(listing->request, at, room, name, &entry->attr, next);
    listing->used += size <= room ? size : 0;
    return size <= room;
}

bool listing_add_name(struct listing *listing, const char *name, ino_t number, mode_t type, off_t next)
{
    return listing_add(listing, name, &(struct fuse_entry_param){.attr = {.st_ino = number, .st_mode = type}},
                       next);
}
