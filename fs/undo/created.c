/*
 * What a command has made, under the names that it has now. A git directory of its making goes whole when the
 * command is undone, objects and all, unless someone else has used it.
 */
#include "fs/undo/journal.h"
#include "fs/util/path.h"

bool created_has(const struct journal *journal, const char *path, size_t size)
{
    g_autofree char *directory = g_strndup(path, size);
    return g_hash_table_contains(journal->created, directory);
}

void created_note(struct journal *journal, const struct entry *entry, uint64_t state)
{
    if (state == STATE_ABSENT)
        g_hash_table_remove(journal->created, entry->path);
    else if (entry->after == STATE_ABSENT && entry->git.kind != KIND_WORK_TREE)
        journal_note(journal, CREATED, entry->path, state == STATE_DIRECTORY);
}

void created_move(struct journal *journal, const char *from, const char *to)
{
    g_autoptr(GList) notes = g_hash_table_get_values(journal->created);
    g_autoptr(GPtrArray) moved = g_ptr_array_new();
    for (const GList *at = notes; at; at = at->next)
        if (path_within(((struct note *)at->data)->key, from))
            g_ptr_array_add(moved, at->data);
    for (unsigned i = 0; i < moved->len; i++) {
        const struct note *note = moved->pdata[i];
        g_autofree char *path = path_join(to, path_within(note->key, from));
        journal_note(journal, CREATED, path, note->value);
        g_hash_table_remove(journal->created, note->key);
    }
}

static char *stranger_in(const struct journal *journal, const char *path)
{
    struct git_file git = git_file_at(guard.tree, path);
    if (git.kind == KIND_WORK_TREE || !created_has(journal, path, git.name - (path[git.name] != '\0')))
        return NULL;
    AUTO_FD directory = tree_open(guard.tree, path, O_PATH | O_DIRECTORY);
    g_auto(GStrv) names = list_directory(directory, ".");
    for (char **name = names; *name; name++) {
        g_autofree char *inside = path_join(path, *name);
        if (!g_hash_table_contains(journal->created, inside) &&
            !g_hash_table_contains(journal->by_path, inside))
            return g_steal_pointer(&inside);
    }
    return NULL;
}

char *created_find_stranger(const struct journal *journal)
{
    char *stranger = NULL;
    GHashTableIter position;
    g_hash_table_iter_init(&position, journal->created);
    for (void *path, *note; !stranger && g_hash_table_iter_next(&position, &path, &note);)
        if (((struct note *)note)->value)
            stranger = stranger_in(journal, path);
    return stranger;
}
