/* What a new index or ref may not do. git closes its lock file before renaming it, and a failed close stops
 * it. */
#include "fs/gate/commit_guard.h"
#include "fs/git/head.h"
#include "fs/git/layout.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/git/staged.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

#define SYMBOLIC "ref: "

struct flush {
    const struct caller *caller;
    struct git_process *process;
    const char *path;
    int fd;
    struct refusal *refusal;
};

static bool has_entry(int directory, const char *name)
{
    return faccessat(directory, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool has_ref(const char *root, const char *name)
{
    g_autofree char *value = head_ref(root, name);
    return value && *value;
}

const char *unfinished_operation(const char *root)
{
    AUTO_FD directory = repository_open(root);
    if (has_entry(directory, "rebase-merge") || has_entry(directory, "rebase-apply"))
        return has_entry(directory, "rebase-apply/applying") ? "am" : "rebase";
    if (has_entry(directory, "MERGE_HEAD"))
        return "merge";
    if (has_ref(root, "REVERT_HEAD"))
        return "revert";
    return has_ref(root, "CHERRY_PICK_HEAD") || has_entry(directory, "sequencer") ? "cherry-pick" : NULL;
}

static int check_unfinished(const struct caller *caller, const struct git_process *process,
                            struct refusal *refusal)
{
    const char *operation = unfinished_operation(process->root);
    if (!operation)
        return 0;
    g_autoptr(GHashTable) made = made_by_all(MADE_OPERATION), others = others_of(caller);
    const char *maker = g_hash_table_lookup(made, process->directory);
    void *live;
    if (!maker || !g_hash_table_lookup_extended(others, maker, NULL, &live))
        return 0;
    return refuse_for(
        refusal, caller, process->directory, maker,
        "the git %s of %s is unfinished, and this would conclude or spoil it. %s, or commit your work "
        "aside: axisfs commit --branch BRANCH -m MESSAGE",
        operation, maker,
        live ? "Try again when it is finished"
             : "That agent has ended, so ask the user to finish or abort it");
}

int guard_operation(const struct caller *caller, const struct git_process *process, struct refusal *refusal)
{
    unsigned traits = process->command.traits;
    if ((traits & OPERATES) && !unfinished_operation(process->root))
        made_by(caller, MADE_OPERATION, process->directory);
    return caller->own_view && (traits & CONCLUDES) ? check_unfinished(caller, process, refusal) : 0;
}

/* Others' work as it is now, which may be more than the process was shown. NULL if the index is not
 * understood. */
static struct hidden *look_again(const struct flush *flush, struct index **real)
{
    AUTO_FD fd = -1;
    *real = real_index(flush->process, &fd);
    if (!*real)
        return NULL;
    struct hidden *hidden =
        flush->process->hides ? hidden_find(flush->caller, flush->process->root, *real, true) : hidden_none();
    process_saw(flush->process, hidden);
    return hidden;
}

/* Another agent's temporary file, which git has found and which is gone again. */
static bool has_vanished(const struct flush *flush, const struct index *real, const char *name)
{
    g_autofree char *path = path_join(flush->process->root, name);
    unsigned first;
    return (flush->process->command.traits & NAMES_FILES) && !index_find(real, name, &first) &&
           !guard_inode_at(path) && commit_guard_holds(flush->caller, path);
}

/* What it says of hidden files is not refused: their real entries are put back. */
static int check_index(const struct flush *flush)
{
    struct git_process *process = flush->process;
    g_autoptr(GitIndex) real = NULL;
    g_autoptr(Hidden) hidden = may_hide(flush->caller) || process->served ? look_again(flush, &real) : NULL;
    if (!process_leaves_out(process, NULL))
        return commit_guard_check(flush->caller, flush->path, flush->fd, flush->refusal);
    AUTO_FD directory = tree_open(guard.tree, process->directory, O_PATH | O_DIRECTORY);
    AUTO_FD fd = -1;
    real = real ?: real_index(process, &fd);
    g_autoptr(GitIndex) written = index_read(flush->fd, directory);
    if (!real || !written)
        return refuse_for(
            flush->refusal, flush->caller, flush->path, NULL,
            "axisfs does not understand the index that git has written, so cannot keep other agents' "
            "entries in it. Upgrade axisfs, or start this agent with axisfs run");
    g_autoptr(GPtrArray) changed = index_differences(real, written);
    for (unsigned i = changed->len; i-- > 0;) {
        if (!process_leaves_out(process, changed->pdata[i]) && has_vanished(flush, real, changed->pdata[i]))
            process_leave_out(process, changed->pdata[i]);
        if (process_leaves_out(process, changed->pdata[i]) || g_str_has_suffix(changed->pdata[i], "/"))
            g_ptr_array_remove_index_fast(changed, i);
    }
    return commit_guard_paths(flush->caller, process->root, changed, flush->refusal);
}

static int check_files(const struct flush *flush, const struct hidden *hidden, const GPtrArray *names)
{
    if (!names)
        return refuse_for(flush->refusal, flush->caller, flush->path, NULL,
                          "git could not tell whether this takes in another agent's work. Try again");
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *path = path_join(flush->process->root, names->pdata[i]);
        const struct hidden_file *file = hidden_at(hidden, path, false);
        if (file)
            return refuse_hidden(flush->refusal, flush->caller, file);
    }
    return 0;
}

static int check_stash(const struct flush *flush, const char *commit)
{
    g_autoptr(GitIndex) real = NULL;
    g_autoptr(Hidden) hidden = may_hide(flush->caller) ? look_again(flush, &real) : NULL;
    if (!hidden || hidden->files->len == 0)
        return 0;
    g_autoptr(GString) files = stash_files(flush->process->root, commit);
    g_autoptr(GPtrArray) names = files ? g_ptr_array_new() : NULL;
    if (files)
        FOR_EACH_ITEM (name, files)
            g_ptr_array_add(names, (char *)name);
    return check_files(flush, hidden, names);
}

/* The branch that a rebase will return to, or NULL. */
static char *rebased_branch(const char *root)
{
    AUTO_FD directory = repository_open(root);
    AUTO_FD file = open_beneath(
        directory, has_entry(directory, "rebase-merge") ? "rebase-merge/head-name" : "rebase-apply/head-name",
        O_RDONLY | O_NONBLOCK, 0);
    return file < 0 ? NULL : git_line(read_all(file, 4096));
}

/* The branch that a value of HEAD stands for; "" for none. */
static char *branch_of(const char *root, const char *head)
{
    if (g_str_has_prefix(head, SYMBOLIC))
        return g_strdup(head + strlen(SYMBOLIC));
    g_autofree char *rebased = rebased_branch(root);
    return g_strdup(rebased && g_str_has_prefix(rebased, "refs/") ? rebased : "");
}

static int check_branch(const struct flush *flush, const struct hidden *hidden, const char *branch,
                        const char *head)
{
    const char *root = flush->process->root;
    g_autofree char *next = branch_of(root, head);
    /* One kind of rebase detaches HEAD before it notes where to return. */
    if (same(next, branch) || (!*next && same(flush->caller->subcommand, "rebase")))
        return 0;
    FOR_EACH_HIDDEN (file, hidden)
        if (file->live)
            return refuse_for(
                flush->refusal, flush->caller, file->path, file->owner,
                "the branch is shared, and %s has uncommitted work on it (%s). To put your work on "
                "another branch, run: axisfs commit --branch BRANCH -m MESSAGE",
                file->owner, file->path);
    return 0;
}

/* Without --amend, a commit only adds to the branch. */
static bool only_adds(const struct caller *caller, const struct git_process *process)
{
    return same(caller->subcommand, "commit") && !(process->command.traits & AMENDS);
}

static int check_history(const struct flush *flush, const char *ref, const char *tip, bool rebasing)
{
    const char *root = flush->process->root;
    g_autofree char *old = head_ref(root, ref);
    if (!old || !*old || g_str_has_prefix(old, SYMBOLIC) || same(old, tip) ||
        only_adds(flush->caller, flush->process))
        return 0;
    return guard_commits(flush->caller, root, old, tip, rebasing, flush->refusal);
}

static bool is_commit(const char *value)
{
    return value && *value && !g_str_has_prefix(value, SYMBOLIC);
}

static int check_refs(const struct flush *flush, GHashTable *refs)
{
    const struct caller *caller = flush->caller;
    const char *root = flush->process->root, *next_head = g_hash_table_lookup(refs, "HEAD");
    g_autofree char *head = head_ref(root, "HEAD") ?: g_strdup(""), *branch = branch_of(root, head);
    const char *tip = g_hash_table_lookup(refs, branch);
    if (!(next_head && *next_head) && !is_commit(tip))
        return commit_guard_check(caller, flush->path, flush->fd, flush->refusal);
    g_autoptr(GitIndex) real = NULL;
    g_autoptr(Hidden) hidden = (may_hide(caller) ? look_again(flush, &real) : NULL) ?: hidden_none();
    bool rebasing = same(unfinished_operation(root), "rebase") || same(caller->subcommand, "rebase");
    int error = check_unfinished(caller, flush->process, flush->refusal);
    if (!error && next_head && *next_head)
        error = check_branch(flush, hidden, branch, next_head);
    if (!error && is_commit(tip))
        error = check_history(flush, branch, tip, rebasing);
    else if (!error && is_commit(next_head) && !rebasing && !*branch &&
             !same(caller->subcommand, "checkout") && !same(caller->subcommand, "switch"))
        error = check_history(flush, "HEAD", next_head, false);
    if (error || hidden->files->len == 0)
        return error ?: commit_guard_check(caller, flush->path, flush->fd, flush->refusal);
    const char *commit = is_commit(next_head)                                 ? next_head
                         : g_str_has_prefix(head, SYMBOLIC) && is_commit(tip) ? tip
                                                                              : NULL;
    g_autoptr(GPtrArray) changed =
        commit ? changes_to(root, is_commit(next_head) ? "HEAD" : branch, commit) : g_ptr_array_new();
    return check_files(flush, hidden, changed) ?: commit_guard_paths(caller, root, changed, flush->refusal);
}

static void note_commits(const struct caller *caller, const char *path, GHashTable *refs)
{
    /* What a rebase commits is a copy, and still the commit of whoever made the first. */
    g_autofree char *directory = g_strndup(path, git_file_at(guard.tree, path).name - 1);
    AUTO_FD git_fd = tree_open(guard.tree, directory, O_PATH | O_DIRECTORY);
    if (!(traits_of(caller->subcommand) & COMMITS) || has_entry(git_fd, "rebase-merge"))
        return;
    GHashTableIter position;
    g_hash_table_iter_init(&position, refs);
    for (void *name, *value; g_hash_table_iter_next(&position, &name, &value);)
        if (is_commit(value) && is_head_or_branch(name))
            made_by(caller, MADE_COMMIT, value);
}

/* Whether the file is one of the process's git directory, or a branch that this shares with its main one. */
static bool is_own(const struct git_process *process, const char *path)
{
    size_t name = git_file_at(guard.tree, path).name;
    if (!process || !process->root || strncmp(process->directory, path, name - 1) != 0)
        return false;
    const char *rest = process->directory + name - 1;
    return !*rest || (g_str_has_prefix(rest, "/worktrees/") && strchr(path + name, '/'));
}

int guard_flush(const struct caller *caller, const char *path, int fd, struct refusal *refusal)
{
    g_autoptr(GitProcess) process = caller->is_git ? process_find(&caller->life) : NULL;
    struct flush flush = {caller, process, path, fd, refusal};
    bool guarded = caller->own_view && is_own(process, path);
    if (same(path_name(path), "index.lock"))
        return guarded ? check_index(&flush) : commit_guard_check(caller, path, fd, refusal);
    g_autoptr(GHashTable) refs = staged_refs(guard.tree, path, fd);
    /* A linked worktree has a HEAD of its own. */
    if (refs && guarded && strlen(process->directory) >= git_file_at(guard.tree, path).name)
        g_hash_table_remove(refs, "HEAD");
    const char *stash = refs && process && (process->command.traits & STASHES)
                            ? g_hash_table_lookup(refs, "refs/stash")
                            : NULL;
    int error = guarded && is_commit(stash) ? check_stash(&flush, stash)
                : guarded && refs           ? check_refs(&flush, refs)
                                            : commit_guard_check(caller, path, fd, refusal);
    if (error || !refs)
        return error;
    note_commits(caller, path, refs);
    if (is_commit(stash))
        made_by(caller, MADE_STASH, stash);
    if (is_commit(stash) && caller->own_view)
        made_by(caller, MADE_HOLDING_STASH, stash);
    return 0;
}
