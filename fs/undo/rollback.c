/* Playing a journal backwards, without undoing anything that another process wrote. */
#include "fs/undo/journal.h"
#include "fs/util/path.h"

#include <stdio.h>

enum { MOST_NAMED = 5 };

struct rollback {
    struct journal *journal;
    int64_t agent;
    struct conflicts conflicts;
    GPtrArray *left; /* paths */
    int error;       /* the last cause of that, other than another process's write */
};

static int open_parent(const char *path)
{
    g_autofree char *parent = path_parent(path);
    return tree_open(undo.tree, parent, O_PATH | O_DIRECTORY);
}

static bool is_free(const struct rollback *rollback, const char *path, uint64_t inode, unsigned reach)
{
    struct lock_target target = {path, inode, reach | REACH_RESERVED};
    g_autoptr(LockdbLock) lock = lockdb_conflict(undo.db, rollback->agent, &target);
    return !lock && !lockdb_status(undo.db);
}

static int move_back(const struct rollback *rollback, const struct entry *entry)
{
    AUTO_FD from = open_parent(entry->path);
    AUTO_FD to = open_parent(entry->moved_to);
    if (!is_free(rollback, entry->path, 0, REACH_BENEATH) ||
        !is_free(rollback, entry->moved_to, 0, REACH_BENEATH))
        return -EBUSY;
    int error =
        checked(renameat2(to, path_name(entry->moved_to), from, path_name(entry->path), RENAME_NOREPLACE));
    if (!error) {
        lockdb_move_begin(undo.db, rollback->agent, entry->moved_to, entry->path, false);
        lockdb_move_finish(undo.db, "git");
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
    g_autoptr(GPtrArray) locks = lockdb_locks(undo.db, &(struct lock_target){.path = entry->path}, 0, 1);
    const struct lock *lock = locks->len ? locks->pdata[0] : NULL;
    if (lock && entry->locked && lock->holder_id == rollback->agent && !(lock->flags & LOCK_PINNED))
        lockdb_release(undo.db, lock, "its git command was undone");
    else
        lockdb_rekey(undo.db, rollback->agent, entry->path, lockdb_inode(parent, path_name(entry->path)));
}

static int undo_change(const struct rollback *rollback, const struct entry *entry, int parent)
{
    if (g_hash_table_contains(rollback->conflicts.stays, entry))
        return -EBUSY;
    uint64_t state = state_at(entry->path);
    /* An object that someone has written again is as good as the one that was removed. */
    if (state == entry->before || (entry->git.kind == KIND_OBJECT && entry->saved && state != entry->after)) {
        saved_drop(&rollback->journal->saved, entry->saved);
        return 0;
    }
    /* Only a file at this name would be in the way of a lock beneath it. */
    unsigned reach = entry->saved ? REACH_BENEATH : 0;
    if (entry->foreign || state != entry->after ||
        !is_free(rollback, entry->path, lockdb_inode(parent, path_name(entry->path)), reach))
        return -EBUSY;
    /* With a stash that stays dropped, say, the file may be the last copy of somebody's work. */
    bool precious = g_hash_table_remove(rollback->journal->typed, entry->path) ||
                    (rollback->conflicts.refs_stay && entry->git.kind == KIND_WORK_TREE);
    int error = precious ? journal_keep(rollback->journal, entry->path) : 0;
    return error ?: parent < 0 ? parent : put_back(rollback, entry, parent);
}

static int undo_entry(const struct rollback *rollback, const struct entry *entry)
{
    if (entry->moved_to)
        return move_back(rollback, entry);
    AUTO_FD parent = open_parent(entry->path);
    int error = is_change(entry) ? undo_change(rollback, entry, parent) : 0;
    if (!is_change(entry) && entry->saved)
        saved_drop(&rollback->journal->saved, entry->saved);
    if (!error)
        fix_lock(rollback, entry, parent);
    return error;
}

static void append_paths(GString *text, GPtrArray *paths)
{
    for (unsigned i = 0; i < MIN(paths->len, MOST_NAMED); i++)
        g_string_append_printf(text, "%s %s", i ? "," : "", (const char *)paths->pdata[i]);
    if (paths->len > MOST_NAMED)
        g_string_append_printf(text, " and %u more", paths->len - MOST_NAMED);
}

static GPtrArray *changed_by_tools(const struct journal *journal)
{
    GPtrArray *paths = g_ptr_array_new();
    GHashTableIter position;
    g_hash_table_iter_init(&position, journal->by_tools);
    for (void *path, *before; g_hash_table_iter_next(&position, &path, &before);)
        if (state_at(path) != *(uint64_t *)before)
            g_ptr_array_add(paths, path);
    return paths;
}

static char *report(const struct rollback *rollback)
{
    GString *text = g_string_new("the git command was stopped ");
    g_autoptr(GPtrArray) by_tools = changed_by_tools(rollback->journal);
    bool whole = !rollback->conflicts.obstacle && !rollback->left->len;
    if (rollback->conflicts.obstacle) {
        g_string_append_printf(text, "but stays partly applied: %s", rollback->conflicts.obstacle);
    } else if (rollback->left->len && rollback->error) {
        g_string_append_printf(text,
                               "and undone, but stays partly applied (%s):", g_strerror(-rollback->error));
        append_paths(text, rollback->left);
    } else if (rollback->left->len) {
        g_string_append(text, "and undone, but stays partly applied where another process wrote meanwhile:");
        append_paths(text, rollback->left);
    } else if (by_tools->len) {
        g_string_append(text, "and undone, except for what its hooks or tools wrote:");
        append_paths(text, by_tools);
    } else {
        g_string_append(text, "and undone: nothing was changed");
    }
    g_autofree char *place = saved_publish(undo.tree, &rollback->journal->saved);
    if (place)
        g_string_append_printf(text, ". %s kept in %s",
                               whole ? "What its editor or hooks wrote for git is" : "The other versions are",
                               place);
    return g_string_free(text, false);
}

char *journal_roll_back(struct journal *journal, const struct caller *caller, GPtrArray *restored)
{
    /* Left to go on, it would only warn, and then delete that directory. */
    if (caller->is_difftool)
        return g_strdup(
            "git difftool was stopped, and nothing was undone. All that was typed is still in its "
            "temporary directory, git-difftool.* in $TMPDIR or /tmp");
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    struct rollback rollback = {journal, caller->agent.id, conflicts_find(journal), left, 0};
    for (unsigned i = journal->entries->len; !rollback.conflicts.obstacle && i-- > 0;) {
        /* Without the store, nobody can tell whose files these are by now. */
        if (lockdb_verify(undo.db)) {
            rollback.conflicts.obstacle = g_strdup(lockdb_why());
            break;
        }
        const struct entry *entry = journal->entries->pdata[i];
        int error = undo_entry(&rollback, entry);
        if (error && g_hash_table_add(named, entry->path))
            g_ptr_array_add(left, entry->path);
        if (error != -EBUSY && error != -ENOENT && error != -EEXIST && error != -ENOTEMPTY)
            rollback.error = error ?: lockdb_status(undo.db) ?: rollback.error;
        g_ptr_array_add(restored, g_strdup(entry->path));
        if (entry->moved_to)
            g_ptr_array_add(restored, g_strdup(entry->moved_to));
    }
    char *text = report(&rollback);
    g_free(rollback.conflicts.obstacle);
    g_hash_table_destroy(rollback.conflicts.stays);
    return text;
}
