/*
 * The tables that a compaction takes off a reftable's list. Any git that notices removes them, also one that
 * only reads. So they are saved with the list, and count as removed by the command, whoever did it.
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

GPtrArray *tables_dropped_from(const char *path, struct git_file git)
{
    GPtrArray *dropped = g_ptr_array_new_with_free_func(g_free);
    if (git.kind != KIND_REF || !same(path + git.name, TABLE_LIST))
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

bool is_table(const struct entry *entry)
{
    return entry->git.kind == KIND_REF && path_within(entry->path + entry->git.name, "reftable") &&
           g_str_has_suffix(entry->path, ".ref");
}

void tables_note_removals(struct journal *journal)
{
    for (unsigned i = 0; i < journal->entries->len; i++) {
        struct entry *entry = journal->entries->pdata[i];
        if (entry->current && is_table(entry) && state_at(entry->path) == STATE_ABSENT)
            entry->after = STATE_ABSENT;
    }
}
