/*
 * A rebase rewinds the files of the commits that it replays, and others may have changed or locked those
 * since. It passes over such files: git is told that they lie outside a sparse checkout, so that it carries
 * them from commit to commit without touching them. Their real entries stay as they are, so the rebase has to
 * end with them as it found them.
 *
 * Which files these are is settled before the first is rewound, and stored, since a rebase may stop.
 */
#include "fs/gate/section.h"
#include "fs/git/head.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

enum { MOST_PASSED = 1000 };

#define PATTERNS "info/sparse-checkout"

/* A file's id in the store is ROOT//COMMIT/NAME, with the commit that the rebase began at. */
static char *prefix_of(const char *root, const char *commit)
{
    return g_strconcat(root, "//", commit, commit ? "/" : NULL, NULL);
}

void passed_forget(const char *root)
{
    g_autofree char *prefix = prefix_of(root, NULL);
    struct section section = SECTION;
    while (section_next(&section))
        lockdb_made_remove(guard.db, MADE_PASS, prefix);
}

void passed_add(const char *root, GHashTable *paths)
{
    g_autofree char *start = operation_file(root, "rebase-merge/orig-head");
    if (!start)
        return;
    g_autofree char *prefix = prefix_of(root, start);
    g_autoptr(GHashTable) made = made_by_all(MADE_PASS);
    GHashTableIter position;
    g_hash_table_iter_init(&position, made);
    for (void *id, *owner; g_hash_table_iter_next(&position, &id, &owner);)
        if (g_str_has_prefix(id, prefix))
            g_hash_table_insert(paths, path_join(root, (char *)id + strlen(prefix)), g_strdup(owner));
}

GHashTable *passed_for(const struct caller *caller, const char *root)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    passed_add(root, paths);
    g_autofree char *directory = caller && g_hash_table_size(paths) ? repository_git_path(root) : NULL;
    g_autofree char *other = directory ? other_operating(caller, directory, NULL) : NULL;
    return g_hash_table_size(paths) && !other ? g_steal_pointer(&paths) : NULL;
}

void passed_keep_locks(const char *root, GPtrArray *locks)
{
    g_autoptr(GHashTable) passed = passed_for(NULL, root);
    for (unsigned i = locks->len; passed && i-- > 0;)
        if (g_hash_table_contains(passed, ((const struct lock *)locks->pdata[i])->path))
            g_ptr_array_remove_index_fast(locks, i);
}

char *pending_tree(const char *root)
{
    /* Until the first step has its number, AUTO_MERGE is what some earlier command has left. */
    g_autofree char *step = operation_file(root, "rebase-merge/msgnum"), *head = head_ref(root, "HEAD");
    g_autofree char *tree = step && is_commit(head) ? head_ref(root, "AUTO_MERGE") : NULL;
    return is_commit(tree) ? g_steal_pointer(&tree) : NULL;
}

/* ---- What git is told ---- */

bool is_patterns(const struct git_process *process, const char *path)
{
    return same(path_within(path, process->directory), PATTERNS);
}

bool may_pass(const struct caller *caller, const struct git_process *process)
{
    g_autofree char *patterns = path_join(process->directory, PATTERNS);
    return same(caller->subcommand, "rebase") && !guard_inode_at(patterns);
}

int derive_config(int real)
{
    struct stat about;
    g_autoptr(GString) text = fstat(real, &about) == 0 ? read_content(real, &about, LARGEST_TEXT) : NULL;
    if (!text)
        return -ENODATA;
    g_string_append(text,
                    "\n\n[core]\nsparseCheckout = true\nsparseCheckoutCone = false\n[index]\nsparse = false\n"
                    "[sparse]\nexpectFilesOutsideOfPatterns = true\n");
    return serve(text, &about);
}

/* In a sparse checkout, git would take that mark off them. */
static bool has_skipped_entries(const struct git_process *process)
{
    AUTO_FD fd = -1;
    g_autoptr(GitIndex) index = real_index(process, &fd);
    return !index || index_has_flag(index, ENTRY_SKIP_WORKTREE) || !index_is_intact(index);
}

/* The files that the rebase will rewind, if it has yet to leave its branch; or NULL. Only the return to a
 * branch can be checked. */
static GString *files_to_rewind(const char *root, const char *start)
{
    g_autofree char *branch = rebased_branch(root), *onto = operation_file(root, "rebase-merge/onto"),
                    *head = head_ref(root, "HEAD");
    if (!is_commit(start) || !is_commit(onto) || !head || !g_str_has_prefix(head, SYMBOLIC) ||
        !same(head + strlen(SYMBOLIC), branch))
        return NULL;
    g_autofree char *range = g_strconcat(onto, "..", start, NULL);
    return GIT(root, "log", "-z", "--format=", "--name-only", "--root", "--no-renames", "--no-relative",
               "--no-show-signature", "--diff-merges=combined", range, "--");
}

char *other_holder(const struct caller *caller, const char *path, unsigned reach)
{
    g_autoptr(LockdbLock) lock = NULL;
    struct section section = SECTION;
    while (section_next(&section)) {
        lock_free(lock);
        lock =
            lockdb_conflict(guard.db, &caller->agent, &(struct lock_target){path, 0, reach | REACH_RESERVED});
    }
    return lock ? g_strndup(lock->holder, lock->subagent ? lock->subagent - 1 : strlen(lock->holder)) : NULL;
}

bool may_pass_held(const struct caller *caller, const char *root)
{
    g_autofree char *holder =
        same(caller->subcommand, "rebase") ? other_holder(caller, root, REACH_BENEATH) : NULL;
    return holder;
}

/* Whether the commits that the rebase builds on change the file, so that it is no use passing over it. */
static bool is_incoming(const char *root, const char *start, const char *name)
{
    g_autofree char *onto = operation_file(root, "rebase-merge/onto");
    g_autofree char *range = g_strconcat(start, "...", onto, NULL);
    g_autoptr(GString) unchanged = GIT(root, "diff", "--quiet", range, "--", name);
    return !unchanged;
}

/* True if one of them is not hidden yet: another agent holds it, but has not changed it. */
static bool choose_passed(const struct caller *caller, const struct git_process *process,
                          const struct hidden *hidden)
{
    const char *root = process->root;
    bool any_held = may_pass_held(caller, root), more = false;
    g_autofree char *start = operation_file(root, "rebase-merge/orig-head");
    g_autoptr(GHashTable) others = others_of(caller);
    bool any_nested = others_have_nested(others);
    g_autoptr(GString) rewound =
        hidden->files->len || any_held || any_nested ? files_to_rewind(root, start) : NULL;
    if (!rewound || has_skipped_entries(process))
        return false;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *prefix = prefix_of(root, start);
    unsigned chosen = 0;
    FOR_EACH_ITEM (name, rewound) {
        if (chosen == MOST_PASSED || !g_hash_table_add(seen, (char *)name))
            continue;
        g_autofree char *path = path_join(root, name), *id = g_strconcat(prefix, name, NULL);
        const struct hidden_file *file = hidden_at(hidden, path, false);
        /* A submodule stays as it is while its entry is rewound, and would pass for the caller's change. */
        g_autofree char *owner = file         ? g_strdup(file->owner)
                                 : any_nested ? submodule_mover(caller, path)
                                              : NULL;
        if (!owner && any_held)
            owner = other_holder(caller, path, 0);
        if (!owner || (!file && is_incoming(root, start, name)))
            continue;
        chosen++;
        more |= !file;
        struct section section = SECTION;
        while (section_next(&section))
            lockdb_made_add(guard.db, MADE_PASS, id, owner);
    }
    return more;
}

int derive_patterns(const struct caller *caller, struct git_process *process, const char *path)
{
    g_autoptr(Hidden) hidden = process_hidden(process);
    if (hidden && choose_passed(caller, process, hidden)) {
        g_autoptr(GitIndex) index = NULL;
        AUTO_FD fd = -1;
        hidden_release(hidden);
        hidden = view_look(caller, process, &index, &fd, true);
    }
    g_autoptr(GHashTable) passed = hidden ? passed_for(caller, process->root) : NULL;
    struct stat about;
    /* Without the file, git does as it does outside a sparse checkout. */
    if (!passed || view_stat(path, &about) < 0)
        return -ENOENT;
    process->passes = true;
    /* It would check out a hidden file that the patterns include, changed or not. */
    g_autoptr(GString) text = g_string_new("/*");
    FOR_EACH_HIDDEN (file, hidden)
        if (file->head_mode || g_hash_table_contains(passed, file->path))
            append_pattern(text, "!", file->name);
    return serve(g_string_append_c(text, '\n'), &about);
}

/* ---- Guards ---- */

int guard_passing_index(const struct flush *flush, const struct index *written)
{
    g_autoptr(Hidden) hidden =
        same(flush->caller->subcommand, "rebase") ? process_hidden(flush->process) : NULL;
    g_autoptr(GHashTable) passed = hidden ? passed_for(flush->caller, flush->process->root) : NULL;
    if (!passed)
        return 0;
    FOR_EACH_HIDDEN (file, hidden) {
        bool conflicts = index_has_conflict(written, file->name);
        if (g_hash_table_contains(passed, file->path) ? conflicts : is_staged(file, written))
            return refuse_hidden(flush->refusal, flush->caller, file);
    }
    return 0;
}

/* Whether the rebase has left where it began, and has yet to take its first step. */
static bool is_starting(const char *root)
{
    g_autofree char *branch = operation_file(root, "rebase-merge/head-name"),
                    *start = operation_file(root, "rebase-merge/orig-head"),
                    *step = operation_file(root, "rebase-merge/msgnum"), *head = head_ref(root, "HEAD");
    return branch && !step && is_commit(head) && (g_str_has_prefix(branch, "refs/") || !same(head, start));
}

static bool has_autostash(const char *root)
{
    g_autofree char *stash =
        operation_file(root, "rebase-merge/autostash") ?: operation_file(root, "rebase-apply/autostash");
    return stash;
}

/*
 * git makes sure twice that no file is changed, under the index's lock. At one that another agent has changed
 * since it read the index, it quits: the first time with the caller's work still in the autostash, unless it
 * is a recent git, and the second time with HEAD detached for everybody.
 */
int guard_rebase_start(const struct caller *caller, const char *path, struct refusal *refusal)
{
    g_autoptr(GitProcess) process = same(caller->subcommand, "rebase") ? viewer(caller) : NULL;
    if (!process || !same(path_within(path, process->directory), "index.lock") ||
        (process->command.traits & RESUMES))
        return 0;
    /* Under the first lock after making its autostash, it takes that out of the files. */
    bool follows_autostash = has_autostash(process->root) && ++process->closed == 2;
    g_autoptr(Hidden) known = process_known(process);
    if (!known || !(follows_autostash || is_starting(process->root)))
        return 0;
    g_autoptr(Hidden) hidden = hidden_among(caller, process, NULL);
    FOR_EACH_HIDDEN (file, hidden) {
        if (!file->head_mode || hidden_at(known, file->path, false))
            continue;
        g_autoptr(GString) unchanged =
            GIT(process->root, "diff", "--quiet", "--ignore-submodules", "--", file->name);
        if (!unchanged)
            return refuse_for(refusal, caller, file->path, file->owner,
                              "%s was changed by %s as this rebase began. Run it again", file->path,
                              file->owner);
    }
    return 0;
}

int guard_passed(const struct flush *flush, GHashTable *passed, const char *branch, const char *tip)
{
    const char *root = flush->process->root;
    g_autoptr(GString) changed =
        GIT(root, "diff-tree", "-r", "-z", "--name-only", "--no-renames", branch, tip, "--");
    if (!changed)
        return refuse_for(flush->refusal, flush->caller, flush->path, NULL,
                          "git could not tell whether this changes another agent's file. Try again");
    FOR_EACH_ITEM (name, changed) {
        g_autofree char *path = path_join(root, name);
        const char *owner = g_hash_table_lookup(passed, path);
        if (!owner)
            continue;
        g_autoptr(GString) unchanged = GIT(root, "diff", "--quiet", branch, "--", name);
        g_autofree char *holder = unchanged ? other_holder(flush->caller, path, 0) : NULL;
        bool locked = same(holder, owner);
        return refuse_for(flush->refusal, flush->caller, path, owner,
                          "%s is %s %s, and this rebase would leave another version of it on the branch. Try "
                          "again once %s has %s it. If the rebase had stopped, first run: git rebase --abort",
                          path, locked ? "locked by" : "uncommitted work of", owner, owner,
                          locked ? "released" : "committed");
    }
    return 0;
}

void drop_passed(const char *root, GHashTable *passed, GPtrArray *names)
{
    for (unsigned i = names->len; i-- > 0;) {
        g_autofree char *path = path_join(root, names->pdata[i]);
        if (g_hash_table_contains(passed, path))
            g_ptr_array_remove_index_fast(names, i);
    }
}
