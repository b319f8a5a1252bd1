/* The view's part in the gate: git keeps off what is hidden, and the stored index keeps others' entries. */
#include "fs/git/layout.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

/* For a command that has read no index, such as `git apply`. The kernel may have locked a directory. */
static void look_first(struct change *change)
{
    g_autoptr(GitProcess) process = viewer(change->caller);
    g_autoptr(GitIndex) index = NULL;
    AUTO_FD real = -1;
    change->viewed = true;
    if (process && may_hide(change->caller)) {
        hidden_release(view_look(change->caller, process, &index, &real, false));
    } else if (process) {
        g_autoptr(Hidden) none = hidden_none();
        process_saw(process, none);
    }
}

static int check_work_tree(struct change *change, const struct end *end, const struct hidden *hidden)
{
    if (!hidden)
        return change->viewed ? 0 : gate_detour(change, look_first);
    /* git tries to remove the parents of each file that it removes, and only an empty one goes. */
    const struct hidden_file *file =
        change->operation == OP_RMDIR ? NULL : hidden_at(hidden, end->path, is_directory(end));
    return file ? refuse_hidden(&change->refusal, change->caller, file) : 0;
}

static void put_back(struct change *change)
{
    g_autoptr(GitProcess) process = viewer(change->caller);
    int error = process ? put_back_entries(change->caller, process, change->ends[0].fd) : 0;
    change->viewed = true;
    if (error)
        refuse_for(&change->refusal, change->caller, change->ends[1].path, NULL,
                   "cannot keep other agents' entries in %s: %s", change->ends[1].path,
                   error == -EXDEV ? "this changes a directory outside the sparse checkout in which they "
                                     "have work. See: axisfs status"
                                   : g_strerror(-error));
}

/* Nothing is lost if these do not write the index, and a lock file of theirs would fail another's command. */
static bool may_refresh(const struct caller *caller, const char *path, const struct git_process *process)
{
    g_autofree char *directory = path_parent(path);
    return !(process && process->served) && !turn_is_anothers(caller, directory);
}

/*
 * git removes a file that a commit lacks even outside its sparse checkout, and is content to find it gone. If
 * it gives up its new index after that, it had wanted to write a conflict there.
 */
static int spare(struct change *change, struct end *end)
{
    const struct caller *caller = change->caller;
    g_autoptr(GitProcess) process =
        same(caller->subcommand, "rebase") && !change->undoing ? viewer(caller) : NULL;
    g_autoptr(Hidden) hidden = process && process->passes && end->path ? process_hidden(process) : NULL;
    if (!hidden)
        return 0;
    g_autofree char *index_lock = path_join(process->directory, "index.lock");
    const struct hidden_file *file =
        change->operation == OP_UNLINK ? hidden_at(hidden, end->path, false) : NULL;
    if (file && guard_inode_at(index_lock)) {
        g_free(process->spared);
        process->spared = g_strdup(file->path);
        return -ENOENT;
    }
    if (change->operation == OP_RENAME && same(end->path, index_lock))
        g_clear_pointer(&process->spared, g_free);
    file = process->spared && !guard_inode_at(index_lock) ? hidden_at(hidden, process->spared, false) : NULL;
    return file ? refuse_hidden(&change->refusal, caller, file) : 0;
}

static int check(struct change *change, struct end *end)
{
    const struct caller *caller = change->caller;
    if (change->undoing || !end->path || end->lost)
        return 0;
    int error = rewound_check(change, end);
    if (error || (!caller->own_view && !caller->is_git))
        return error;
    g_autoptr(GitProcess) process = viewer(caller);
    g_autoptr(Hidden) hidden = process ? process_hidden(process) : NULL;
    const struct hidden_file *repository = hidden ? nested_around(hidden, end->path) : NULL;
    if (repository)
        return refuse_hidden(&change->refusal, caller, repository);
    if (!is_git_path(end->path))
        return process ? check_work_tree(change, end, hidden) : 0;
    bool locks_index = change->operation == OP_CREATE && same(path_name(end->path), "index.lock");
    if (locks_index && process && same(caller->subcommand, "rebase"))
        process_locks_index(process);
    if (locks_index && (traits_of(caller->subcommand) & REFRESHES))
        return may_refresh(caller, end->path, process) ? 0 : -EEXIST;
    if (change->operation == OP_RENAME && end != change->ends && process && is_index(process, end->path) &&
        process_leaves_out(process, NULL))
        return change->viewed ? change->refusal.error : gate_detour(change, put_back);
    return caller->own_view ? lock_file_check(change, end) : 0;
}

/* With core.splitIndex, even the index that `git stash` builds on the side gets a shared one, which has the
 * view in it. */
static void finish(const struct change *change)
{
    const char *path = change->operation == OP_RENAME ? change->ends[1].path : NULL;
    lock_file_note(change);
    nested_note(change);
    if (!path || !change->caller->own_view || !g_str_has_prefix(path_name(path), "sharedindex.") ||
        !is_git_path(path))
        return;
    g_autoptr(GitProcess) command = process_find(&change->caller->command);
    if (command && command->served && (command->command.traits & (STASHES | COMMITS)))
        command_note_litter(change->caller, path);
}

static void keep_needless(const char *root, GPtrArray *locks)
{
    passed_keep_locks(root, locks);
    keep_operating(root, locks);
    keep_unstashed(root, locks);
}

void view_attach(void)
{
    static const struct view_hooks hooks = {.spare = spare,
                                            .check = check,
                                            .finish = finish,
                                            .flush = guard_flush,
                                            .give_up = guard_rebase_start,
                                            .keep_needless = keep_needless,
                                            .add_passed = passed_add,
                                            .advise = advise};
    guard.view = guard.guards_git ? &hooks : NULL;
    processes_open();
}

void view_start(void)
{
    processes_start();
}

void view_stop(void)
{
    processes_stop();
}
