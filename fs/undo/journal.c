#include "fs/undo/journal.h"

static GHashTable **table_of(struct journal *journal, enum table table)
{
    GHashTable **tables[] = {[LOCK_FILES] = &journal->lock_files,
                             [TYPED] = &journal->typed,
                             [BY_TOOLS] = &journal->by_tools,
                             [LINKED] = &journal->linked,
                             [CREATED] = &journal->created};
    return tables[table];
}

static void make_tables(struct journal *journal)
{
    journal->entries = g_ptr_array_new_with_free_func(handover_free);
    journal->by_path = g_hash_table_new(g_str_hash, g_str_equal);
    journal->copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (enum table table = LOCK_FILES; table <= CREATED; table++)
        *table_of(journal, table) = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, handover_free);
    journal->users = 1;
}

struct journal *journal_new(const struct life *command)
{
    struct journal *journal = handover_new(sizeof *journal);
    journal->command = *command;
    journal->prunes = journal->pruning = prunes_count();
    make_tables(journal);
    return handover_commit(journal, PIECE_JOURNAL);
}

void journal_free(struct journal *journal)
{
    g_hash_table_destroy(journal->by_path);
    g_hash_table_destroy(journal->copies);
    for (enum table table = LOCK_FILES; table <= CREATED; table++)
        g_hash_table_destroy(*table_of(journal, table));
    g_ptr_array_unref(journal->entries);
    handover_free(journal);
}

static void link_entry(struct journal *journal, struct entry *entry)
{
    entry->path = entry->paths;
    entry->moved_to = entry->moved_to ? strchr(entry->paths, '\0') + 1 : NULL;
    g_ptr_array_add(journal->entries, entry);
    if (entry->current)
        g_hash_table_replace(journal->by_path, entry->path, entry);
}

void journal_add(struct journal *journal, const struct entry *entry)
{
    const char *to = entry->moved_to ?: "";
    struct entry *former = entry->moved_to ? NULL : g_hash_table_lookup(journal->by_path, entry->path);
    struct entry *copy = handover_new(sizeof *copy + strlen(entry->path) + strlen(to) + 2);
    *copy = *entry;
    g_stpcpy(g_stpcpy(copy->paths, entry->path) + 1, to);
    copy->journal = handover_ref(journal);
    copy->place = ++journal->added;
    copy->current = !entry->moved_to;
    link_entry(journal, handover_commit(copy, PIECE_JOURNAL_ENTRY));
    if (former)
        former->current = false;
}

void journal_note(struct journal *journal, enum table table, const char *key, uint64_t value)
{
    struct note *note = handover_new(sizeof *note + strlen(key) + 1);
    *note = (struct note){value, handover_ref(journal), table};
    g_stpcpy(note->key, key);
    g_hash_table_replace(*table_of(journal, table), note->key, handover_commit(note, PIECE_JOURNAL_NOTE));
}

static int by_place(const void *one, const void *other)
{
    const struct entry *a = one, *b = other;
    return (a->place > b->place) - (a->place < b->place);
}

GSList *journals_load(void)
{
    GSList *journals = NULL;
    FOR_EACH_FOUND (struct journal, journal, PIECE_JOURNAL) {
        make_tables(journal);
        saved_load(guard.tree, &journal->saved);
        journal->cut_off = journal->rolled_back && !journal->told;
        journals = g_slist_prepend(journals, journal);
    }
    g_autoptr(GSList) entries = NULL;
    FOR_EACH_FOUND (struct entry, entry, PIECE_JOURNAL_ENTRY)
        entries = g_slist_prepend(entries, entry);
    entries = g_slist_sort(entries, by_place);
    for (const GSList *at = entries; at; at = at->next)
        link_entry(handover_at(((struct entry *)at->data)->journal), at->data);
    FOR_EACH_FOUND (struct note, note, PIECE_JOURNAL_NOTE)
        g_hash_table_replace(*table_of(handover_at(note->journal), note->table), note->key, note);
    return journals;
}
