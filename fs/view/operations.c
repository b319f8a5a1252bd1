/* An unfinished merge, rebase or the like is for its maker to conclude. */
#include "fs/gate/section.h"
#include "fs/git/head.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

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

char *other_operating(const struct caller *caller, const char *directory, bool *live)
{
    g_autoptr(GHashTable) made = made_by_all(MADE_OPERATION), others = others_of(caller);
    const char *maker = g_hash_table_lookup(made, directory);
    if (maker && live)
        *live = g_hash_table_lookup(others, maker);
    return maker && g_hash_table_contains(others, maker) ? g_strdup(maker) : NULL;
}

int guard_unfinished(const struct caller *caller, const struct git_process *process, struct refusal *refusal)
{
    const char *operation = unfinished_operation(process->root);
    bool live = false;
    g_autofree char *maker = operation ? other_operating(caller, process->directory, &live) : NULL;
    if (!maker)
        return 0;
    g_autoptr(GHashTable) passed = live ? NULL : passed_for(NULL, process->root);
    return refuse_for(
        refusal, caller, process->directory, maker,
        "the git %s of %s is unfinished, and this would conclude or spoil it. %s%s, or commit your work "
        "aside: axisfs commit --branch BRANCH -m MESSAGE",
        operation, maker,
        live ? "Try again when it is finished"
             : "That agent has ended, so ask the user to finish or abort it",
        passed ? " (axisfs start git rebase --continue, or --abort)" : "");
}

static void note_operating(const struct caller *caller, const char *directory)
{
    struct section section = SECTION;
    while (section_next(&section)) {
        lockdb_made_add(guard.db, MADE_OPERATION, directory, caller->family.name);
        if (caller->own_view)
            lockdb_made_add(guard.db, MADE_HOLDING_OPERATION, directory, caller->family.name);
    }
}

int guard_operation(const struct caller *caller, const struct git_process *process, struct refusal *refusal)
{
    unsigned traits = process->command.traits;
    if ((traits & OPERATES) && !unfinished_operation(process->root)) {
        note_operating(caller, process->directory);
        passed_forget(process->root);
    }
    int error = caller->own_view && (traits & CONCLUDES) ? guard_unfinished(caller, process, refusal) : 0;
    return error ?: guard_resuming(caller, process, refusal);
}

/* Others cannot commit until it is over, and it could neither go on nor back past a file that they held. */
void keep_operating(const char *root, GPtrArray *locks)
{
    g_autofree char *directory = unfinished_operation(root) ? repository_git_path(root) : NULL;
    if (!directory)
        return;
    g_autoptr(GHashTable) made = made_by_all(MADE_OPERATION), holding = made_by_all(MADE_HOLDING_OPERATION);
    const char *maker = g_hash_table_lookup(made, directory);
    if (!maker || !same(maker, g_hash_table_lookup(holding, directory)))
        return;
    for (unsigned i = locks->len; i-- > 0;)
        if (path_within(((const struct lock *)locks->pdata[i])->holder, maker))
            g_ptr_array_remove_index_fast(locks, i);
}

char *operation_file(const char *root, const char *name)
{
    AUTO_FD directory = repository_open(root);
    AUTO_FD file = open_beneath(directory, name, O_RDONLY | O_NONBLOCK, 0);
    return file < 0 ? NULL : git_line(read_all(file, 4096));
}

char *rebased_branch(const char *root)
{
    return operation_file(root, "rebase-merge/head-name") ?: operation_file(root, "rebase-apply/head-name");
}
