/* Follows files through the command's renames of directories, after each of which a file gets a new entry. */
#include "fs/undo/journal.h"
#include "fs/util/path.h"

static void follow_move(GHashTable *last, const struct entry *move)
{
    g_autoptr(GHashTable) moved = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter position;
    g_hash_table_iter_init(&position, last);
    for (void *path, *entry; g_hash_table_iter_next(&position, &path, &entry);) {
        const char *rest = path_within(path, move->path);
        if (rest)
            g_hash_table_insert(moved, path_join(move->moved_to, rest), entry);
        if (rest || path_within(path, move->moved_to))
            g_hash_table_iter_remove(&position);
    }
    g_hash_table_iter_init(&position, moved);
    for (void *path, *entry; g_hash_table_iter_next(&position, &path, &entry);)
        g_hash_table_insert(last, path, entry);
}

struct trail trail_of(const struct journal *journal)
{
    struct trail trail = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    for (unsigned i = 0; i < journal->entries->len; i++) {
        struct entry *entry = journal->entries->pdata[i];
        if (entry->moved_to) {
            follow_move(trail.last, entry);
            continue;
        }
        struct entry *earlier = g_hash_table_lookup(trail.last, entry->path);
        if (earlier)
            g_hash_table_insert(trail.earlier, entry, earlier);
        g_hash_table_insert(trail.last, g_strdup(entry->path), entry);
    }
    GHashTableIter position;
    g_hash_table_iter_init(&position, trail.last);
    for (void *path, *entry; g_hash_table_iter_next(&position, &path, &entry);)
        for (; entry; entry = g_hash_table_lookup(trail.earlier, entry))
            g_hash_table_insert(trail.now, entry, path);
    return trail;
}

struct entry *trail_leading_to(const struct trail *trail, const struct entry *entry)
{
    struct entry *earlier = g_hash_table_lookup(trail->earlier, entry);
    while (earlier && !is_change(earlier))
        earlier = g_hash_table_lookup(trail->earlier, earlier);
    return earlier && earlier->after == entry->before ? earlier : NULL;
}

void trail_clear(struct trail *trail)
{
    g_hash_table_destroy(trail->last);
    g_hash_table_destroy(trail->earlier);
    g_hash_table_destroy(trail->now);
}
