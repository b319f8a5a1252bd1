/*
 * Work that git makes without writing a file, as `git reset HEAD~`, `git rm --cached` and a conflict in a
 * binary file do. It would be nobody's, and so in everybody's view.
 */
#include "fs/gate/keep/keep.h"
#include "fs/gate/keep/keeper.h"
#include "fs/gate/section.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

enum { PATIENCE = 20000 /* ms */, BATCH = 32 };

/* The caller's own are taken again, since a commit may be about to end their ownership. */
static bool is_free(const struct caller *caller, const char *path)
{
    g_autoptr(GPtrArray) all = history_work_at(path);
    const char *owner = all->len ? ((const struct work *)all->pdata[0])->owner : NULL;
    struct stat file;
    return (!owner || same(owner, caller->family.name)) &&
           !(tree_stat(guard.tree, path, &file) == 0 && S_ISDIR(file.st_mode));
}

void adopt(const struct flush *flush, const GPtrArray *names)
{
    if (names->len == 0 || keeper_enter(PATIENCE))
        return;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *path = path_join(flush->process->root, names->pdata[i]);
        if (is_free(flush->caller, path))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    history_unlock();
    unsigned next = 0;
    struct section section = SECTION;
    while (paths->len && section_next(&section)) {
        for (unsigned last = MIN(next + BATCH, paths->len); next < last; next++)
            keep_take_over(flush->caller, paths->pdata[next]);
        section.again = next < paths->len;
    }
}

void adopt_staged(const struct flush *flush, bool only_conflicts)
{
    struct git_process *process = flush->process;
    AUTO_FD directory = tree_open(guard.tree, process->directory, O_PATH | O_DIRECTORY);
    AUTO_FD fd = -1;
    g_autoptr(GitIndex) written = index_read(flush->fd, directory);
    g_autoptr(GitIndex) real = written && (!only_conflicts || index_has_flag(written, ENTRY_STAGE))
                                   ? real_index(process, &fd)
                                   : NULL;
    if (!real)
        return;
    g_autoptr(GPtrArray) changed = index_differences(real, written);
    for (unsigned i = changed->len; i-- > 0;)
        if (process_leaves_out(process, changed->pdata[i]) ||
            (only_conflicts && !index_has_conflict(written, changed->pdata[i])))
            g_ptr_array_remove_index_fast(changed, i);
    keep_staged(process->root, written, changed);
    adopt(flush, changed);
}
