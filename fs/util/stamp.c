#include "fs/util/stamp.h"

#include "lockdb/lockdb.h"

#include <sys/sysmacros.h>

int stat_afresh(int dirfd, const char *name, struct stat *file)
{
    struct statx now;
    int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC;
    if (statx(dirfd, name, flags, STATX_BASIC_STATS, &now) < 0)
        return -errno;
    *file = (struct stat){
        .st_dev = makedev(now.stx_dev_major, now.stx_dev_minor),
        .st_ino = now.stx_ino,
        .st_mode = now.stx_mode,
        .st_nlink = now.stx_nlink,
        .st_uid = now.stx_uid,
        .st_gid = now.stx_gid,
        .st_rdev = makedev(now.stx_rdev_major, now.stx_rdev_minor),
        .st_size = (off_t)now.stx_size,
        .st_blksize = now.stx_blksize,
        .st_blocks = (blkcnt_t)now.stx_blocks,
        .st_atim = {now.stx_atime.tv_sec, now.stx_atime.tv_nsec},
        .st_mtim = {now.stx_mtime.tv_sec, now.stx_mtime.tv_nsec},
        .st_ctim = {now.stx_ctime.tv_sec, now.stx_ctime.tv_nsec},
    };
    return 0;
}

uint64_t content_stamp(const struct stat *file)
{
    int64_t parts[] = {(int64_t)file->st_ino, file->st_size, file->st_mtim.tv_sec, file->st_mtim.tv_nsec};
    return lockdb_hash(LOCKDB_HASH_SEED, parts, sizeof parts) | 1;
}

uint64_t full_stamp(const struct stat *file)
{
    int64_t parts[] = {file->st_ctim.tv_sec ^ file->st_ctim.tv_nsec << 32,
                       file->st_mode ^ (int64_t)file->st_nlink << 16,
                       file->st_uid ^ (int64_t)file->st_gid << 31};
    return lockdb_hash(content_stamp(file), parts, sizeof parts) | 1;
}

int64_t last_change(const struct stat *file)
{
    return MIN(file->st_mtim.tv_sec * 1000 + file->st_mtim.tv_nsec / 1000000,
               file->st_ctim.tv_sec * 1000 + file->st_ctim.tv_nsec / 1000000);
}
