#include "fs/util/path.h"

#include <dirent.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

const char *path_within(const char *path, const char *directory)
{
    size_t size = strlen(directory);
    if (strncmp(path, directory, size) != 0)
        return NULL;
    if (size == 0 || directory[size - 1] == '/' || !path[size])
        return path + size;
    return path[size] == '/' ? path + size + 1 : NULL;
}

char *path_join(const char *directory, const char *name)
{
    bool bare = !*directory || !*name || same(directory, "/");
    return g_strconcat(directory, bare ? "" : "/", name, NULL);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return g_strndup(path, !slash ? 0 : MAX((size_t)(slash - path), 1));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_plain(const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name; name++)
        if (!**name || same(*name, ".") || same(*name, ".."))
            return false;
    return true;
}

/* Not realpath(3): that stops at the first name that does not exist, or that lies in a dead mount. */
static int resolve_into(char **done, const char *path, unsigned *links)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    if (*path == '/')
        (*done)[1] = '\0';
    for (char **name = names; *name; name++) {
        if (!**name || same(*name, "."))
            continue;
        g_autofree char *next = same(*name, "..") ? path_parent(*done) : path_join(*done, *name);
        char target[PATH_MAX] = "";
        int error = checked(readlink(next, target, sizeof target - 1));
        if (error >= 0) {
            error = ++*links > 40 ? -ELOOP : resolve_into(done, target, links);
        } else if (error == -EINVAL || error == -ENOENT || error == -ENOTCONN || error == -ECONNABORTED) {
            error = strlen(*name) > NAME_MAX ? -ENAMETOOLONG : 0;
            g_free(*done);
            *done = g_steal_pointer(&next);
        }
        if (error)
            return error;
    }
    return 0;
}

int path_resolve(const char *path, char **resolved)
{
    /* By name, not from ".": the current directory may lie beneath a mount that now covers its path. */
    g_autofree char *done = *path == '/' ? g_strdup("/") : getcwd(NULL, 0);
    /* After a dead mount was replaced, the kernel no longer knows the name. The shell does. */
    const char *remembered = g_getenv("PWD");
    if (!done && remembered && *remembered == '/') {
        g_autofree char *whole = path_join(remembered, path);
        return path_resolve(whole, resolved);
    }
    if (!done || !*path)
        return -ENOENT;
    unsigned links = 0;
    int error = resolve_into(&done, path, &links);
    if (!error)
        *resolved = g_steal_pointer(&done);
    return error;
}

int open_beneath(int dirfd, const char *path, int flags, uint64_t resolve)
{
    if (strlen(path) >= PATH_MAX) {
        const char *slash = memrchr(path, '/', PATH_MAX - 1);
        if (!slash)
            return -ENAMETOOLONG;
        g_autofree char *head = g_strndup(path, (size_t)(slash - path));
        AUTO_FD middle = open_beneath(dirfd, head, O_PATH | O_DIRECTORY, resolve);
        return middle < 0 ? middle : open_beneath(middle, slash + 1, flags, resolve);
    }
    struct open_how how = {
        .flags = (unsigned)flags | O_CLOEXEC,
        .resolve = resolve | RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    return checked(syscall(SYS_openat2, dirfd, *path ? path : ".", &how, sizeof how));
}

int make_owned_directory(int dirfd, const char *name, mode_t mode)
{
    struct stat owner;
    if (mkdirat(dirfd, name, mode) < 0)
        return -errno;
    if (geteuid() == 0 && fstat(dirfd, &owner) == 0)
        (void)!fchownat(dirfd, name, owner.st_uid, owner.st_gid, AT_SYMLINK_NOFOLLOW);
    return 0;
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

char *fd_location(int fd)
{
    return g_file_read_link(fd_path(fd).text, NULL);
}

GString *read_all(int fd, size_t limit)
{
    enum { FIRST = 16384 };
    char buffer[FIRST];
    ssize_t size = TEMP_FAILURE_RETRY(read(fd, buffer, sizeof buffer));
    struct stat file;
    /* Room for the whole of a large file at once, or it would be copied as it grows. */
    size_t expected = size == FIRST && fstat(fd, &file) == 0 ? MIN((size_t)file.st_size, limit) : 0;
    g_autoptr(GString) content = g_string_sized_new(MAX(expected, (size_t)MAX(size, 0)) + 1);
    for (g_string_append_len(content, buffer, MAX(size, 0)); size > 0 && content->len <= limit;) {
        size_t length = content->len;
        if (content->allocated_len - length < 2)
            g_string_set_size(content, 2 * length);
        size = TEMP_FAILURE_RETRY(read(fd, content->str + length, content->allocated_len - length - 1));
        g_string_set_size(content, length + (size_t)MAX(size, 0));
    }
    if (size >= 0 && content->len > limit)
        errno = EFBIG;
    return size < 0 || content->len > limit ? NULL : g_steal_pointer(&content);
}

int open_unnoticed(int fd)
{
    /* Setting the access time costs as much as reading a small file. Only its owner may do without. */
    int flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC, readable = open(fd_path(fd).text, flags | O_NOATIME);
    return readable < 0 && errno == EPERM ? open(fd_path(fd).text, flags) : readable;
}

GString *read_content(int fd, const struct stat *file, size_t limit)
{
    if (S_ISLNK(file->st_mode)) {
        char target[PATH_MAX];
        ssize_t size = readlinkat(fd, "", target, sizeof target);
        return size < 0 ? NULL : g_string_new_len(target, size);
    }
    AUTO_FD readable = open_unnoticed(fd);
    return readable < 0 ? NULL : read_all(readable, limit);
}

int write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (written < 0)
            return -errno;
        done += (size_t)written;
    }
    return 0;
}

int copy_content(int from, int to)
{
    int result;
    for (off_t offset = 0; (result = checked(sendfile(to, from, &offset, 1 << 30))) > 0;) {
    }
    return result;
}

void start_writeback(int fd)
{
    AUTO_FD file = open(fd_path(fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
}

GStrv list_directory(int dirfd, const char *name)
{
    GPtrArray *names = g_ptr_array_new();
    struct dirent **entries;
    int count = scandirat(dirfd, name, &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        if (!same(entries[i]->d_name, ".") && !same(entries[i]->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entries[i]->d_name));
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, false);
}
