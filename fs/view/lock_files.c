/* Who made each of git's lock files: a live git's is protected, and a dead one's is cleared. */
#include "fs/gate/section.h"
#include "fs/git/layout.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

/* Maintenance hands its lock files to a child and exits, and they are in no command's way. */
static bool is_lock_file(const char *path)
{
    if (!path || !g_str_has_suffix(path, ".lock"))
        return false;
    struct git_file git = git_file_at(guard.tree, path);
    return git.name && !path_within(path + git.name, "objects") && !g_str_has_prefix(path + git.name, "gc.");
}

static bool is_removed(const struct change *change)
{
    return change->operation == OP_UNLINK || change->operation == OP_RENAME ||
           change->operation == OP_TAKE_BACK;
}

/* A hook's `git add` puts a new file in the place of the index.lock that `git commit -a` has made. */
static void note_replaced(const char *path, uint64_t inode)
{
    g_autoptr(GPtrArray) uses = lockdb_uses(guard.db, path, false);
    struct use *use = uses->len ? uses->pdata[0] : NULL;
    if (!use || !use->alive)
        return;
    use->inode = inode;
    lockdb_use_add(guard.db, use);
}

void lock_file_note(const struct change *change)
{
    const struct caller *caller = change->caller;
    const struct end *end = &change->ends[0];
    if ((change->operation != OP_CREATE && !is_removed(change)) || !is_lock_file(end->path))
        return;
    if (change->operation == OP_CREATE && caller->is_git)
        lockdb_use_add(guard.db, &(struct use){end->path, end->inode, caller->life, caller->agent.name,
                                               caller->program, true});
    else
        lockdb_use_remove(guard.db, end->path, NULL);
    if (change->operation == OP_RENAME && is_lock_file(change->ends[1].path))
        note_replaced(change->ends[1].path, end->inode);
}

int lock_file_check(struct change *change, const struct end *end)
{
    const struct caller *caller = change->caller;
    if (!is_removed(change) || end != change->ends || !is_lock_file(end->path))
        return 0;
    g_autoptr(GPtrArray) uses = lockdb_uses(guard.db, end->path, false);
    const struct use *use = uses->len ? uses->pdata[0] : NULL;
    if (!use || !use->alive || use->inode != end->inode || use->life.pid == caller->life.pid)
        return 0;
    return refuse_for(
        &change->refusal, caller, end->path, use->agent,
        "%s belongs to %s of %s (process %d), which is still running. Leave it: your git commands wait "
        "for their turn",
        end->path, use->program, use->agent, (int)use->life.pid);
}

bool is_above(const struct caller *caller, const struct life *life)
{
    struct process process;
    for (bool more = process_read(caller->pid, &process); more; more = process_climb(&process) == CLIMBED)
        if (process.pid == life->pid && process.start == life->start)
            return true;
    return false;
}

/* Through the gate, as the undo removes a file. */
static void clear(const struct caller *caller, const struct use *use)
{
    struct change change = {.operation = OP_TAKE_BACK, .caller = caller, .undoing = true};
    const struct end *end = change.ends;
    do {
        if (gate_enter(&change))
            continue;
        if (gate_resolve(change.ends, use->path) == 0 && lockdb_inode(end->fd, "") == use->inode)
            gate_finish(&change, gate_admit(&change) ?: checked(unlinkat(end->parent, end->name, 0)));
        else
            lockdb_use_remove(guard.db, use->path, &use->life);
    } while (gate_leave(&change));
    refusal_clear(&change.refusal);
}

GPtrArray *lock_files_clear(const struct caller *caller, const char *directory, bool *unknown)
{
    g_autofree char *index_lock = path_join(directory, "index.lock");
    GPtrArray *uses = g_ptr_array_new();
    uint64_t index_inode = 0;
    struct section section = SECTION;
    while (section_next(&section)) {
        g_ptr_array_unref(uses);
        uses = lockdb_uses(guard.db, directory, true);
        index_inode = guard_inode_at(index_lock);
    }
    *unknown = index_inode != 0;
    for (unsigned i = uses->len; i-- > 0;) {
        const struct use *use = uses->pdata[i];
        *unknown &= use->inode != index_inode;
        /* The others are of submodules and linked worktrees, which have turns of their own. */
        bool here = use->inode && git_file_at(guard.tree, use->path).name == strlen(directory) + 1;
        if (here && !use->alive)
            clear(caller, use);
        if (!here || !use->alive || guard_inode_at(use->path) != use->inode || is_above(caller, &use->life))
            g_ptr_array_remove_index(uses, i);
    }
    return uses;
}
