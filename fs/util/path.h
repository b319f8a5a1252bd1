/* Paths and files. Relative paths use "" for the directory they start from. */
#pragma once

#include "fs/util/base.h"

/* What follows `directory` in `path` ("" if they are equal), or NULL if `path` is not within it. */
const char *path_within(const char *path, const char *directory);
char *path_join(const char *directory, const char *name);
char *path_parent(const char *path);
const char *path_name(const char *path);
/* Relative, with no empty, "." or ".." component. */
bool path_is_plain(const char *path);

/* An absolute path with its symlinks resolved, dangling ones too. What does not exist is appended. */
int path_resolve(const char *path, char **resolved);

/* Opens `path`, of any length, following no symlink and never leaving `dirfd`. Returns the descriptor. */
int open_beneath(int dirfd, const char *path, int flags, uint64_t resolve);

/* Makes a directory. What root makes belongs to the owner of `dirfd`, who must not be shut out. */
int make_owned_directory(int dirfd, const char *name, mode_t mode);

/* The name under which the kernel reopens a descriptor without walking its path. */
struct fd_path {
    char text[32];
};
struct fd_path fd_path(int fd);
/* Where the descriptor's file is now, or NULL. */
char *fd_location(int fd);

/* The content of a file, or NULL with errno set. Past `limit` bytes it is EFBIG. */
GString *read_all(int fd, size_t limit);
/* Opens what an O_PATH descriptor names for reading, if possible without moving its access time. */
int open_unnoticed(int fd);
/* As read_all, of what an O_PATH descriptor names: a file's bytes, or a symlink's target. Waits for no lease.
 */
GString *read_content(int fd, const struct stat *file, size_t limit);
int write_all(int fd, const void *bytes, size_t size);
/* From the start of one open file to the offset of another. */
int copy_content(int from, int to);
/* Before a rename over another file, in which ext4 would do it. `fd` may be an O_PATH one. */
void start_writeback(int fd);
/* The names in a directory, without "." and "..". Empty if it cannot be read. */
GStrv list_directory(int dirfd, const char *name);
