#include "fs/mount/daemon/placing.h"

#include "fs/util/path.h"
#include "fs/util/text.h"

int check_place(const struct daemon_options *options, const struct tree *tree, char **why)
{
    struct stat axis, point, repo;
    if (fstatat(tree->repo_fd, ".axis", &axis, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(axis.st_mode))
        return explain(why, -ENOTDIR, "%s/.axis is not a directory, and the mount needs that name. Rename it",
                       tree->repo);
    if (tree->git_dir && path_within(tree->repo, tree->git_dir))
        return explain(why, -EINVAL, "%s is inside a git directory. Mount the work tree", tree->repo);
    /* By inode, because REPO may have other names. */
    g_autofree char *above = g_strdup(options->mountpoint);
    while (fstat(tree->repo_fd, &repo) == 0 && !same(above, "/")) {
        g_autofree char *child = above;
        above = path_parent(child);
        if (stat(above, &point) == 0 && point.st_dev == repo.st_dev && point.st_ino == repo.st_ino)
            return explain(why, -EINVAL,
                           "the mountpoint %s is inside the repository. Choose one outside it, or "
                           "give none to mount in place",
                           options->mountpoint);
    }
    if (!same(options->mountpoint, options->repo) && !same(options->mountpoint, tree->repo) &&
        path_within(tree->repo, options->mountpoint))
        return explain(why, -EINVAL,
                       "the repository is inside the mountpoint %s, which would hide it. Choose another",
                       options->mountpoint);
    return overlap_check(tree, options->mountpoint, why);
}
