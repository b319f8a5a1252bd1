/* Where repositories are. libgit2 cannot be asked: it resolves paths, which leads into our own mount. */
#include "fs/git/git.h"
#include "fs/util/path.h"

#include <limits.h>

static const struct tree *tree;

void repositories_start(const struct tree *served)
{
    tree = served;
}

bool is_git_path(const char *path)
{
    for (const char *name = path; name; name = strchr(name, '/') ? strchr(name, '/') + 1 : NULL)
        if ((tree->disk_folds ? g_ascii_strncasecmp : strncmp)(name, ".git", 4) == 0 &&
            (!name[4] || name[4] == '/'))
            return true;
    return false;
}

bool is_repository(const char *directory)
{
    g_autofree char *entry = path_join(directory, ".git");
    struct stat file;
    return tree_stat(tree, entry, &file) == 0;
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
    g_autofree char *entry = path_join(root, ".git");
    AUTO_FD fd = tree_open(tree, entry, O_RDONLY | O_NONBLOCK);
    g_autoptr(GString) pointer = fd < 0 ? NULL : read_all(fd, PATH_MAX);
    if (!pointer || !g_str_has_prefix(pointer->str, "gitdir: "))
        return g_steal_pointer(&entry);
    g_autofree char *base = path_join(tree->root, root);
    g_autofree char *target = g_canonicalize_filename(g_strchomp(pointer->str + strlen("gitdir: ")), base);
    return g_strdup(path_within(target, tree->root));
}

int repository_open(const char *root)
{
    if (!*root && tree->git_dir)
        return open_beneath(tree->git_fd, "", O_PATH, 0);
    g_autofree char *path = repository_git_path(root);
    return path ? tree_open(tree, path, O_PATH | O_DIRECTORY) : -EXDEV;
}
