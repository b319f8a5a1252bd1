/* What a new ref may not do. git closes its lock file before renaming it, and a failed close stops it. */
#include "fs/gate/commit_guard.h"
#include "fs/git/head.h"
#include "fs/git/layout.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/git/staged.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

static int check_files(const struct flush *flush, const GPtrArray *names)
{
    if (!names)
        return refuse_for(flush->refusal, flush->caller, flush->path, NULL,
                          "git could not tell whether this takes in another agent's work. Try again");
    g_autoptr(Hidden) hidden = hidden_among(flush->caller, flush->process, names);
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *path = path_join(flush->process->root, names->pdata[i]);
        const struct hidden_file *file = hidden_at(hidden, path, false);
        if (file && flush->shown && !hidden_at(flush->shown, path, false))
            return refuse_for(
                flush->refusal, flush->caller, file->path, file->owner,
                "%s began to change %s while this command ran, and it met that work. Run it again",
                file->owner, file->path);
        if (file)
            return refuse_hidden(flush->refusal, flush->caller, file);
    }
    return 0;
}

static int check_stash(const struct flush *flush, const char *commit)
{
    if (!may_hide(flush->caller))
        return 0;
    g_autoptr(GString) files = stash_files(flush->process->root, commit);
    g_autoptr(GPtrArray) names = files ? g_ptr_array_new() : NULL;
    if (files)
        FOR_EACH_ITEM (name, files)
            g_ptr_array_add(names, (char *)name);
    return check_files(flush, names);
}

/* The branch that a value of HEAD stands for; "" for none. */
static char *branch_of(const char *root, const char *head)
{
    if (g_str_has_prefix(head, SYMBOLIC))
        return g_strdup(head + strlen(SYMBOLIC));
    g_autofree char *rebased = rebased_branch(root);
    return g_strdup(rebased && g_str_has_prefix(rebased, "refs/") ? rebased : "");
}

static int check_branch(const struct flush *flush, const char *branch, const char *head)
{
    const char *root = flush->process->root;
    g_autofree char *next = branch_of(root, head);
    /* One kind of rebase detaches HEAD before it notes where to return. */
    if (same(next, branch) || (!*next && same(flush->caller->subcommand, "rebase")))
        return 0;
    g_autoptr(Hidden) hidden = hidden_among(flush->caller, flush->process, NULL);
    FOR_EACH_HIDDEN (file, hidden)
        if (file->live)
            return refuse_for(
                flush->refusal, flush->caller, file->path, file->owner,
                "the branch is shared, and %s has uncommitted work on it (%s). %s", file->owner, file->path,
                *root ? "Try again once that is committed"
                      : "To put your work on another branch, run: axisfs commit --branch BRANCH -m MESSAGE");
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

/* A rebase may carry another's commit along, but not amend the copy, nor have it reset away. */
static int check_copy(const struct flush *flush, const char *head, const char *next)
{
    const char *root = flush->process->root;
    g_autofree char *fixups = operation_file(root, "rebase-merge/current-fixups");
    bool amends = (flush->process->command.traits & AMENDS) || (fixups && *fixups);
    bool replaces = same(flush->caller->subcommand, "reset") || (amends && is_amendment(root, head, next));
    return replaces ? check_history(flush, "HEAD", next, false) : 0;
}

bool is_commit(const char *value)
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
    const char *operation = unfinished_operation(root);
    bool rebasing = same(operation, "rebase") || same(caller->subcommand, "rebase");
    int error = operation ? guard_unfinished(caller, flush->process, flush->refusal) : 0;
    if (!error && next_head && *next_head)
        error = check_branch(flush, branch, next_head);
    enum submodule_move move = rebasing                            ? BY_REBASE
                               : only_adds(caller, flush->process) ? BY_COMMIT
                                                                   : BY_OTHER_MEANS;
    error = error ?: guard_submodule(flush, refs, move);
    if (!error && is_commit(tip))
        error = check_history(flush, branch, tip, rebasing);
    else if (!error && is_commit(next_head) && rebasing && is_commit(head))
        error = check_copy(flush, head, next_head);
    else if (!error && is_commit(next_head) && !rebasing && !*branch &&
             !same(caller->subcommand, "checkout") && !same(caller->subcommand, "switch"))
        error = check_history(flush, "HEAD", next_head, false);
    g_autoptr(GHashTable) passed = rebasing && !error ? passed_for(caller, root) : NULL;
    if (passed && is_commit(tip))
        error = guard_passed(flush, passed, branch, tip);
    bool restages = flush->process->command.traits & RESTAGES;
    if (error || (!may_hide(caller) && !restages && !passed))
        return error ?: commit_guard_check(caller, flush->path, flush->fd, flush->refusal);
    const char *commit = is_commit(next_head)                                 ? next_head
                         : g_str_has_prefix(head, SYMBOLIC) && is_commit(tip) ? tip
                                                                              : NULL;
    g_autoptr(GPtrArray) changed =
        commit ? changes_to(root, is_commit(next_head) ? "HEAD" : branch, commit) : g_ptr_array_new();
    if (passed && changed)
        drop_passed(root, passed, changed);
    error = check_files(flush, changed) ?: commit_guard_paths(caller, root, changed, flush->refusal);
    if (!error && restages)
        adopt(flush, changed);
    return error;
}

static void note_commits(const struct caller *caller, const char *path, GHashTable *refs)
{
    /* What a rebase commits is a copy, and still the commit of whoever made the first. */
    g_autofree char *directory = g_strndup(path, git_file_at(guard.tree, path).name - 1);
    AUTO_FD git_fd = tree_open(guard.tree, directory, O_PATH | O_DIRECTORY);
    if (!(traits_of(caller->subcommand) & COMMITS) || faccessat(git_fd, "rebase-merge", F_OK, 0) == 0)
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

static void note_move(const struct flush *flush, GHashTable *refs)
{
    g_autofree char *directory = g_strndup(flush->path, git_file_at(guard.tree, flush->path).name - 1);
    g_autofree char *outermost = repository_git_path("");
    g_autofree char *root = same(directory, outermost) ? g_strdup("")
                            : flush->process && same(flush->process->directory, directory)
                                ? g_strdup(flush->process->root)
                                : work_tree_at(guard.tree, directory);
    if (root)
        submodules_note(flush->caller, root, refs,
                        flush->process && (flush->process->command.traits & RESTAGES));
}

int guard_flush(const struct caller *caller, const char *path, int fd, struct refusal *refusal)
{
    g_autoptr(GitProcess) process = caller->is_git ? process_find(&caller->life) : NULL;
    g_autoptr(Hidden) shown = process ? process_shown(process) : NULL;
    struct flush flush = {caller, process, path, fd, refusal, shown};
    bool guarded = caller->own_view && is_own(process, path);
    if (same(path_name(path), "index.lock"))
        return guard_rewound(&flush) ?: guard_rebase_start(caller, path, refusal)
                   ?: guarded ? guard_index(&flush)
                              : commit_guard_check(caller, path, fd, refusal);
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
    note_move(&flush, refs);
    if (is_commit(stash))
        made_by(caller, MADE_STASH, stash);
    if (is_commit(stash) && caller->own_view)
        made_by(caller, MADE_HOLDING_STASH, stash);
    return 0;
}
