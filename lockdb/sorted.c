/*
 * The locks that a target meets, in the order of their paths and a page at a time.
 *
 * Keys are in another order, and the target may be spelled in several ways. So unless one page of keys holds
 * them all, this walks every path, seeking past the directories that cannot lead to the target.
 */
#include "lockdb/store.h"

#include <string.h>

/* The length of the start of `path` that shows it to lie outside `target`, with its slash; 0 if inside. */
static size_t departure(const struct lockdb *db, const char *path, const GString *target)
{
    if (target->len == 1)
        return 0;
    g_autoptr(GString) key = key_of(db, path);
    const char *end = path;
    for (size_t at = 1; at < target->len; at += strlen(target->str + at) + 1) {
        end = strchrnul(end, '/');
        end += *end == '/';
        if (at >= key->len || strcmp(key->str + at, target->str + at) != 0)
            return (size_t)(end - path);
    }
    return 0;
}

static sqlite3_stmt *seek(struct lockdb *db, const char *from, bool inclusive)
{
    return inclusive ? sql_query(db, SELECT_LOCKS "WHERE path >= ? ORDER BY path", "p", from)
                     : sql_query(db, SELECT_LOCKS "WHERE path > ? ORDER BY path", "p", from);
}

/* Returns the last path that it looked at, or NULL at the end. */
static char *collect_by_path(struct lockdb *db, const char *target, const char *after, GPtrArray *locks)
{
    g_autoptr(GString) key = key_of(db, target);
    g_autofree char *from = NULL;
    QUERY *query = seek(db, after ?: "", !after);
    for (unsigned count = 1; sql_next(db, query); count++) {
        const char *path = sql_text(query, 0) ?: "";
        size_t outside = departure(db, path, key);
        if (!outside && row_matches(db, query, target))
            g_ptr_array_add(locks, row_lock(db, query));
        if (count == LOCKDB_PAGE)
            return g_strdup(path);
        if (outside && path[outside - 1] == '/') {
            char *past = g_strndup(path, outside);
            past[outside - 1]++;
            sqlite3_reset(query);
            query = seek(db, past, true);
            g_free(from);
            from = past;
        }
    }
    return NULL;
}

/* False, adding nothing, if there is more than a page. Format 1 has no index of paths, and gives them all. */
static bool collect_by_key(struct lockdb *db, const char *target, GPtrArray *locks)
{
    AUTO_CURSOR cursor = {0};
    do
        g_ptr_array_extend_and_steal(locks, lockdb_page(db, target, 0, &cursor));
    while (!cursor.done && db->format == 1 && !db->error);
    if (!cursor.done)
        g_ptr_array_set_size(locks, 0);
    return cursor.done;
}

GPtrArray *lockdb_sorted_page(struct lockdb *db, const struct lock_target *target, struct lock_cursor *cursor)
{
    g_autoptr(GPtrArray) around =
        lockdb_locks(db, &(struct lock_target){target->path, target->inode, REACH_RESERVED}, 0, 0);
    GPtrArray *locks = locks_new();
    bool few = !cursor->after && collect_by_key(db, target->path, locks);
    g_autofree char *last = few ? NULL : collect_by_path(db, target->path, cursor->after, locks);
    for (unsigned i = 0; i < around->len; i++) {
        const char *path = ((const struct lock *)around->pdata[i])->path;
        if ((!cursor->after || strcmp(path, cursor->after) > 0) && (!last || strcmp(path, last) <= 0))
            g_ptr_array_add(locks, g_steal_pointer(&around->pdata[i]));
    }
    locks_sift(db, locks);
    return page_end(db, locks, last, cursor);
}
