/* What a new index may not do. */
#include "fs/gate/commit_guard.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

struct hidden *look_again(const struct flush *flush, struct index **real)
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
static int check_entries(const struct flush *flush)
{
    struct git_process *process = flush->process;
    g_autoptr(GitIndex) real = NULL;
    if (may_hide(flush->caller) || process->served)
        hidden_release(look_again(flush, &real));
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

int guard_index(const struct flush *flush)
{
    int error = check_entries(flush);
    if (!error && (flush->process->command.traits & RESTAGES))
        adopt_staged(flush);
    return error;
}
