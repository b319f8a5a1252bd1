/*
 * Until a rebase is over, HEAD has earlier versions of the files that it passes over. Whoever took one from
 * there would revert commits with their next. This holds for callers without the view too.
 */
#include "fs/git/repository.h"
#include "fs/git/staged.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

static int refuse_rewound(struct refusal *refusal, const struct caller *caller, const char *root,
                          const char *path)
{
    g_autoptr(GHashTable) made = made_by_all(MADE_OPERATION);
    g_autofree char *directory = repository_git_path(root);
    const char *maker = g_hash_table_lookup(made, directory ?: "");
    return refuse_for(refusal, caller, path, maker,
                      "the git rebase of %s is unfinished, so what HEAD has of %s may lack some commits. Try "
                      "again when it is over. Until then, git restore FILE drops what is not staged",
                      maker ?: "another agent", path);
}

/* Without --staged, it writes no index. */
static bool restores_from_commit(const struct caller *caller)
{
    g_auto(GStrv) words = git_arguments(caller->pid);
    for (char **word = words; *word && !same(*word, "--"); word++)
        if (g_str_has_prefix(*word, "--so") || (**word == '-' && (*word)[1] != '-' && strchr(*word, 's')))
            return true;
    return false;
}

int rewound_check(struct change *change, const struct end *end)
{
    const struct caller *caller = change->caller;
    bool discards = same(caller->program, DISCARDING);
    if (!discards && !same(caller->subcommand, "restore"))
        return 0;
    g_autofree char *root = repository_around(end->path);
    g_autoptr(GHashTable) passed = root ? passed_for(NULL, root) : NULL;
    return passed && g_hash_table_contains(passed, end->path) && (discards || restores_from_commit(caller))
               ? refuse_rewound(&change->refusal, caller, root, end->path)
               : 0;
}

/* The names of the passed files whose entries the new index changes. */
static GPtrArray *changed_among(const struct flush *flush, const char *root, GHashTable *passed,
                                const struct index *real, const struct index *written)
{
    GPtrArray *names = index_differences(real, written);
    for (unsigned i = names->len; i-- > 0;) {
        g_autofree char *path = path_join(root, names->pdata[i]);
        if (!g_hash_table_contains(passed, path) ||
            (flush->process && process_leaves_out(flush->process, names->pdata[i])))
            g_ptr_array_remove_index_fast(names, i);
    }
    return names;
}

int guard_rewound(const struct flush *flush)
{
    static const char *const resetting[] = {"reset", "restore", "checkout", "read-tree", NULL};
    if (!g_strv_contains(resetting, flush->caller->subcommand))
        return 0;
    g_autofree char *place = path_parent(flush->path), *state = path_join(place, "rebase-merge/orig-head");
    g_autofree char *root = guard_inode_at(state) ? work_tree_at(guard.tree, place) : NULL;
    g_autoptr(GHashTable) passed = root ? passed_for(NULL, root) : NULL;
    if (!passed)
        return 0;
    AUTO_FD directory = repository_open(root);
    AUTO_FD fd = open_beneath(directory, "index", O_RDONLY | O_NONBLOCK, 0);
    g_autoptr(GitIndex) real = index_read(fd, directory), written = index_read(flush->fd, directory);
    if (!real || !written)
        return 0;
    g_autoptr(GPtrArray) changed = changed_among(flush, root, passed, real, written);
    g_autoptr(GPtrArray) staged = g_ptr_array_new();
    g_ptr_array_extend(staged, changed, NULL, NULL);
    keep_staged(root, written, staged);
    for (unsigned i = 0; i < changed->len; i++) {
        g_autofree char *path = path_join(root, changed->pdata[i]);
        if (!g_ptr_array_find(staged, changed->pdata[i], NULL))
            return refuse_rewound(flush->refusal, flush->caller, root, path);
    }
    return 0;
}

int guard_resuming(const struct caller *caller, const struct git_process *process, struct refusal *refusal)
{
    bool quits = process->command.traits & QUITS;
    bool harms = quits || (!caller->own_view && (process->command.traits & RESUMES));
    g_autoptr(GHashTable) passed =
        harms && same(caller->subcommand, "rebase") ? passed_for(NULL, process->root) : NULL;
    if (!passed)
        return 0;
    GHashTableIter position;
    g_hash_table_iter_init(&position, passed);
    for (void *path, *owner; g_hash_table_iter_next(&position, &path, &owner);) {
        if (caller->own_view)
            return refuse_for(refusal, caller, path, owner,
                              "this rebase passes over %s for %s, and --quit would leave that file ahead of "
                              "HEAD. Run git rebase --continue, or git rebase --abort",
                              (char *)path, (char *)owner);
        g_autofree char *holder = other_holder(caller, path, 0);
        if (holder)
            return refuse_for(
                refusal, caller, path, owner,
                "this rebase passes over %s for %s, which plain git cannot do. Run: axisfs start "
                "git rebase --continue, or: axisfs start git rebase --abort",
                (char *)path, (char *)owner);
    }
    return 0;
}
