/* Which locked files are as in HEAD. git itself is asked: only it gets filters, symlinks and modes right. */
#include "fs/git/git.h"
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

void keep_committed(const struct tree *tree, const char *root, GPtrArray *locks, bool fold)
{
    g_autoptr(GHashTable) changed = NULL;
    g_autoptr(GHashTable) compared = NULL;
    if (root) {
        g_autoptr(GPtrArray) paths = g_ptr_array_new();
        for (unsigned i = 0; !fold && locks->len <= MOST_PATHS && i < locks->len; i++)
            g_ptr_array_add(paths, (char *)path_within(((struct lock *)locks->pdata[i])->path, root));
        static const char *const status[] = {"status",
                                             "--porcelain",
                                             "-z",
                                             "--no-renames",
                                             "--untracked-files=no",
                                             "--ignore-submodules=dirty",
                                             "--",
                                             NULL};
        static const char *const listing[] = {"ls-files", "-v", "-z", "--", NULL};
        changed = path_set(git_run(root, NULL, status, paths), 3, 0, fold);
        /* Silence from status proves nothing for a file that git was told not to look at. */
        compared = path_set(git_run(root, NULL, listing, paths), 2, 'H', fold);
    }
    for (unsigned i = locks->len; i-- > 0;) {
        const struct lock *lock = locks->pdata[i];
        bool committed;
        if (root) {
            g_autofree char *path = comparable(path_within(lock->path, root), fold);
            committed = changed && compared && !g_hash_table_contains(changed, path) &&
                        (g_hash_table_contains(compared, path) || is_absent(tree, lock->path));
        } else {
            /* Without git, only a scratch file is known to have left no work behind. */
            committed = (lock->flags & LOCK_BORN) && is_absent(tree, lock->path);
        }
        if (!committed)
            g_ptr_array_remove_index_fast(locks, i);
    }
}
