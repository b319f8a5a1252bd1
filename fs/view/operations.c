/* An unfinished merge, rebase or the like is for its maker to conclude. */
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

int guard_unfinished(const struct caller *caller, const struct git_process *process, struct refusal *refusal)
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
    return caller->own_view && (traits & CONCLUDES) ? guard_unfinished(caller, process, refusal) : 0;
}

char *rebased_branch(const char *root)
{
    AUTO_FD directory = repository_open(root);
    AUTO_FD file = open_beneath(
        directory, has_entry(directory, "rebase-merge") ? "rebase-merge/head-name" : "rebase-apply/head-name",
        O_RDONLY | O_NONBLOCK, 0);
    return file < 0 ? NULL : git_line(read_all(file, 4096));
}
