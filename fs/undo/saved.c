#include "fs/undo/saved.h"

#include "fs/git/program.h"
#include "fs/util/path.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>

#define JOURNALS "undo"
#define LIST "paths"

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
    *saved = (struct saved){g_steal_pointer(&name), take_fd(&directory), list, 0};
    return 0;
}

/* Leaves no partial copy under `name`: a crash must not pass one off as the file. */
static int copy_file(int fd, int dirfd, const char *name)
{
    g_autofree char *partial = g_strdup_printf(".axis-copy-%d", gettid());
    struct stat file;
    if (fstat(fd, &file) < 0)
        return -errno;
    unlinkat(dirfd, partial, 0);
    int error;
    if (S_ISLNK(file.st_mode)) {
        char target[4096] = "";
        error = readlinkat(fd, "", target, sizeof target - 1) < 0
                    ? -errno
                    : checked(symlinkat(target, dirfd, partial));
    } else {
        AUTO_FD from = S_ISREG(file.st_mode) ? checked(open(fd_path(fd).text, O_RDONLY | O_CLOEXEC)) : -EPERM;
        AUTO_FD to =
            from < 0 ? from : checked(openat(dirfd, partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
        error = to;
        while (to >= 0 && (error = checked(sendfile(to, from, NULL, 1 << 30))) > 0) {
        }
        (void)!fchown(to, file.st_uid, file.st_gid);
        fchmod(to, file.st_mode);
        futimens(to, (struct timespec[]){file.st_atim, file.st_mtim});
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
    return copy_file(fd, directory, name_of(number).text);
}

int saved_set_apart(const struct saved *saved, int number, nlink_t links)
{
    AUTO_FD file = open_beneath(saved->directory, name_of(number).text, O_PATH | O_NOFOLLOW, 0);
    struct stat about;
    bool lives_on = fstat(file, &about) == 0 && about.st_nlink > links;
    return lives_on ? saved_copy(saved->directory, number, file) : 0;
}

int saved_restore(const struct saved *saved, int number, int dirfd, const char *name)
{
    int error = checked(renameat(saved->directory, name_of(number).text, dirfd, name));
    AUTO_FD file =
        error == -EXDEV ? open_beneath(saved->directory, name_of(number).text, O_PATH | O_NOFOLLOW, 0) : -1;
    if (error == -EXDEV)
        error = copy_file(file, dirfd, name);
    /* Renaming a file onto another link to itself leaves both. */
    if (!error)
        saved_drop(saved, number);
    return error;
}

void saved_drop(const struct saved *saved, int number)
{
    if (number)
        unlinkat(saved->directory, name_of(number).text, 0);
}

/* Publishes one file beneath `dirfd`. A name that an earlier one has taken gets the file's number appended.
 */
static int publish(const struct saved *saved, int number, int dirfd, const char *path)
{
    const char *slash = strchrnul(path, '/');
    g_autofree char *name = g_strndup(path, (size_t)(slash - path));
    g_autofree char *numbered = g_strdup_printf("%.200s.%d", name, number);
    struct stat there;
    bool taken =
        fstatat(dirfd, name, &there, AT_SYMLINK_NOFOLLOW) == 0 && !(*slash && S_ISDIR(there.st_mode));
    if (!*slash)
        return saved_set_apart(saved, number, 1)
                   ?: saved_restore(saved, number, dirfd, taken ? numbered : name);
    AUTO_FD directory = make_directories(dirfd, taken ? numbered : name);
    return directory < 0 ? directory : publish(saved, number, directory, slash + 1);
}

static int publish_all(const struct tree *tree, const struct saved *saved, char **place)
{
    AUTO_FD list = open_beneath(saved->directory, LIST, O_RDONLY, 0);
    g_autoptr(GString) paths = read_all(list, SIZE_MAX);
    if (!paths)
        return list == -ENOENT ? 0 : -EIO;
    g_autofree char *wanted = path_join(tree->git_dir ? "axis-saved" : ".axis/saved", path_name(saved->name));
    int number = 0, error = 0;
    FOR_EACH_ITEM (path, paths) {
        if (faccessat(saved->directory, name_of(++number).text, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        AUTO_FD directory = make_directories(tree->git_dir ? tree->git_fd : tree->root_fd, wanted);
        error = (path_is_plain(path) ? publish(saved, number, directory, path) : -EINVAL) ?: error;
        if (!*place)
            *place = path_join(tree->git_dir ?: tree->root, wanted);
    }
    return error;
}

static void forget(struct saved *saved)
{
    close(saved->directory);
    close_fd(&saved->list);
    g_clear_pointer(&saved->name, g_free);
}

char *saved_publish(const struct tree *tree, struct saved *saved)
{
    char *place = NULL;
    /* What cannot be published now stays for the next mount to try. */
    if (saved->name && publish_all(tree, saved, &place) < 0)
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

char *saved_recover(const struct tree *tree)
{
    g_auto(GStrv) names = list_directory(tree->state_fd, JOURNALS);
    g_autoptr(GString) places = g_string_new(NULL);
    for (char **name = names; *name; name++) {
        struct saved saved = {.name = path_join(JOURNALS, *name), .list = -1};
        saved.directory = open_beneath(tree->state_fd, saved.name, O_RDONLY | O_DIRECTORY, 0);
        if (is_being_made(saved.directory) || flock(saved.directory, LOCK_EX | LOCK_NB) < 0) {
            forget(&saved);
            continue;
        }
        g_autofree char *place = saved_publish(tree, &saved);
        if (place)
            g_string_append_printf(places, "%s%s", places->len ? ", " : "", place);
    }
    return places->len ? g_strdup(places->str) : NULL;
}
