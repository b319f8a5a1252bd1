/* Which locked files are as in HEAD. git itself is asked: only it gets filters, symlinks and modes right. */
#include "fs/git/status.h"
#include "fs/git/differing.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"

/* git tries each path given against each file, so past this it is quicker to ask about everything. */
enum { MOST_PATHS = 32 };

static char *comparable(const char *path, bool fold)
{
    return fold ? lockdb_fold(path) : g_strdup(path);
}

/* The paths of a listing whose items start with `skip` bytes of status, the first being `tag` unless it is 0.
 */
static GHashTable *path_set(GString *output, size_t skip, char tag, bool fold)
{
    if (!output)
        return NULL;
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH_ITEM (item, output)
        if (strlen(item) > skip && (!tag || *item == tag))
            g_hash_table_add(paths, comparable(item + skip, fold));
    g_string_free(output, true);
    return paths;
}

static bool is_absent(const struct tree *tree, const char *path)
{
    struct stat file;
    int error = tree_stat(tree, path, &file);
    return error == -ENOENT || error == -ENOTDIR || error == -ELOOP || (!error && S_ISDIR(file.st_mode));
}

/* git goes on upwards from a .git that it does not accept, and core.worktree may send it elsewhere. */
static bool answers_for(const char *root)
{
    g_autofree char *answer = git_line(GIT(root, "rev-parse", "--is-inside-work-tree", "--show-prefix"));
    return same(answer, "true\n");
}

static GString *ask_about(const char *root, const char *const *question, const GPtrArray *locks, bool fold)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (unsigned i = 0; !fold && locks->len <= MOST_PATHS && i < locks->len; i++)
        g_ptr_array_add(paths, (char *)path_within(((struct lock *)locks->pdata[i])->path, root));
    return git_run(root, NULL, question, paths);
}

static bool lists(GHashTable *paths, const char *root, const struct lock *lock, bool fold)
{
    g_autofree char *path = comparable(path_within(lock->path, root), fold);
    return g_hash_table_contains(paths, path);
}

GHashTable *uncommitted_paths(const struct tree *tree, const char *root, const GPtrArray *paths, bool fold)
{
    static const char *const status[] = {
        "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty",
        "--",     NULL};
    g_autoptr(Question) question = question_new(tree, root);
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) asked = g_ptr_array_new();
    for (unsigned i = 0; i < paths->len; i++)
        if (question_is_answered(question, paths->pdata[i]))
            g_hash_table_add(listed, comparable(paths->pdata[i], fold));
        else
            g_ptr_array_add(asked, (char *)path_within(paths->pdata[i], root));
    if (asked->len == 0)
        return g_steal_pointer(&listed);
    g_autoptr(GString) output = git_run(root, NULL, status, fold || asked->len > MOST_PATHS ? NULL : asked);
    if (!output || !answers_for(root))
        return NULL;
    question_answer(question, output);
    FOR_EACH_ITEM (item, output) {
        g_autofree char *path = path_join(root, item + MIN(strlen(item), 3));
        g_hash_table_add(listed, comparable(path, fold));
    }
    return g_steal_pointer(&listed);
}

/* A repository made inside another cannot speak for the files that the outer one tracks, so all are asked. */
static void keep_unchanged(const char *root, GPtrArray *locks, bool fold, const Question *question)
{
    static const char *const status[] = {
        "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty",
        "--",     NULL};
    GString *output = ask_about(root, status, locks, fold);
    if (output && question)
        question_answer(question, output);
    g_autoptr(GHashTable) changed = path_set(output, 3, 0, fold);
    for (unsigned i = locks->len; i-- > 0;)
        if (!changed || lists(changed, root, locks->pdata[i], fold))
            g_ptr_array_remove_index_fast(locks, i);
    g_autofree char *outer = locks->len ? repository_around(root) : NULL;
    if (outer)
        keep_unchanged(outer, locks, fold, NULL);
}

void keep_committed(const struct tree *tree, const char *root, GPtrArray *locks, bool fold)
{
    static const char *const listing[] = {"ls-files", "-v", "-z", "--", NULL};
    g_autoptr(Question) question = root && !fold ? question_new(tree, root) : NULL;
    for (unsigned i = locks->len; question && i-- > 0;) {
        const char *path = ((const struct lock *)locks->pdata[i])->path;
        if (question_is_new(question, path) || question_is_answered(question, path))
            g_ptr_array_remove_index_fast(locks, i);
    }
    if (root && locks->len)
        keep_unchanged(root, locks, fold, question);
    /* Silence from status proves nothing for a file that git was told not to look at. */
    g_autoptr(GHashTable) compared =
        root && locks->len ? path_set(ask_about(root, listing, locks, fold), 2, 'H', fold) : NULL;
    for (unsigned i = locks->len; i-- > 0;) {
        const struct lock *lock = locks->pdata[i];
        /* Without git, only a scratch file is known to have left no work behind. */
        bool committed = root ? compared && (lists(compared, root, lock, fold) || is_absent(tree, lock->path))
                              : (lock->flags & LOCK_BORN) && is_absent(tree, lock->path);
        if (!committed)
            g_ptr_array_remove_index_fast(locks, i);
    }
    if (root && locks->len && !answers_for(root))
        g_ptr_array_set_size(locks, 0);
}
