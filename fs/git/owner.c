/*
 * Whom a root daemon that serves other users runs git as. A repository's configuration names programs, so git
 * must not be root where anyone else could have written that.
 */
#include "fs/git/owner.h"

#include "fs/util/path.h"

#include <pwd.h>

enum { NOBODY = 65534 };

static struct git_user user_of(const struct stat *file, bool stands_in)
{
    struct passwd entry, *known = NULL;
    char buffer[4096];
    getpwuid_r(file->st_uid, &entry, buffer, sizeof buffer, &known);
    /* chown leaves root's group on a file unless it is told otherwise. */
    gid_t group = file->st_gid ?: known ? known->pw_gid : NOBODY;
    return (struct git_user){.uid = file->st_uid,
                             .gid = group,
                             .stands_in = stands_in,
                             .home = g_strdup(known ? known->pw_dir : NULL)};
}

static struct stat look_at(int dirfd, const char *path)
{
    struct stat file = {0};
    AUTO_FD fd = *path ? open_beneath(dirfd, path, O_PATH | O_NOFOLLOW, 0) : fcntl(dirfd, F_DUPFD_CLOEXEC, 0);
    if (fd >= 0)
        fstat(fd, &file);
    return file;
}

struct git_user git_user_for(const struct tree *tree, const char *directory)
{
    g_autofree char *git = path_join(directory, ".git");
    g_autofree char *config = path_join(git, "config");
    enum { WORK_TREES = 2 };
    /* The tree's own git directory counts for a nested repository too: it holds those of submodules. */
    const struct stat files[] = {look_at(tree->root_fd, directory), look_at(tree->root_fd, ""),
                                 look_at(tree->root_fd, git),       look_at(tree->root_fd, config),
                                 look_at(tree->git_fd, ""),         look_at(tree->git_fd, "config")};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (files[i].st_uid != 0)
            return user_of(&files[i], i >= WORK_TREES);
    /* Root's, but shared. The group's bit also stands for any ACL. */
    for (size_t i = WORK_TREES; i < G_N_ELEMENTS(files); i++)
        if (!S_ISLNK(files[i].st_mode) && files[i].st_mode & (S_IWGRP | S_IWOTH))
            return (struct git_user){.uid = NOBODY, .gid = files[i].st_gid ?: NOBODY, .stands_in = true};
    return (struct git_user){0};
}
