/* Where repositories are. libgit2 cannot be asked: it resolves paths, which leads into our own mount. */
#include "fs/git/repository.h"
#include "fs/handover/facts.h"
#include "fs/tree/mounts.h"
#include "fs/util/path.h"

#include <limits.h>
#include <linux/openat2.h>

static const struct tree *tree;

/* Where to look for a git directory outside the tree: the top of the tree's disk, and "/". */
static struct start {
    char *path;
    int fd;
} starts[2];
static int common_directory = -1; /* of the tree, if that is a linked worktree */

static struct start start_at(const char *path)
{
    return (struct start){g_strdup(path), open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)};
}

void repositories_start(const struct tree *served)
{
    /* `watch` opens a tree that has no state yet again and again. */
    for (struct start *old = starts; old < starts + G_N_ELEMENTS(starts) && old->path; old++) {
        g_free(old->path);
        close_fd(&old->fd);
    }
    close_fd(&common_directory);
    tree = served;
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    const struct mounted *disk = mounts_find(mounts, tree->root);
    starts[0] = facts_are_known() ? (struct start){fact_text("disk"), fact_fd("disk")}
                                  : start_at(disk ? disk->point : "/");
    fact_note("disk", starts[0].path, starts[0].fd);
    starts[1] = start_at("/");
    /* A linked worktree's git directory is COMMON/worktrees/NAME. */
    if (faccessat(tree->git_fd, "commondir", F_OK, 0) == 0)
        common_directory = openat(tree->git_fd, "../..", O_PATH | O_CLOEXEC);
}

bool is_linked_worktree(void)
{
    return common_directory >= 0;
}

bool is_git_path(const char *path)
{
    for (const char *name = path; name; name = strchr(name, '/') ? strchr(name, '/') + 1 : NULL)
        if ((tree && tree->disk_folds ? g_ascii_strncasecmp : strncmp)(name, ".git", 4) == 0 &&
            (!name[4] || name[4] == '/'))
            return true;
    return false;
}

/* The absolute path that a work tree's .git leads to: its own, unless it is a gitfile or a symlink. */
static char *git_target(const char *root)
{
    g_autofree char *entry = path_join(root, ".git"), *base = path_join(tree->root, root);
    AUTO_FD fd = tree_open(tree, entry, O_PATH | O_NOFOLLOW);
    char link[PATH_MAX] = "";
    if (readlinkat(fd, "", link, sizeof link - 1) > 0)
        return g_canonicalize_filename(link, base);
    AUTO_FD file = tree_open(tree, entry, O_RDONLY | O_NONBLOCK);
    g_autoptr(GString) pointer = file < 0 ? NULL : read_all(file, PATH_MAX);
    if (!pointer || !g_str_has_prefix(pointer->str, "gitdir: "))
        return path_join(base, ".git");
    return g_canonicalize_filename(g_strchomp(pointer->str + strlen("gitdir: ")), base);
}

/* Crosses into no other filesystem, since that may be our own mount. */
static int open_target(const char *target)
{
    const char *inside = path_within(target, tree->root);
    if (inside)
        return tree_open(tree, inside, O_PATH | O_DIRECTORY);
    const struct start *start = &starts[!path_within(target, starts[0].path)];
    return open_beneath(start->fd, path_within(target, start->path), O_PATH | O_DIRECTORY, RESOLVE_NO_XDEV);
}

bool is_repository(const char *directory)
{
    g_autofree char *entry = path_join(directory, ".git");
    struct stat file;
    if (tree_stat(tree, entry, &file) < 0)
        return false;
    if (!*directory && tree->git_dir)
        return true;
    g_autofree char *target = git_target(directory);
    AUTO_FD git_fd = open_target(target);
    /* What is out of reach counts: as a repository of its own, a directory gets no fewer locks. */
    return git_fd >= 0 ? is_git_directory(git_fd) : git_fd != -ENOENT && git_fd != -ENOTDIR;
}

char *repository_around(const char *path)
{
    if (!*path)
        return NULL;
    g_autofree char *parent = path_parent(path);
    return is_repository(parent) ? g_steal_pointer(&parent) : repository_around(parent);
}

char *repository_git_path(const char *root)
{
    if (!*root && tree->git_dir)
        return g_strdup(path_within(tree->git_dir, tree->root));
    g_autofree char *target = git_target(root);
    return g_strdup(path_within(target, tree->root));
}

int repository_open(const char *root)
{
    if (!*root && tree->git_dir)
        return open_beneath(tree->git_fd, "", O_PATH, 0);
    g_autofree char *path = repository_git_path(root);
    return path ? tree_open(tree, path, O_PATH | O_DIRECTORY) : -EXDEV;
}

int repository_borrow(const char *root, int *opened)
{
    return !*root && tree->git_dir ? tree->git_fd : (*opened = repository_open(root));
}

int repository_open_common(const char *root)
{
    if (!*root && common_directory >= 0)
        return open_beneath(common_directory, "", O_PATH, 0);
    AUTO_FD own = repository_open(root);
    struct stat file;
    if (fstatat(own, "commondir", &file, AT_SYMLINK_NOFOLLOW) < 0)
        return take_fd(&own);
    g_autofree char *path = repository_git_path(root);
    g_autofree char *worktrees = path_parent(path ?: ""), *common = path_parent(worktrees);
    return tree_open(tree, common, O_PATH | O_DIRECTORY);
}
