/* One reply to READDIR or READDIRPLUS. */
#pragma once

#include "fs/mount/cache/place.h"

struct listing {
    fuse_req_t request;
    bool plus;
    char *bytes;
    size_t size, used;
};

/* Adds a name without telling the kernel of a node. False if the reply is full. */
bool listing_add_name(struct listing *listing, const char *name, ino_t number, mode_t type, off_t next);
