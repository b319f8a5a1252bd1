#include "fs/gate/follow.h"

#include "fs/gate/settle.h"
#include "fs/gate/stale.h"
#include "fs/util/path.h"

static bool moves_directory(const struct change *change)
{
    return is_directory(&change->ends[0]) || is_directory(&change->ends[1]);
}

/* The inode key of what is at `path`; 0 for nothing, or a directory. */
static uint64_t file_at(int directory, const char *path)
{
    AUTO_FD fd = open_beneath(directory, path, O_PATH | O_NOFOLLOW, 0);
    struct stat file;
    return fd >= 0 && fstat(fd, &file) == 0 && !S_ISDIR(file.st_mode) ? lockdb_inode(fd, "") : 0;
}

/* Only the caller's, once the gate has found no other holder there. */
static GPtrArray *locks_beneath(const struct end *end, unsigned most)
{
    return lockdb_locks(guard.db, &(struct lock_target){.path = end->path, .reach = REACH_BENEATH}, 0, most);
}

/* The file that `lock`, beneath `to`, covers once directory `from` has that name. */
static uint64_t arrival(const struct lock *lock, const struct end *from, const struct end *to)
{
    const char *rest = lockdb_beneath(lock->path, to->path);
    return *rest ? file_at(from->fd, rest + 1) : 0;
}

struct lock *follow_conflict(const struct change *change)
{
    const struct end *from = &change->ends[0], *to = &change->ends[1];
    /* In an exchange, the locks beneath each end leave with its files. */
    if (change->operation != OP_RENAME || !is_directory(from))
        return NULL;
    /* Past one page, the store sorts it out after the rename. */
    g_autoptr(GPtrArray) own = locks_beneath(to, LOCKDB_PAGE);
    struct lock *lock = NULL;
    for (unsigned i = 0; !lock && i < own->len; i++)
        lock = lockdb_conflict(guard.db, &change->caller->agent,
                               &(struct lock_target){.inode = arrival(own->pdata[i], from, to)});
    return lock;
}

void follow_begin(const struct change *change)
{
    const struct end *ends = change->ends;
    /* Even between names that take no lock, an open file may be moving into a reservation. */
    lockdb_fence(guard.db, ends[0].inode);
    lockdb_fence(guard.db, ends[1].inode);
    if (moves_directory(change))
        lockdb_move_begin(guard.db, &change->caller->agent, ends[0].path, ends[1].path,
                          change->operation == OP_EXCHANGE);
}

static void follow_directory(const struct change *change, const struct end *from, const struct end *to)
{
    g_autoptr(GPtrArray) own = locks_beneath(to, 2 * LOCKDB_PAGE);
    for (unsigned i = 0; i < own->len; i++) {
        const struct lock *lock = own->pdata[i];
        uint64_t inode = arrival(lock, from, to);
        if (inode && inode != lock->inode)
            lockdb_rekey(guard.db, change->caller->agent.id, lock->path, inode);
    }
}

static void follow_file(const struct change *change, const struct end *from, const struct end *to)
{
    const struct agent *agent = &change->caller->agent;
    /* Exchanged with a directory, the file comes to a name whose reservation has just moved away. */
    if (to->lockable && is_directory(to))
        lockdb_claim(guard.db, agent, &(struct lock_target){to->path, from->inode, 0}, 0, NULL);
    /* Under an exempt name the file has no lock of its own, so the old name's keeps its inode. */
    uint64_t left = file_at(from->parent, from->name);
    if (left || (to->claim && !is_directory(to)) || lockdb_holds(guard.db, agent->id, to->path))
        lockdb_rekey(guard.db, agent->id, from->path, left);
    /* Last, since both names are one lock if they differ only in case. */
    lockdb_rekey(guard.db, agent->id, to->path, from->inode);
}

void follow_finish(const struct change *change)
{
    bool moved = lockdb_move_finish(guard.db, &change->caller->agent);
    if (moves_directory(change))
        settle_later(NULL);
    for (int i = 0; i < (change->operation == OP_EXCHANGE ? 2 : 1); i++) {
        const struct end *from = &change->ends[i], *to = &change->ends[1 - i];
        if (is_directory(from) && !change->caller->is_git)
            stale_note_move(&change->caller->agent, to->path);
        if (!is_directory(from))
            follow_file(change, from, to);
        else if (moved)
            follow_directory(change, from, to);
    }
}

void follow_undo(const struct change *change)
{
    const struct end *end = &change->ends[0];
    int64_t agent = change->caller->agent.id;
    g_autoptr(GPtrArray) locks = lockdb_locks(guard.db, &(struct lock_target){.path = end->path}, 0, 1);
    const struct lock *lock = locks->len ? locks->pdata[0] : NULL;
    if (lock && change->unlocks && lock_is_shared_with(lock, &change->caller->agent) &&
        !(lock->flags & LOCK_PINNED))
        lockdb_release(guard.db, lock, "its git command was undone");
    else if (lock)
        lockdb_rekey(guard.db, agent, end->path, file_at(end->parent, end->name));
}
