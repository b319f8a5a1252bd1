/* One reply to READDIR or READDIRPLUS, filled an entry at a time. `next` is the offset that follows the
 * entry. */
#pragma once

#include "fs/mount/session/mount.h"

/* Belongs to the thread that serves the request, which provides `bytes` and sends the first `used` of them.
 */
struct listing {
    fuse_req_t request;
    bool plus;
    char *bytes;
    size_t size, used;
};

/* False if the reply is full. With `plus`, the kernel counts a lookup of the entry's node. */
bool listing_add(struct listing *listing, const char *name, const struct fuse_entry_param *entry, off_t next);
/* The same for a name alone, which tells the kernel of no node. */
bool listing_add_name(struct listing *listing, const char *name, ino_t number, mode_t type, off_t next);
