#include "fs/tree/tree.h"

#include "fs/tree/mounts.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <git2.h>
#include <linux/openat2.h>

#define PLAIN_STATE ".axis/state"
#define GIT_STATE "axis"

static bool has(const char *directory, const char *name)
{
    g_autofree char *path = path_join(directory, name);
    return access(path, F_OK) == 0;
}

static char *git_dir_of(const char *directory)
{
    g_autofree char *entry = path_join(directory, ".git");
    char *resolved = NULL;
    AUTO_FD fd = has(entry, "HEAD") ? open(entry, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    /* A repository that was damaged keeps its state, which mounts may be using. */
    if (fd >= 0 && (is_git_directory(fd) || has(entry, GIT_STATE))) {
        path_resolve(entry, &resolved);
    } else if (g_file_test(entry, G_FILE_TEST_IS_REGULAR)) {
        /* A linked worktree or a submodule. Unlike git, this does not mind who owns it. */
        git_buf found = {0};
        g_autofree char *ceiling = path_parent(directory);
        git_libgit2_init();
        if (git_repository_discover(&found, directory, false, ceiling) == 0)
            path_resolve(found.ptr, &resolved);
        git_buf_dispose(&found);
        git_libgit2_shutdown();
    }
    return resolved;
}

char *tree_root_of(const char *directory)
{
    g_autofree char *candidate = g_strdup(directory);
    for (;;) {
        g_autofree char *git_dir = git_dir_of(candidate);
        if (git_dir || has(candidate, PLAIN_STATE))
            return g_steal_pointer(&candidate);
        if (same(candidate, "/"))
            return g_strdup(directory);
        g_autofree char *child = candidate;
        candidate = path_parent(child);
    }
}

/* A bind mount of a subdirectory hides the tree that it is part of. */
static char *widest_path(const GPtrArray *mounts, const char *repo)
{
    g_autofree char *spelled = true_spelling(repo);
    g_autofree char *root = tree_root_of(spelled);
    g_autofree char *git_dir = git_dir_of(root);
    if (git_dir && !mounts_find_axisfs(mounts, spelled))
        return g_steal_pointer(&spelled);
    return mounts_widest_path(mounts, spelled);
}

static int open_directory(const char *path, int *fd, char **why)
{
    *fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return *fd < 0 ? explain(why, -errno, "cannot open %s: %s", path, g_strerror(errno)) : 0;
}

static int find_state(struct tree *tree, tree_uncover *uncover, char **why)
{
    tree->git_dir = git_dir_of(tree->root);
    if (tree->git_dir) {
        /* A linked worktree's git directory lies in its main one, which may be mounted in place. */
        g_autofree char *beneath = uncover(tree->git_dir);
        if (!beneath)
            return explain(why, -EBUSY,
                           "the git directory %s lies inside another axisfs mount. Unmount that first",
                           tree->git_dir);
        if (open_directory(beneath, &tree->git_fd, why))
            return -EIO;
    }
    bool in_git =
        tree->git_dir && (faccessat(tree->git_fd, GIT_STATE, F_OK, 0) == 0 || !has(tree->root, PLAIN_STATE));
    tree->state = in_git ? path_join(tree->git_dir, GIT_STATE) : path_join(tree->root, PLAIN_STATE);
    tree->state_path = g_strdup(path_within(tree->state, tree->root));
    return 0;
}

int tree_find(struct tree *tree, const char *repo, tree_uncover *uncover, char **why)
{
    *tree = (struct tree){.root_fd = -1, .repo_fd = -1, .git_fd = -1, .state_fd = -1};
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    tree->repo = widest_path(mounts, repo);
    const struct mounted *covering = mounts_find_axisfs(mounts, tree->repo);
    if (covering)
        return explain(why, -EBUSY,
                       "%s is inside the axisfs mount at %s. Work in that mount, or unmount it first", repo,
                       covering->point);
    tree->root = tree_root_of(tree->repo);
    tree->prefix = text_intern(path_within(tree->repo, tree->root));
    if (open_directory(tree->root, &tree->root_fd, why) || open_directory(tree->repo, &tree->repo_fd, why))
        return -EIO;
    return find_state(tree, uncover, why);
}

void tree_clear(struct tree *tree)
{
    char *texts[] = {tree->root, tree->repo, tree->git_dir, tree->state, tree->state_path};
    int descriptors[] = {tree->root_fd, tree->repo_fd, tree->git_fd, tree->state_fd};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++)
        close_fd(&descriptors[i]);
}

static int anchor_of(const struct tree *tree)
{
    return tree->state_path ? tree->root_fd : tree->git_fd;
}

static const char *route_of(const struct tree *tree)
{
    return tree->state_path ?: GIT_STATE;
}

bool tree_has_state(const struct tree *tree)
{
    return faccessat(anchor_of(tree), route_of(tree), F_OK, 0) == 0;
}

static int make_state(const struct tree *tree)
{
    bool plain = same(route_of(tree), PLAIN_STATE);
    if (plain)
        make_owned_directory(tree->root_fd, ".axis", 0777);
    g_autofree char *above = path_parent(route_of(tree));
    AUTO_FD parent = open_beneath(anchor_of(tree), above, O_PATH | O_DIRECTORY, 0);
    int cause = parent < 0 ? -EACCES : make_owned_directory(parent, path_name(route_of(tree)), 0700);
    int state = open_beneath(anchor_of(tree), route_of(tree), O_RDONLY | O_DIRECTORY, 0);
    if (state >= 0 && plain) {
        /* In case the directory becomes a repository later. */
        AUTO_FD ignore = openat(state, ".gitignore", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        (void)!write(ignore, "*\n", 2);
    }
    return state == -ENOENT && cause ? cause : state;
}

/* The probe makes a file, which is best done where no watcher or git command meets it. */
static bool probe_folding(const struct tree *tree)
{
    struct stat repo;
    bool alike =
        tree->state_path && fstat(tree->repo_fd, &repo) == 0 && repo.st_dev == tree->state_file.st_dev;
    return directory_folds(alike ? tree->state_fd : tree->repo_fd) ||
           (faccessat(tree->root_fd, ".GIT", F_OK, 0) == 0 && tree->git_dir);
}

int tree_open_store(const struct tree *tree, struct lockdb_options options, struct lockdb **db, char **why)
{
    options.shown = tree->state;
    options.anchor = anchor_of(tree);
    options.route = route_of(tree);
    options.fold |= tree->disk_folds;
    int error = lockdb_open(&options, db);
    if (error == -EPROTONOSUPPORT) {
        g_autofree char *other = overlap_describe(tree);
        return explain(why, error, "%s: %s. Work in that mount, or unmount it first", lockdb_why(), other);
    }
    return error ? explain(why, error, "%s", lockdb_why()) : 0;
}

int tree_open_state(struct tree *tree, struct lockdb_options options, struct lockdb **db, char **why)
{
    options.directory = make_state(tree);
    if (options.directory < 0)
        return explain(why, options.directory, "cannot keep locks in %s: %s. Its directory must be writable",
                       tree->state, g_strerror(-options.directory));
    tree->state_fd = open_beneath(options.directory, "", O_PATH, 0);
    fstat(tree->state_fd, &tree->state_file);
    tree->disk_folds = probe_folding(tree);
    return tree_open_store(tree, options, db, why);
}

int tree_open(const struct tree *tree, const char *path, int flags)
{
    const char *mounted = path_within(path, tree->prefix);
    if (mounted)
        return open_beneath(tree->repo_fd, mounted, flags, 0);
    /* Another part of the tree may be mounted in place. */
    return open_beneath(tree->root_fd, path, flags, RESOLVE_NO_XDEV);
}

int tree_stat(const struct tree *tree, const char *path, struct stat *file)
{
    AUTO_FD fd = tree_open(tree, path, O_PATH | O_NOFOLLOW);
    return fd < 0 ? fd : checked(fstat(fd, file));
}

char *tree_locate(const struct tree *tree, int fd, bool *removed)
{
    static const char suffix[] = " (deleted)";
    g_autofree char *root = fd_location(tree->root_fd);
    g_autofree char *location = fd_location(fd);
    const char *inside = root && location ? path_within(location, root) : NULL;
    *removed = false;
    if (!inside)
        return NULL;
    char *path = g_strdup(inside);
    struct stat opened, named;
    if (g_str_has_suffix(path, suffix) &&
        (fstat(fd, &opened) < 0 || tree_stat(tree, path, &named) < 0 || opened.st_ino != named.st_ino)) {
        path[strlen(path) - strlen(suffix)] = '\0';
        *removed = true;
    }
    return path;
}

bool tree_follow(struct tree *tree)
{
    if (!*tree->prefix)
        return true;
    bool removed;
    g_autofree char *prefix = tree_locate(tree, tree->repo_fd, &removed);
    if (prefix && !same(prefix, tree->prefix))
        tree->prefix = text_intern(prefix);
    return prefix != NULL;
}

bool tree_hides(const struct tree *tree, const char *path, const struct stat *file)
{
    if (tree->disk_folds && tree->state_path && g_ascii_strcasecmp(path, tree->state_path) == 0)
        return true;
    return file->st_ino == tree->state_file.st_ino && file->st_dev == tree->state_file.st_dev;
}

bool tree_holds_state(const struct tree *tree, const char *path)
{
    if (!tree->state_path || !tree->disk_folds)
        return tree->state_path && path_within(tree->state_path, path);
    g_autofree char *state = lockdb_fold(tree->state_path);
    g_autofree char *folded = lockdb_fold(path);
    return path_within(state, folded);
}
