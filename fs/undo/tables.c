/*
 * Keeps a reftable whole through an undo: every table that its list names is there, at any moment.
 *
 * Any git that finds a table gone from the list removes it, also one that only reads, and perhaps much later.
 * So the tables that a compaction drops are saved with the list, count as removed by the command, whoever did
 * it, and are safe from such a git once they are back.
 */
#include "fs/git/reftable.h"
#include "fs/undo/journal.h"
#include "fs/util/path.h"

static char **names_in(const char *path)
{
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
    struct stat file;
    g_autoptr(GString) list = fstat(fd, &file) == 0 ? read_content(fd, &file, LONGEST_TABLE_LIST) : NULL;
    return g_strsplit(list ? g_strchomp(list->str) : "", "\n", -1);
}

bool is_table_list(const char *path, struct git_file git)
{
    return git.kind == KIND_REF && same(path + git.name, TABLE_LIST);
}

bool is_table(const char *path, struct git_file git)
{
    return git.kind == KIND_REF && path_within(path + git.name, "reftable") && g_str_has_suffix(path, ".ref");
}

static bool is_listed(const char *table, struct git_file git)
{
    g_autofree char *list = g_strdup_printf("%.*s" TABLE_LIST, (int)git.name, table);
    g_auto(GStrv) names = names_in(list);
    return g_strv_contains((const char *const *)names, path_name(table));
}

GPtrArray *tables_dropped_from(const char *path, struct git_file git)
{
    GPtrArray *dropped = g_ptr_array_new_with_free_func(g_free);
    if (!is_table_list(path, git))
        return dropped;
    g_autofree char *next = g_strconcat(path, ".lock", NULL), *directory = path_parent(path);
    g_auto(GStrv) listed = names_in(path), kept = names_in(next);
    g_autoptr(GHashTable) stays = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **name = kept; *name; name++)
        g_hash_table_add(stays, *name);
    for (char **name = listed; *name; name++)
        if (!g_hash_table_contains(stays, *name))
            g_ptr_array_add(dropped, path_join(directory, *name));
    return dropped;
}

void tables_note_removals(struct journal *journal)
{
    for (unsigned i = 0; i < journal->entries->len; i++) {
        struct entry *entry = journal->entries->pdata[i];
        if (entry->current && is_table(entry->path, entry->git) && state_at(entry->path) == STATE_ABSENT)
            entry->after = STATE_ABSENT;
    }
}

bool table_is_needed(const struct entry *entry)
{
    return is_table(entry->path, entry->git) && entry->before == STATE_ABSENT && is_change(entry) &&
           is_listed(entry->path, entry->git);
}

static bool brings_table_back(const struct entry *entry)
{
    return entry->undone && is_table(entry->path, entry->git) && entry->saved && is_change(entry);
}

int tables_failure(const struct journal *journal, const struct entry *list)
{
    for (unsigned i = 0; is_table_list(list->path, list->git) && i < journal->entries->len; i++) {
        const struct entry *entry = journal->entries->pdata[i];
        if (entry->error && brings_table_back(entry) && entry->git.name == list->git.name &&
            strncmp(entry->path, list->path, list->git.name) == 0)
            return entry->error;
    }
    return 0;
}

void tables_protect(const struct journal *journal)
{
    for (unsigned i = 0; i < journal->entries->len; i++)
        if (brings_table_back(journal->entries->pdata[i])) {
            mark_tables_restored();
            return;
        }
}

bool table_is_protected(const struct life *command, const char *path, struct git_file git)
{
    return is_table(path, git) && tables_were_restored_since(command) && is_listed(path, git);
}
