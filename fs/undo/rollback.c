/* Playing a journal backwards, without undoing anything that another process wrote. */
#include "fs/git/git.h"
#include "fs/undo/journal.h"
#include "fs/util/path.h"

#include <stdio.h>

enum { MOST_NAMED = 5 };

struct rollback {
    const struct tree *tree;
    struct lockdb *db;
    struct journal *journal;
    int64_t agent;
    GPtrArray *left; /* paths */
};

bool is_head_or_branch(const char *path)
{
    return is_git_path(path) && !strstr(path, "/logs/") &&
           (same(path_name(path), "HEAD") || strstr(path, "/refs/heads/"));
}

static bool is_history(const char *path)
{
    return is_head_or_branch(path) ||
           (is_git_path(path) && (same(path_name(path), "index") || g_str_has_suffix(path, "/logs/HEAD")));
}

static bool is_change(const struct entry *entry)
{
    return entry->moved_to || entry->before != entry->after;
}

/* If the command moved HEAD and someone went on from there, taking back any part would pull that work apart.
 */
static const char *built_upon(const struct rollback *rollback)
{
    const char *foreign = NULL;
    bool moved_head = false;
    for (unsigned i = 0; i < rollback->journal->entries->len; i++) {
        const struct entry *entry = rollback->journal->entries->pdata[i];
        if (entry->moved_to || !is_change(entry) || !is_history(entry->path))
            continue;
        moved_head |= is_head_or_branch(entry->path);
        if (entry->foreign || state_at(rollback->tree, entry->path) != entry->after)
            foreign = entry->path;
    }
    return moved_head ? foreign : NULL;
}

static int open_parent(const struct rollback *rollback, const char *path)
{
    g_autofree char *parent = path_parent(path);
    return tree_open(rollback->tree, parent, O_PATH | O_DIRECTORY);
}

static bool is_free(const struct rollback *rollback, const char *path, uint64_t inode)
{
    struct lock_target target = {path, inode, REACH_BENEATH | REACH_RESERVED};
    g_autoptr(LockdbLock) lock = lockdb_conflict(rollback->db, rollback->agent, &target);
    return !lock;
}

static int move_back(const struct rollback *rollback, const struct entry *entry)
{
    AUTO_FD from = open_parent(rollback, entry->path);
    AUTO_FD to = open_parent(rollback, entry->moved_to);
    if (!is_free(rollback, entry->path, 0) || !is_free(rollback, entry->moved_to, 0))
        return -EBUSY;
    int error =
        checked(renameat2(to, path_name(entry->moved_to), from, path_name(entry->path), RENAME_NOREPLACE));
    if (!error) {
        lockdb_move_begin(rollback->db, rollback->agent, entry->moved_to, entry->path, false);
        lockdb_move_finish(rollback->db, "git");
    }
    return error;
}

static int put_back(const struct rollback *rollback, const struct entry *entry, int parent)
{
    const char *name = path_name(entry->path);
    int error = 0;
    if (entry->after == STATE_DIRECTORY)
        error = checked(unlinkat(parent, name, AT_REMOVEDIR));
    else if (entry->after != STATE_ABSENT && !entry->saved)
        error = checked(unlinkat(parent, name, 0));
    if (!error && entry->saved)
        return saved_restore(&rollback->journal->saved, entry->saved, entry->links, parent, name);
    if (error || entry->before != STATE_DIRECTORY)
        return error == -ENOTEMPTY && entry->before == STATE_ABSENT ? 0 : error;
    if (mkdirat(parent, name, 0700) < 0)
        return -errno;
    AUTO_FD directory = open_beneath(parent, name, O_RDONLY | O_DIRECTORY, 0);
    (void)!fchown(directory, entry->uid, entry->gid);
    return checked(fchmod(directory, entry->mode));
}

static void fix_lock(const struct rollback *rollback, const struct entry *entry, int parent)
{
    g_autoptr(GPtrArray) locks = lockdb_locks(rollback->db, &(struct lock_target){.path = entry->path}, 0, 1);
    const struct lock *lock = locks->len ? locks->pdata[0] : NULL;
    if (lock && entry->locked && lock->holder_id == rollback->agent && !(lock->flags & LOCK_PINNED))
        lockdb_release(rollback->db, lock, "its git command was undone");
    else
        lockdb_rekey(rollback->db, rollback->agent, entry->path,
                     lockdb_inode(parent, path_name(entry->path)));
}

static int undo_entry(const struct rollback *rollback, const struct entry *entry)
{
    if (entry->moved_to)
        return move_back(rollback, entry);
    AUTO_FD parent = open_parent(rollback, entry->path);
    if (is_change(entry)) {
        bool untouched = !entry->foreign && state_at(rollback->tree, entry->path) == entry->after;
        if (!untouched || !is_free(rollback, entry->path, lockdb_inode(parent, path_name(entry->path))))
            return -EBUSY;
        int error = parent < 0 ? parent : put_back(rollback, entry, parent);
        if (error)
            return error;
    } else if (entry->saved) {
        saved_drop(&rollback->journal->saved, entry->saved);
    }
    fix_lock(rollback, entry, parent);
    return 0;
}

static char *report(const struct rollback *rollback, const char *foreign)
{
    GString *text = g_string_new(NULL);
    if (foreign) {
        g_string_printf(text,
                        "the git command was stopped but stays partly applied: another process wrote %s "
                        "meanwhile, and that is never undone",
                        foreign);
    } else if (rollback->left->len) {
        g_string_assign(text,
                        "the git command was stopped and undone, but stays partly applied where another "
                        "process wrote meanwhile:");
        for (unsigned i = 0; i < MIN(rollback->left->len, MOST_NAMED); i++)
            g_string_append_printf(text, "%s %s", i ? "," : "", (const char *)rollback->left->pdata[i]);
        if (rollback->left->len > MOST_NAMED)
            g_string_append_printf(text, " and %u more", rollback->left->len - MOST_NAMED);
    } else {
        g_string_assign(text, "the git command was stopped and undone: nothing was changed");
    }
    g_autofree char *place = saved_publish(rollback->tree, &rollback->journal->saved);
    if (place)
        g_string_append_printf(text, ". The earlier versions are kept in %s", place);
    return g_string_free(text, false);
}

char *journal_roll_back(const struct tree *tree, struct lockdb *db, struct journal *journal, int64_t agent,
                        GPtrArray *restored)
{
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    struct rollback rollback = {tree, db, journal, agent, left};
    const char *foreign = built_upon(&rollback);
    for (unsigned i = journal->entries->len; !foreign && i-- > 0;) {
        const struct entry *entry = journal->entries->pdata[i];
        if (undo_entry(&rollback, entry) < 0 &&
            !g_ptr_array_find_with_equal_func(left, entry->path, g_str_equal, NULL))
            g_ptr_array_add(left, entry->path);
        g_ptr_array_add(restored, g_strdup(entry->path));
        if (entry->moved_to)
            g_ptr_array_add(restored, g_strdup(entry->moved_to));
    }
    return report(&rollback, foreign);
}
