/* What a new index may not do. */
#include "fs/gate/commit_guard.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

/* Another agent's temporary file, which git has found and which is gone again. */
static bool has_vanished(const struct flush *flush, const struct index *real, const char *name)
{
    g_autofree char *path = path_join(flush->process->root, name);
    return (flush->process->command.traits & NAMES_FILES) && !index_find(real, name, NULL) &&
           !guard_inode_at(path) && commit_guard_holds(flush->caller, path);
}

static void drop_left_out(struct git_process *process, GPtrArray *names)
{
    for (unsigned i = names->len; i-- > 0;)
        if (process_leaves_out(process, names->pdata[i]) || g_str_has_suffix(names->pdata[i], "/"))
            g_ptr_array_remove_index_fast(names, i);
}

/* What it says of hidden files is not refused: their real entries are put back. */
static int check_entries(const struct flush *flush)
{
    struct git_process *process = flush->process;
    if (!process_leaves_out(process, NULL) && !(process->hides && may_hide_in(flush->caller, process->root)))
        return commit_guard_check(flush->caller, flush->path, flush->fd, flush->refusal);
    AUTO_FD directory = tree_open(guard.tree, process->directory, O_PATH | O_DIRECTORY);
    AUTO_FD fd = -1;
    g_autoptr(GitIndex) real = real_index(process, &fd), written = index_read(flush->fd, directory);
    if ((!real || !written) && !process_leaves_out(process, NULL))
        return commit_guard_check(flush->caller, flush->path, flush->fd, flush->refusal);
    g_autoptr(GPtrArray) changed = real && written ? index_differences(real, written) : NULL;
    if (!changed || !index_is_intact(real) || !index_is_intact(written))
        return refuse_for(
            flush->refusal, flush->caller, flush->path, NULL,
            "axisfs does not understand the index that git has written, so cannot keep other agents' "
            "entries in it. Upgrade axisfs, or start this agent with axisfs run");
    int error = guard_passing_index(flush, written) ?: guard_submodule_entries(flush, written);
    if (error)
        return error;
    drop_left_out(process, changed);
    g_autoptr(Hidden) late = hidden_among(flush->caller, process, changed);
    FOR_EACH_HIDDEN (file, late)
        process_leave_out(process, file->name);
    for (unsigned i = 0; i < changed->len; i++)
        if (has_vanished(flush, real, changed->pdata[i]))
            process_leave_out(process, changed->pdata[i]);
    drop_left_out(process, changed);
    return commit_guard_paths(flush->caller, process->root, changed, flush->refusal);
}

int guard_index(const struct flush *flush)
{
    int error = check_entries(flush);
    bool restages = flush->process->command.traits & RESTAGES;
    if (!error && (restages || (traits_of(flush->caller->subcommand) & (MOVES_FILES | STASHES))))
        adopt_staged(flush, !restages);
    return error;
}
