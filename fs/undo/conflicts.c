/* Files of a git directory depend on each other, so a write to one can forbid undoing the others. */
#include "fs/undo/journal.h"
#include "fs/util/path.h"

#define WRITTEN_MEANWHILE "another process wrote %s meanwhile, and that is never undone"

static const char *name_of(const struct entry *entry)
{
    return entry->path + entry->git.name;
}

/* git makes and removes the directories of refs as it needs them. */
static bool changes_history(const struct entry *entry)
{
    return (entry->git.kind == KIND_REF || entry->git.kind == KIND_INDEX) && is_change(entry) &&
           (entry->before | entry->after) != STATE_DIRECTORY;
}

/* Also where the command has moved a file's directory between two of its changes to it. */
static void note_foreign(const struct trail *trail)
{
    GHashTableIter position;
    g_hash_table_iter_init(&position, trail->earlier);
    for (void *later, *entry; g_hash_table_iter_next(&position, &later, &entry);)
        if (changes_history(entry) && ((struct entry *)entry)->after != ((struct entry *)later)->before)
            ((struct entry *)entry)->foreign = true;
}

/* A git that has the file's lock has read it, and is about to write what it made of that. */
static bool was_written(const struct journal *journal, const struct trail *trail, const struct entry *entry)
{
    if (table_is_unlisted(entry))
        return false;
    const char *path = g_hash_table_lookup(trail->now, entry);
    if (entry->foreign || !path || g_hash_table_lookup(trail->last, path) != entry)
        return entry->foreign;
    g_autofree char *lock = g_strconcat(path, ".lock", NULL);
    HOLD(&undo.mutex);
    return state_at(path) != entry->after ||
           (state_at(lock) != STATE_ABSENT && !g_hash_table_contains(journal->lock_files, lock));
}

/* A ref is undone with its log or not at all. Where refs share files, that goes for all of them. */
static char *unit_of(const struct journal *journal, const struct entry *entry)
{
    g_autofree char *directory = g_strndup(entry->path, entry->git.name);
    g_autofree char *packed = g_strconcat(directory, "packed-refs", NULL);
    const struct entry *packing = g_hash_table_lookup(journal->by_path, packed);
    if (path_within(name_of(entry), "reftable") || (packing && is_change(packing)))
        return g_steal_pointer(&directory);
    return g_strconcat(directory, path_within(name_of(entry), "logs") ?: name_of(entry), NULL);
}

/* If the command moved HEAD and someone went on from there, taking back any part would pull that work apart.
 */
static bool is_built_upon(const struct journal *journal, const struct entry *written, const char *unit)
{
    const char *name = unit + written->git.name;
    return journal->moves_head && (written->git.kind == KIND_INDEX || !*name || is_head_or_branch(name));
}

static char *find_written(const struct journal *journal, const struct trail *trail, GHashTable *units)
{
    g_autofree char *stranger = created_find_stranger(journal);
    if (stranger)
        return g_strdup_printf(WRITTEN_MEANWHILE, stranger);
    bool pruned = prunes_count() != journal->prunes;
    for (unsigned i = 0; i < journal->entries->len; i++) {
        const struct entry *entry = journal->entries->pdata[i];
        if (pruned && changes_history(entry))
            return g_strdup("another process removed objects meanwhile, which the earlier state may need");
        if (!changes_history(entry) || !was_written(journal, trail, entry))
            continue;
        g_autofree char *unit = entry->git.kind == KIND_REF ? unit_of(journal, entry) : g_strdup(entry->path);
        if (is_built_upon(journal, entry, unit))
            return g_strdup_printf(WRITTEN_MEANWHILE,
                                   (char *)g_hash_table_lookup(trail->now, entry) ?: entry->path);
        /* An index that another wrote between two of the command's goes back to that one's. */
        if (entry->git.kind == KIND_REF || !entry->foreign)
            g_hash_table_add(units, g_steal_pointer(&unit));
    }
    return NULL;
}

char *conflicts_find(struct journal *journal, const struct trail *trail)
{
    g_autoptr(GHashTable) units = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    note_foreign(trail);
    tables_note_removals(journal);
    char *obstacle = find_written(journal, trail, units);
    for (unsigned i = 0; g_hash_table_size(units) && i < journal->entries->len; i++) {
        struct entry *entry = journal->entries->pdata[i];
        if (!changes_history(entry))
            continue;
        g_autofree char *unit = entry->git.kind == KIND_REF ? unit_of(journal, entry) : g_strdup(entry->path);
        if (g_hash_table_contains(units, unit)) {
            entry->stays = true;
            journal->refs_stay |= entry->git.kind == KIND_REF;
        }
    }
    return obstacle;
}
