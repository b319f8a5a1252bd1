#include "fs/undo/saved.h"

#include "fs/gate/keep/keep.h"
#include "fs/git/program.h"
#include "fs/handover/leftovers.h"
#include "fs/handover/memory.h"
#include "fs/util/closer.h"
#include "fs/util/path.h"

#include <stdio.h>
#include <sys/file.h>

#define JOURNALS "undo"
#define LIST "paths"
#define REWRITTEN "rewritten"

struct number {
    char text[16];
};

static struct number name_of(int number)
{
    struct number name;
    snprintf(name.text, sizeof name.text, "%d", number);
    return name;
}

/* Opens a directory, making it and its parents for their owner alone. */
static int make_directories(int dirfd, const char *path)
{
    if (!*path)
        return open_beneath(dirfd, "", O_RDONLY | O_DIRECTORY, 0);
    g_autofree char *above = path_parent(path);
    AUTO_FD parent = make_directories(dirfd, above);
    if (parent < 0)
        return parent;
    int error = make_owned_directory(parent, path_name(path), 0700);
    return error && error != -EEXIST ? error
                                     : open_beneath(parent, path_name(path), O_RDONLY | O_DIRECTORY, 0);
}

static int begin(const struct tree *tree, struct saved *saved)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *name = g_date_time_format(now, JOURNALS "/%Y%m%d-%H%M%S-%f");
    AUTO_FD directory = make_directories(tree->state_fd, name);
    if (directory < 0)
        return directory;
    flock(directory, LOCK_EX);
    int list = openat(directory, LIST, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (list < 0)
        return -errno;
    *saved = (struct saved){NULL, take_fd(&directory), list, 0};
    handover_fence();
    saved->name = g_steal_pointer(&name);
    return 0;
}

void saved_load(const struct tree *tree, struct saved *saved)
{
    if (!saved->name)
        return;
    g_autofree char *place = fd_location(leftover_claim(saved->directory));
    saved->name = path_join(JOURNALS, path_name(place ?: ""));
    leftover_claim(saved->list);
    AUTO_FD list = open_beneath(saved->directory, LIST, O_RDONLY, 0);
    g_autoptr(GString) paths = read_all(list, SIZE_MAX);
    if (list == -ENOENT)
        saved_clear(tree, saved);
    /* The last path may have been listed, and not counted. */
    unsigned count = 0;
    for (size_t at = 0; paths && at < paths->len; at++)
        count += paths->str[at] == '\0';
    saved->count = MAX(saved->count, count);
}

static void copy_access(int to, const struct stat *file)
{
    (void)!fchown(to, file->st_uid, file->st_gid);
    fchmod(to, file->st_mode);
}

static int fill(int to, int fd, const struct stat *file)
{
    AUTO_FD from = S_ISREG(file->st_mode) ? checked(open(fd_path(fd).text, O_RDONLY | O_CLOEXEC)) : -EPERM;
    int error = MIN(to, 0) ?: MIN(from, 0) ?: copy_content(from, to);
    copy_access(to, file);
    futimens(to, (struct timespec[]){file->st_atim, file->st_mtim});
    return error;
}

/* Leaves no partial copy under `name`: a crash must not pass one off as the file. One with no name is linked.
 */
static int copy_file(int fd, int dirfd, const char *name, bool unnamed)
{
    /* A successor finds, and removes, what its predecessor left. */
    g_autofree char *partial = g_strdup_printf(".axis-copy-%s", id_text(saved_id(name)).text);
    struct stat file;
    if (fstat(fd, &file) < 0)
        return -errno;
    unlinkat(dirfd, partial, 0);
    int error;
    if (unnamed) {
        error = checked(linkat(AT_FDCWD, fd_path(fd).text, dirfd, partial, AT_SYMLINK_FOLLOW));
    } else if (S_ISLNK(file.st_mode)) {
        char target[4096] = "";
        error = readlinkat(fd, "", target, sizeof target - 1) < 0
                    ? -errno
                    : checked(symlinkat(target, dirfd, partial));
    } else {
        AUTO_FD to = checked(openat(dirfd, partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
        error = fill(to, fd, &file);
    }
    error = error ?: checked(renameat(dirfd, partial, dirfd, name));
    if (error)
        unlinkat(dirfd, partial, 0);
    return error;
}

int saved_add(const struct tree *tree, struct saved *saved, const char *path)
{
    int error = saved->name ? 0 : begin(tree, saved);
    if (error)
        return error;
    /* The n-th path in the list is that of file n. A short write must not shift the later ones. */
    off_t before = lseek(saved->list, 0, SEEK_END);
    if (write(saved->list, path, strlen(path) + 1) != (ssize_t)strlen(path) + 1) {
        (void)!ftruncate(saved->list, before);
        return -ENOSPC;
    }
    return (int)++saved->count;
}

int saved_link(const struct saved *saved, int number, int fd)
{
    return checked(
        linkat(AT_FDCWD, fd_path(fd).text, saved->directory, name_of(number).text, AT_SYMLINK_FOLLOW));
}

int saved_copy(int directory, int number, int fd)
{
    return copy_file(fd, directory, name_of(number).text, false);
}

void saved_set_path(const struct saved *saved, int number, const char *path)
{
    AUTO_FD list = open_beneath(saved->directory, LIST, O_RDWR, 0);
    g_autoptr(GString) paths = read_all(list, SIZE_MAX);
    if (!paths)
        return;
    FOR_EACH_ITEM (old, paths)
        if (--number == 0)
            (void)!pwrite(list, path, strlen(old), old - paths->str);
}

int saved_open(const struct saved *saved, int number)
{
    return open_beneath(saved->directory, name_of(number).text, O_PATH | O_NOFOLLOW, 0);
}

int saved_rewrite(const struct saved *saved, int number, const char *text)
{
    struct stat file;
    if (fstatat(saved->directory, name_of(number).text, &file, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    AUTO_FD to = checked(openat(saved->directory, REWRITTEN, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    int error = MIN(to, 0) ?: write_all(to, text, strlen(text));
    copy_access(to, &file);
    error = error ?: checked(fsync(to));
    return error ?: checked(renameat(saved->directory, REWRITTEN, saved->directory, name_of(number).text));
}

bool saved_is(const struct saved *saved, int number, const struct stat *file)
{
    struct stat about;
    return fstatat(saved->directory, name_of(number).text, &about, AT_SYMLINK_NOFOLLOW) == 0 &&
           about.st_dev == file->st_dev && about.st_ino == file->st_ino;
}

int saved_replace(const struct saved *saved, int number, int by)
{
    return checked(renameat(saved->directory, name_of(by).text, saved->directory, name_of(number).text));
}

int saved_set_apart(const struct saved *saved, int number, nlink_t links)
{
    AUTO_FD file = saved_open(saved, number);
    struct stat about;
    bool lives_on = fstat(file, &about) == 0 && about.st_nlink > links;
    return lives_on ? saved_copy(saved->directory, number, file) : 0;
}

int saved_prepare(const struct tree *tree, const struct saved *saved, int number, const char *path,
                  bool replaces)
{
    AUTO_FD file = saved_open(saved, number);
    struct stat about, place;
    if (fstat(file, &about) < 0 || !S_ISREG(about.st_mode))
        return -1;
    g_autofree char *above = path_parent(path);
    AUTO_FD parent = tree_open(tree, above, O_PATH | O_DIRECTORY);
    bool elsewhere = fstat(parent, &place) == 0 && place.st_dev != about.st_dev;
    AUTO_FD copy = elsewhere ? openat(parent, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600) : -1;
    if (copy >= 0 && fill(copy, file, &about))
        return -1;
    if (replaces && about.st_size > SMALL)
        start_writeback(copy >= 0 ? copy : file);
    return take_fd(&copy);
}

int saved_restore(const struct saved *saved, int number, int copy, int dirfd, const char *name)
{
    int error = checked(renameat(saved->directory, name_of(number).text, dirfd, name));
    if (error == -EXDEV) {
        AUTO_FD file = saved_open(saved, number);
        error = copy_file(copy >= 0 ? copy : file, dirfd, name, copy >= 0);
    }
    /* Renaming a file onto another link to itself leaves both. */
    if (!error)
        saved_drop(saved, number);
    return error;
}

void saved_drop(const struct saved *saved, int number)
{
    if (!number)
        return;
    int file = saved_open(saved, number);
    unlinkat(saved->directory, name_of(number).text, 0);
    close_soon(file);
}

int saved_keep(int fd, const char *path, int64_t id, const char *agent)
{
    struct stat file;
    if (fstat(fd, &file) < 0 || (!S_ISREG(file.st_mode) && !S_ISLNK(file.st_mode)))
        return 0;
    struct record record = {{.type = RECORD_SAVED, .command = id, .flags = ANY_SIZE},
                            .path = path,
                            .agent = agent,
                            .program = "git"};
    return path_is_plain(path) ? record_with_copy(&record, fd) : -EINVAL;
}

int64_t saved_id(const char *name)
{
    return (int64_t)(lockdb_hash(LOCKDB_HASH_SEED, name, strlen(name)) >> 16);
}

static int publish_all(const struct saved *saved, const char *agent, bool *any)
{
    AUTO_FD list = open_beneath(saved->directory, LIST, O_RDONLY, 0);
    g_autoptr(GString) paths = read_all(list, SIZE_MAX);
    if (!paths)
        return list == -ENOENT ? 0 : -EIO;
    int number = 0, error = 0;
    FOR_EACH_ITEM (path, paths) {
        AUTO_FD file = saved_open(saved, ++number);
        *any |= file >= 0;
        if (file != -ENOENT)
            error = (MIN(file, 0) ?: saved_keep(file, path, saved_id(saved->name), agent)) ?: error;
    }
    return error;
}

static void forget(struct saved *saved)
{
    g_clear_pointer(&saved->name, g_free);
    close(saved->directory);
    close_fd(&saved->list);
}

char *saved_publish(const struct tree *tree, struct saved *saved, const char *agent)
{
    bool any = false;
    int error = saved->name ? publish_all(saved, agent, &any) : 0;
    struct id_text id = id_text(any ? saved_id(saved->name) : 0);
    char *place =
        error ? g_strdup_printf("%s/%s, and go into the history at the next mount", tree->state, saved->name)
        : any ? g_strdup_printf("the history. For a copy, run: axisfs restore --to /tmp/axisfs-%s %s",
                                id.text, id.text)
              : NULL;
    if (error)
        forget(saved);
    saved_clear(tree, saved);
    return place;
}

void saved_clear(const struct tree *tree, struct saved *saved)
{
    if (!saved->name)
        return;
    g_auto(GStrv) names = list_directory(saved->directory, ".");
    /* The list goes first: without it, a crash leaves nothing that looks worth recovering. */
    unlinkat(saved->directory, LIST, 0);
    for (char **name = names; *name; name++)
        unlinkat(saved->directory, *name, 0);
    unlinkat(tree->state_fd, saved->name, AT_REMOVEDIR);
    forget(saved);
}

/* A directory is locked only just after it is made, and gets its list then. */
static bool is_being_made(int directory)
{
    struct stat about;
    return faccessat(directory, LIST, F_OK, 0) < 0 && fstat(directory, &about) == 0 &&
           about.st_mtime + 60 > g_get_real_time() / G_USEC_PER_SEC;
}

GPtrArray *saved_recover(const struct tree *tree)
{
    g_auto(GStrv) names = list_directory(tree->state_fd, JOURNALS);
    GPtrArray *places = g_ptr_array_new_with_free_func(g_free);
    for (char **name = names; *name; name++) {
        struct saved saved = {.name = path_join(JOURNALS, *name), .list = -1};
        saved.directory = open_beneath(tree->state_fd, saved.name, O_RDONLY | O_DIRECTORY, 0);
        if (is_being_made(saved.directory) || flock(saved.directory, LOCK_EX | LOCK_NB) < 0) {
            forget(&saved);
            continue;
        }
        char *place = saved_publish(tree, &saved, "axisfs");
        if (place)
            g_ptr_array_add(places, place);
    }
    return places;
}
