/* The request handlers, by file. operations.c says which of them change anything. */
#pragma once

#include "fs/mount/session/mount.h"

/* reading.c */
void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name);
void on_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups);
void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info);
void on_access(fuse_req_t request, fuse_ino_t id, int mask);
void on_readlink(fuse_req_t request, fuse_ino_t id);
void on_statfs(fuse_req_t request, fuse_ino_t id);
void on_getxattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t size);
void on_listxattr(fuse_req_t request, fuse_ino_t id, size_t size);

/* listing.c */
void on_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info);
void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *info);
void on_readdirplus(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *info);
void on_fsyncdir(fuse_req_t request, fuse_ino_t id, int data_only, struct fuse_file_info *info);

/* entries.c */
void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode, dev_t device);
void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode);
void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name);
void on_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent, const char *name);
void on_unlink(fuse_req_t request, fuse_ino_t parent, const char *name);
void on_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name);
void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags);

/* attributes.c */
void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int fields,
                struct fuse_file_info *info);
void on_setxattr(fuse_req_t request, fuse_ino_t id, const char *name, const char *value, size_t size,
                 int flags);
void on_removexattr(fuse_req_t request, fuse_ino_t id, const char *name);

/* open.c */
void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info);
void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *info);
void on_flush(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info);
void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info);

/* data.c */
void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *info);
void on_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
              struct fuse_file_info *info);
void on_fallocate(fuse_req_t request, fuse_ino_t id, int mode, off_t offset, off_t size,
                  struct fuse_file_info *info);
void on_copy_file_range(fuse_req_t request, fuse_ino_t from_id, off_t from_offset,
                        struct fuse_file_info *from, fuse_ino_t id, off_t offset, struct fuse_file_info *info,
                        size_t size, int flags);
void on_fsync(fuse_req_t request, fuse_ino_t id, int data_only, struct fuse_file_info *info);
void on_lseek(fuse_req_t request, fuse_ino_t id, off_t offset, int whence, struct fuse_file_info *info);

/* file_locks.c */
void on_getlk(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info, struct flock *lock);
void on_setlk(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info, struct flock *lock, int wait);
void on_flock(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info, int operation);

/* ioctl.c */
void on_ioctl(fuse_req_t request, fuse_ino_t id, unsigned command, void *argument,
              struct fuse_file_info *info, unsigned flags, const void *input, size_t input_size,
              size_t output_size);
void on_poll(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info, struct fuse_pollhandle *waiter);
