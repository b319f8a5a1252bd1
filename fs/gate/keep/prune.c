/* Ending the ownership of files that git no longer lists. */
#include "fs/gate/keep/keeper.h"
#include "fs/gate/section.h"
#include "fs/git/exempt.h"
#include "fs/git/head.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/git/status.h"
#include "fs/git/tracked.h"
#include "fs/util/path.h"

enum { AT_ONCE = 20000, FEW = 256, PATIENCE = 2000 /* ms */ };

/* Work tree -> the paths of `all` in it. */
static GHashTable *by_repository(const GPtrArray *all, GPtrArray *roots)
{
    GHashTable *groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autofree char *last = NULL;
    for (unsigned i = 0; i < all->len; i++) {
        const struct work *work = all->pdata[i];
        char *parent = path_parent(work->path);
        char *root = same(parent, last) ? g_strdup(roots->pdata[i - 1]) : repository_around(work->path) ?: g_strdup("");
        g_free(last);
        last = parent;
        g_ptr_array_add(roots, root);
        if (!g_hash_table_contains(groups, root))
            g_hash_table_insert(groups, root, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(groups, root), work->path);
    }
    return groups;
}

static void add_passed(const char *root, GHashTable *paths)
{
    if (guard.view)
        guard.view->add_passed(root, paths);
}

static void prune(const GPtrArray *all)
{
    bool fold = guard.tree->disk_folds;
    g_autoptr(GPtrArray) roots = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) groups = by_repository(all, roots);
    g_autoptr(GHashTable) listings =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref);
    g_autoptr(GHashTable) passed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    GHashTableIter position;
    g_hash_table_iter_init(&position, groups);
    for (void *root, *paths; g_hash_table_iter_next(&position, &root, &paths);) {
        /* A rebase may begin or end while git looks. */
        add_passed(root, passed);
        GHashTable *listed = uncommitted_paths(guard.tree, root, paths, fold);
        add_passed(root, passed);
        if (listed)
            g_hash_table_insert(listings, root, listed);
    }
    /* A file that has changed since git looked gets a new serial as the log is taken in. */
    if (keeper_enter(PATIENCE))
        return;
    for (unsigned i = 0; i < all->len; i++) {
        const struct work *work = all->pdata[i];
        GHashTable *listed = g_hash_table_lookup(listings, roots->pdata[i]);
        g_autofree char *folded = fold ? lockdb_fold(work->path) : NULL;
        if (listed && !g_hash_table_contains(listed, folded ?: work->path) &&
            !g_hash_table_contains(passed, work->path))
            history_disown(work);
    }
    history_unlock();
}

/* An undo may yet bring back the work that a running git command has removed or committed. */
static void drop_unsettled(GPtrArray *all)
{
    for (unsigned i = all->len; i-- > 0;) {
        const struct work *work = all->pdata[i];
        if (work->unreviewed ||
            (guard.journal && guard.journal->delays_end(work->path, guard.journal->count())))
            g_ptr_array_remove_index(all, i);
    }
}

void prune_owners(const _Atomic bool *stopping)
{
    g_autofree char *after = g_strdup("");
    while (after && !*stopping && history_lock(PATIENCE) == 0) {
        g_autoptr(GPtrArray) all = history_work(after, AT_ONCE);
        history_unlock();
        g_free(after);
        after = all->len == AT_ONCE ? g_strdup(((struct work *)all->pdata[AT_ONCE - 1])->path) : NULL;
        drop_unsettled(all);
        if (all->len)
            prune(all);
    }
}

bool is_committed(const char *path)
{
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
    struct stat file;
    struct head_entry head;
    bool vouched = false, may_be = false;
    if (fstat(fd, &file) < 0)
        return false;
    struct section section = SECTION;
    while (section_next(&section)) {
        g_autofree char *root = g_strdup(exempt_repository(path));
        bool alike = root && head_find(root, path, &head) && head_has_mode(&head, &file);
        vouched = alike && tracked_vouches(root, &file, head.id, false);
        may_be = alike && !vouched && head_size(root, &head) == file.st_size;
    }
    return vouched || (may_be && is_blob(fd, &file, head.id));
}

void prune_beneath(const char *directory)
{
    g_autofree char *after = g_strdup(directory);
    while (after && guard.tree->git_dir && history_exists() && keeper_enter(PATIENCE) == 0) {
        g_autoptr(GPtrArray) all = history_work(after, FEW);
        history_unlock();
        g_clear_pointer(&after, g_free);
        g_autoptr(GPtrArray) ended = g_ptr_array_new();
        for (unsigned i = 0; i < all->len; i++) {
            struct work *work = all->pdata[i];
            if (!path_within(work->path, directory))
                break;
            if (is_committed(work->path))
                g_ptr_array_add(ended, work);
            after = i + 1 == FEW ? g_strdup(work->path) : NULL;
        }
        if (!ended->len || keeper_enter(PATIENCE))
            continue;
        for (unsigned i = 0; i < ended->len; i++)
            history_disown(ended->pdata[i]);
        history_unlock();
    }
}
