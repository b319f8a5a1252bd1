/* Telling whether a file has changed. */
#pragma once

#include "fs/util/base.h"

/*
 * Like fstatat, with "" for `dirfd` itself, but past the cache that FUSE and network disks keep. It also
 * brings that cache up to date, without which a read would stop at the file's former size.
 */
int stat_afresh(int dirfd, const char *name, struct stat *file);

/* Equal stamps mean the same file with the same content. Never 0. */
uint64_t content_stamp(const struct stat *file);
/* Also moves with mode, owner and link count. */
uint64_t full_stamp(const struct stat *file);
/* When its content last changed, as Unix time in ms. A time that was set into the future does not count. */
int64_t last_change(const struct stat *file);
