/*
 * Keeps a reftable whole through an undo: every table that its list names is there, at any moment.
 *
 * Any git that finds a table gone from the list removes it, also one that only reads, and perhaps much later.
 * So the tables that a compaction drops are saved with the list, and come back under new names: such a git
 * may work behind the mount, where nothing can stop it.
 */
#include "fs/git/reftable.h"
#include "fs/undo/journal.h"
#include "fs/util/path.h"

static GString *read_list(int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 ? read_content(fd, &file, LONGEST_TABLE_LIST) : NULL;
}

static char **names_in(const char *path)
{
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
    g_autoptr(GString) list = read_list(fd);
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

bool table_is_unlisted(const struct entry *entry)
{
    return is_table(entry->path, entry->git) && !is_listed(entry->path, entry->git);
}

void tables_note_removals(struct journal *journal)
{
    for (unsigned i = 0; i < journal->entries->len; i++) {
        struct entry *entry = journal->entries->pdata[i];
        if (entry->saved && table_is_unlisted(entry)) {
            entry->after = STATE_ABSENT;
            entry->foreign = false;
        }
    }
}

static bool comes_back_with(const struct entry *entry, const struct entry *list)
{
    return is_table(entry->path, entry->git) && entry->saved && entry->after == STATE_ABSENT &&
           entry->until == list->until && entry->git.name == list->git.name &&
           strncmp(entry->path, list->path, list->git.name) == 0;
}

/* Of a name or a path, with other digits in the random part at its end. A successor arrives at the same. */
static char *new_name(const struct journal *journal, const char *path)
{
    const char *name = path_name(path);
    uint64_t random = lockdb_hash((uint64_t)saved_id(journal->saved.name), name, strlen(name));
    int digits = MIN(8, (int)(strlen(name) - strlen(".ref")));
    g_autofree char *hex = g_strdup_printf("%08x", (unsigned)random);
    return g_strdup_printf("%.*s%.*s.ref", (int)(strlen(path) - strlen(".ref")) - digits, path, digits, hex);
}

static int rename_in(const struct journal *journal, const struct entry *list)
{
    AUTO_FD saved = saved_open(&journal->saved, list->saved);
    g_autoptr(GString) old = read_list(saved);
    if (!old)
        return -errno;
    g_autoptr(GHashTable) tables = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < journal->entries->len; i++) {
        const struct entry *entry = journal->entries->pdata[i];
        if (comes_back_with(entry, list))
            g_hash_table_add(tables, (char *)path_name(entry->path));
    }
    g_auto(GStrv) names = g_strsplit(old->str, "\n", -1);
    for (char **name = names; *name; name++)
        if (g_hash_table_contains(tables, *name)) {
            g_autofree char *former = *name;
            *name = new_name(journal, former);
        }
    g_autofree char *text = g_strjoinv("\n", names);
    return same(text, old->str) ? 0 : saved_rewrite(&journal->saved, list->saved, text);
}

static void rename_with(struct journal *journal, struct entry *list)
{
    int error = rename_in(journal, list);
    for (unsigned i = 0; !error && i < journal->entries->len; i++) {
        struct entry *entry = journal->entries->pdata[i];
        if (!comes_back_with(entry, list))
            continue;
        entry->renamed = true;
        g_autofree char *path = path_to_restore(journal, entry);
        saved_set_path(&journal->saved, entry->saved, path);
    }
    /* The command's list is safer than the old names, and those are better than no list. */
    if (error && list->after != STATE_ABSENT) {
        list->error = error;
        list->undone = journal->refs_stay = true;
    }
}

/* Not for the second entry that a list has after a move: that has to restore just what the first left. */
void tables_rename(struct journal *journal, const struct trail *trail)
{
    for (unsigned i = 0; i < journal->entries->len; i++) {
        struct entry *entry = journal->entries->pdata[i];
        if (is_table_list(entry->path, entry->git) && entry->saved && is_change(entry) && !entry->stays &&
            !trail_leading_to(trail, entry))
            rename_with(journal, entry);
    }
}

char *path_to_restore(const struct journal *journal, const struct entry *entry)
{
    return entry->renamed ? new_name(journal, entry->path) : g_strdup(entry->path);
}

bool table_is_needed(const struct entry *entry)
{
    return is_table(entry->path, entry->git) && entry->before == STATE_ABSENT && is_change(entry) &&
           is_listed(entry->path, entry->git);
}

int tables_failure(const struct journal *journal, const struct entry *list)
{
    for (unsigned i = 0; is_table_list(list->path, list->git) && i < journal->entries->len; i++) {
        const struct entry *entry = journal->entries->pdata[i];
        if (entry->error && comes_back_with(entry, list))
            return entry->error;
    }
    return 0;
}
