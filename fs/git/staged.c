/*
 * What a new index or a new value of HEAD's branch would change. git writes either to a lock file, closes
 * that and then renames it. A failed close stops it cleanly; a failed rename comes too late.
 */
#include "fs/git/staged.h"
#include "fs/git/head.h"
#include "fs/git/layout.h"
#include "fs/git/program.h"
#include "fs/git/reftable.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"

#include <limits.h>

bool is_staging_file(const char *path)
{
    const char *name = path_name(path);
    return g_str_has_suffix(name, ".lock") && is_git_path(path) &&
           (same(name, "index.lock") || same(name, "HEAD.lock") || strstr(path, "/refs/heads/") ||
            g_str_has_suffix(path, "/refs/stash.lock") || g_str_has_suffix(path, "/" TABLE_LIST ".lock"));
}

/* Adds the paths whose entries are in only one of two `ls-files --stage` listings. */
static void add_differences(GPtrArray *changed, const GString *one, const GString *other)
{
    g_autoptr(GHashTable) entries = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_ITEM (entry, one)
        g_hash_table_add(entries, (char *)entry);
    FOR_EACH_ITEM (entry, other)
        if (!g_hash_table_contains(entries, entry) && strchr(entry, '\t'))
            g_ptr_array_add(changed, g_strdup(strchr(entry, '\t') + 1));
}

static int index_changes(const char *root, const char *new_index, const GPtrArray *paths, GPtrArray *changed)
{
    static const char *const listing[] = {"ls-files", "--stage", "-z", "--", NULL};
    g_autoptr(GString) before = git_run(root, NULL, listing, paths);
    g_autoptr(GString) after = git_run(root, new_index, listing, paths);
    if (!before || !after)
        return -EIO;
    add_differences(changed, before, after);
    add_differences(changed, after, before);
    return 0;
}

/* A branch that is renamed onto itself is unborn for a moment, but keeps its log. */
static bool has_log(const char *root, const char *ref)
{
    AUTO_FD git_fd = same(ref, "HEAD") ? repository_open(root) : repository_open_common(root);
    g_autofree char *path = path_join("logs", ref);
    AUTO_FD log = open_beneath(git_fd, path, O_PATH, 0);
    return log >= 0;
}

static char *read_text(int fd, size_t limit)
{
    AUTO_FD readable = open(fd_path(fd).text, O_RDONLY | O_CLOEXEC);
    return git_line(read_all(readable, limit));
}

/* `ref` is HEAD or its branch, named as in the git directory. */
static int commit_changes(const char *root, const char *ref, const char *commit, const GPtrArray *paths,
                          GPtrArray *changed)
{
    const char *const difference[] = {"diff-tree", "-r",   "-z", "--name-only", "--no-renames",
                                      "HEAD",      commit, "--", NULL};
    const char *const first_commit[] = {"ls-tree", "-r", "-z", "--name-only", commit, "--", NULL};
    GPtrArray *known = head_changes(root, commit);
    if (known) {
        g_ptr_array_extend_and_steal(changed, known);
        return 0;
    }
    g_autoptr(GString) output = git_run(root, NULL, difference, paths);
    g_autofree char *head = output ? NULL : git_line(GIT(root, "rev-parse", "--revs-only", "HEAD"));
    bool unborn = same(head, "");
    if (unborn && has_log(root, ref))
        return 0;
    if (unborn)
        output = git_run(root, NULL, first_commit, paths);
    if (!output)
        return -EIO;
    FOR_EACH_ITEM (path, output)
        g_ptr_array_add(changed, g_strdup(path));
    return 0;
}

static int branch_changes(const char *root, const char *ref, int fd, const GPtrArray *paths,
                          GPtrArray *changed)
{
    g_autofree char *commit = read_text(fd, 4096);
    /* Pointing HEAD at another branch changes files only by way of the index. */
    if (!commit || !*commit || commit[strspn(commit, "0123456789abcdef")])
        return 0;
    g_autofree char *branch = same(ref, "HEAD") ? NULL : git_line(GIT(root, "symbolic-ref", "-q", "HEAD"));
    return same(ref, "HEAD") || same(ref, branch) ? commit_changes(root, ref, commit, paths, changed) : 0;
}

/* What a transaction changes, if `fd` is the new list of tables of the git directory `directory`. */
static GHashTable *new_table(const struct tree *tree, const char *directory, int fd)
{
    g_autofree char *list = read_text(fd, LONGEST_TABLE_LIST);
    if (!list || !*list)
        return list ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;
    g_autofree char *newest =
        g_strconcat(directory, "/reftable/", strrchr(list, '\n') ? strrchr(list, '\n') + 1 : list, NULL);
    AUTO_FD table = tree_open(tree, newest, O_PATH);
    return reftable_changes(table);
}

GHashTable *staged_refs(const struct tree *tree, const char *path, int fd)
{
    size_t name = git_file_at(tree, path).name;
    g_autofree char *directory = g_strndup(path, name - 1);
    if (same(path + name, TABLE_LIST ".lock"))
        return new_table(tree, directory, fd);
    char *value = read_text(fd, 4096);
    GHashTable *refs = value ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) : NULL;
    if (refs)
        g_hash_table_insert(refs, g_strndup(path + name, strlen(path + name) - strlen(".lock")), value);
    return refs;
}

GPtrArray *changes_to(const char *root, const char *ref, const char *commit)
{
    g_autoptr(GPtrArray) changed = g_ptr_array_new_with_free_func(g_free);
    return commit_changes(root, ref, commit, NULL, changed) ? NULL : g_steal_pointer(&changed);
}

static int table_changes(const struct tree *tree, const char *directory, const char *root, int fd,
                         const GPtrArray *paths, GPtrArray *changed)
{
    g_autoptr(GHashTable) refs = new_table(tree, directory, fd);
    if (!refs || g_hash_table_size(refs) == 0)
        return refs ? 0 : -EIO;
    /* The HEAD among the branches that a linked worktree shares is not its own. */
    g_autofree char *own = repository_git_path(root);
    if (!same(own, directory))
        g_hash_table_remove(refs, "HEAD");
    g_autofree char *branch =
        g_hash_table_contains(refs, "HEAD") ? NULL : git_line(GIT(root, "symbolic-ref", "-q", "HEAD"));
    const char *commit = g_hash_table_lookup(refs, branch ?: "HEAD");
    return commit && *commit && !g_str_has_prefix(commit, SYMBOLIC)
               ? commit_changes(root, branch ?: "HEAD", commit, paths, changed)
               : 0;
}

/* The work tree that a git directory says it has, if that lies in the tree. */
static char *work_tree_of(const struct tree *tree, const char *directory)
{
    g_autofree char *own = repository_git_path("");
    if (same(own, directory) || same(path_name(directory), ".git"))
        return same(own, directory) ? g_strdup("") : path_parent(directory);
    /* A linked worktree's names its .git file, and a submodule's has a setting. */
    g_autofree char *pointer = path_join(directory, "gitdir"), *config = path_join(directory, "config");
    AUTO_FD file = tree_open(tree, pointer, O_PATH);
    g_autofree char *entry = file < 0 ? NULL : read_text(file, PATH_MAX);
    g_autofree char *named =
        entry ? path_parent(entry) : git_line(GIT("", "config", "--file", config, "core.worktree"));
    g_autofree char *base = path_join(tree->root, directory);
    g_autofree char *root = named ? g_canonicalize_filename(named, base) : NULL;
    return root ? g_strdup(path_within(root, tree->root)) : NULL;
}

char *work_tree_at(const struct tree *tree, const char *directory)
{
    g_autofree char *root = work_tree_of(tree, directory);
    g_autofree char *found = root && is_repository(root) ? repository_git_path(root) : NULL;
    return same(found, directory) ? g_steal_pointer(&root) : NULL;
}

static void add_work_tree(GPtrArray *roots, const struct tree *tree, const char *directory)
{
    char *root = work_tree_at(tree, directory);
    if (root)
        g_ptr_array_add(roots, root);
}

GPtrArray *staging_repositories(const struct tree *tree, const char *path)
{
    GPtrArray *roots = g_ptr_array_new_with_free_func(g_free);
    size_t name = git_file_at(tree, path).name;
    bool has_branches = g_str_has_prefix(path + name, "refs/heads/") || same(path + name, TABLE_LIST ".lock");
    if (!name || (strchr(path + name, '/') && !has_branches))
        return roots;
    g_autofree char *directory = g_strndup(path, name - 1);
    add_work_tree(roots, tree, directory);
    /* The branch may be checked out in any linked worktree. */
    g_autofree char *worktrees = path_join(directory, "worktrees");
    AUTO_FD fd = has_branches ? tree_open(tree, worktrees, O_PATH | O_DIRECTORY) : -1;
    g_auto(GStrv) names = fd < 0 ? NULL : list_directory(fd, ".");
    for (char **each = names; each && *each; each++) {
        g_autofree char *linked = path_join(worktrees, *each);
        add_work_tree(roots, tree, linked);
    }
    return roots;
}

GPtrArray *staged_changes(const struct tree *tree, const char *root, const char *path, int fd,
                          const GPtrArray *paths)
{
    size_t name = git_file_at(tree, path).name;
    g_autofree char *directory = g_strndup(path, name - 1);
    g_autofree char *file = g_strndup(path + name, strlen(path + name) - strlen(".lock"));
    g_autoptr(GPtrArray) changed = g_ptr_array_new_with_free_func(g_free);
    int error = same(file, "index")      ? index_changes(root, path, paths, changed)
                : same(file, TABLE_LIST) ? table_changes(tree, directory, root, fd, paths, changed)
                                         : branch_changes(root, file, fd, paths, changed);
    return error ? NULL : g_steal_pointer(&changed);
}
