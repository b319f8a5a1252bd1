/* Playing a journal backwards through the gate, an entry to a section, without undoing what others wrote. */
#include "fs/gate/keep/keep.h"
#include "fs/gate/pass.h"
#include "fs/gate/section.h"
#include "fs/undo/journal.h"
#include "fs/util/path.h"

#include <stdio.h>

enum { SLICE = 4 /* ms */ };

struct rollback {
    struct journal *journal;
    const struct caller *caller;
    struct outcome outcome;
    GHashTable *named;   /* the paths in `outcome.left` */
    struct entry *entry; /* that is passing the gate */
    struct trail trail;
    int copy;       /* see saved_prepare */
    int64_t yields; /* when those who wait next go first */
};

static int restore_access(const struct entry *entry, int parent)
{
    AUTO_FD directory = open_beneath(parent, path_name(entry->path), O_RDONLY | O_DIRECTORY, 0);
    (void)!fchown(directory, entry->uid, entry->gid);
    return checked(fchmod(directory, entry->mode));
}

/*
 * What comes back may be a copy, with a state of its own. That is no other process's write, to a successor or
 * to the earlier entries that a file has if the command changed it before moving its directory.
 */
static int restore_file(const struct rollback *rollback, struct entry *entry, int parent, const char *name)
{
    AUTO_FD saved = saved_open(&rollback->journal->saved, entry->saved);
    if (saved < 0)
        return saved;
    uint64_t state = state_of(rollback->copy >= 0 ? rollback->copy : saved);
    struct entry *earlier = trail_leading_to(&rollback->trail, entry);
    if (earlier)
        earlier->after = state;
    handover_fence();
    entry->before = state;
    return saved_restore(&rollback->journal->saved, entry->saved, rollback->copy, parent, name);
}

static int put_back(const struct rollback *rollback, struct entry *entry, int parent, const char *name)
{
    if (entry->git.kind == KIND_LOCK_FILE) {
        HOLD(&undo.mutex);
        g_hash_table_remove(rollback->journal->lock_files, entry->path);
    }
    int error = 0;
    if (entry->after == STATE_DIRECTORY)
        error = checked(unlinkat(parent, name, AT_REMOVEDIR));
    else if (entry->after != STATE_ABSENT && !entry->saved)
        error = unlinkat(parent, name, 0) == 0 || errno == ENOENT ? 0 : -errno;
    if (!error && entry->saved)
        return restore_file(rollback, entry, parent, name);
    if (error || entry->before != STATE_DIRECTORY)
        return error == -ENOTEMPTY && entry->before == STATE_ABSENT ? 0 : error;
    entry->remade = true;
    handover_fence();
    return checked(mkdirat(parent, name, 0700)) ?: restore_access(entry, parent);
}

static int apply(const struct change *change)
{
    const struct rollback *rollback = change->data;
    struct entry *entry = rollback->entry;
    const struct end *ends = change->ends;
    if (entry->moved_to) {
        entry->remade = true;
        handover_fence();
        return checked(
            renameat2(ends[0].parent, ends[0].name, ends[1].parent, ends[1].name, RENAME_NOREPLACE));
    }
    uint64_t state = state_of(ends->fd);
    /* A predecessor got no further. */
    if (entry->remade && state == STATE_DIRECTORY)
        return restore_access(entry, ends->parent);
    /* An object that someone has written again is as good as the one that was removed. */
    if (!is_change(entry) || state == entry->before ||
        (entry->git.kind == KIND_OBJECT && entry->saved && state != entry->after)) {
        saved_drop(&rollback->journal->saved, entry->saved);
        return 0;
    }
    return entry->foreign || state != entry->after ? -EBUSY
                                                   : put_back(rollback, entry, ends->parent, ends->name);
}

static int take_back(struct rollback *rollback, struct entry *entry, const char *path)
{
    struct change change = {
        .operation = entry->moved_to ? OP_RENAME
                     : entry->saved  ? OP_PUT_BACK
                                     : OP_TAKE_BACK,
        .caller = rollback->caller,
        .undoing = true,
        .unlocks = entry->locked,
        .data = rollback,
    };
    rollback->entry = entry;
    int error = gate_pass(&change, entry->moved_to ?: path, entry->moved_to ? path : NULL, apply);
    rollback->outcome.obstacle = g_steal_pointer(&change.refusal.why);
    refusal_clear(&change.refusal);
    if (lockdb_now() >= rollback->yields) {
        lockdb_yield(guard.db);
        rollback->yields = lockdb_now() + SLICE;
    }
    return error;
}

static int undo_entry(struct rollback *rollback, struct entry *entry)
{
    struct journal *journal = rollback->journal;
    if (!is_change(entry)) {
        saved_drop(&journal->saved, entry->saved);
        if (entry->locked)
            take_back(rollback, entry, entry->path);
        return 0;
    }
    if (entry->stays || table_is_needed(entry))
        return -EBUSY;
    int error = entry->after == STATE_ABSENT ? 0 : tables_failure(journal, entry);
    journal->refs_stay |= error != 0;
    /* With a stash that stays dropped, say, the file may be the last copy of somebody's work. */
    bool precious = g_hash_table_remove(journal->typed, entry->path) ||
                    (journal->refs_stay && entry->git.kind == KIND_WORK_TREE);
    if (!error && precious)
        error = journal_keep(journal, entry->path, INT64_MAX);
    if (!error && entry->saved)
        error = saved_set_apart(&journal->saved, entry->saved, entry->links);
    rollback->copy = !error && entry->saved ? saved_prepare(guard.tree, &journal->saved, entry->saved,
                                                            entry->path, entry->after != STATE_ABSENT)
                                            : -1;
    g_autofree char *path = path_to_restore(journal, entry);
    error = error ?: take_back(rollback, entry, path);
    /* A predecessor has renamed it. */
    if (error == -ENOENT && entry->moved_to && entry->remade && state_at(path) == STATE_DIRECTORY)
        error = 0;
    close_fd(&rollback->copy);
    undo.restored(path);
    if (entry->moved_to)
        undo.restored(entry->moved_to);
    return error;
}

static void finish_entry(struct rollback *rollback, struct entry *entry)
{
    struct outcome *outcome = &rollback->outcome;
    if (outcome->obstacle)
        return;
    int error = entry->error = entry->undone ? entry->error : undo_entry(rollback, entry);
    handover_fence();
    entry->undone = true;
    if (error && g_hash_table_add(rollback->named, entry->path))
        g_ptr_array_add(outcome->left, entry->path);
    if (error && error != -EBUSY && error != -ENOENT && error != -EEXIST && error != -ENOTEMPTY)
        outcome->error = error;
}

/* Newest first. But others go on reading, so a new table waits until its list has gone back. */
static void undo_entries(struct rollback *rollback)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (unsigned i = rollback->journal->entries->len; !rollback->outcome.obstacle && i-- > 0;) {
        struct entry *entry = rollback->journal->entries->pdata[i];
        if (table_is_needed(entry))
            g_ptr_array_add(waiting, entry);
        else
            finish_entry(rollback, entry);
        for (unsigned j = is_table_list(entry->path, entry->git) ? waiting->len : 0; j-- > 0;)
            if (!table_is_needed(waiting->pdata[j]))
                finish_entry(rollback, g_ptr_array_remove_index(waiting, j));
    }
    for (unsigned j = 0; j < waiting->len; j++)
        finish_entry(rollback, waiting->pdata[j]);
}

/* Once the changes under way have ended, the journal is the roll-back's alone. False if another was first. */
static bool take_over(struct journal *journal, char **obstacle)
{
    bool first = false;
    struct section section = SECTION;
    while (section_next(&section)) {
        lockdb_fence_all(guard.db);
        first |= journal_close(journal);
    }
    if (section.error && (first |= journal_close(journal)))
        *obstacle = g_strdup(lockdb_why());
    return first;
}

char *journal_roll_back(struct journal *journal, const struct caller *caller)
{
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    struct rollback rollback = {journal, caller, .outcome.left = left, .named = named, .copy = -1};
    struct outcome *outcome = &rollback.outcome;
    lockdb_barrier(guard.db, true);
    bool first = take_over(journal, &outcome->obstacle);
    if (first && !outcome->obstacle && !caller->is_difftool) {
        rollback.trail = trail_of(journal);
        /* Half way through, the roll-back's own changes would look like another's. */
        outcome->obstacle = journal->planned ? NULL : conflicts_find(journal, &rollback.trail);
        if (!journal->planned && !outcome->obstacle)
            tables_rename(journal, &rollback.trail);
        journal->planned = !outcome->obstacle;
        undo_entries(&rollback);
        trail_clear(&rollback.trail);
    }
    lockdb_barrier(guard.db, false);
    g_autofree char *obstacle G_GNUC_UNUSED = outcome->obstacle;
    if (!first)
        return NULL;
    /* Left to go on, it would only warn, and then delete that directory. */
    if (caller->is_difftool)
        return g_strdup(
            "git difftool was stopped, and nothing was undone. All that was typed is still in its "
            "temporary directory, git-difftool.* in $TMPDIR or /tmp");
    g_autofree char *place = saved_publish(guard.tree, &journal->saved, caller->family.name);
    struct record undone = record_by(caller, RECORD_UNDONE, "");
    if (!outcome->obstacle && !left->len && !g_hash_table_size(journal->by_tools))
        record_in_section(&undone);
    outcome->place = place;
    return outcome_text(journal, outcome);
}
