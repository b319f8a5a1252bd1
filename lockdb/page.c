/* Going through many locks, a page to a section. */
#include "lockdb/store.h"

/* Counting a lock is far cheaper than reading it. */
enum { MOST_COUNTED = 16 * LOCKDB_PAGE };

#define IN_RANGE "(key, path) > (?, ?) AND key < ? ORDER BY key, path"

static sqlite3_stmt *start_page(struct lockdb *db, const GString *key, int64_t holder, const GString *from,
                                const char *after)
{
    return holder ? sql_query(db, SELECT_LOCKS "WHERE holder = ? AND " IN_RANGE, "ikpK", holder, from, after,
                              key)
                  : sql_query(db, SELECT_LOCKS "WHERE " IN_RANGE, "kpK", from, after, key);
}

GPtrArray *page_end(const struct lockdb *db, GPtrArray *locks, const char *last, struct lock_cursor *cursor)
{
    if (db->error) {
        g_ptr_array_set_size(locks, 0);
        return locks;
    }
    lock_cursor_clear(cursor);
    cursor->done = !last;
    cursor->after = g_strdup(last);
    return locks;
}

GPtrArray *lockdb_page(struct lockdb *db, const char *path, int64_t holder, struct lock_cursor *cursor)
{
    jobs_catch_up(db, path);
    g_autoptr(GString) key = key_of(db, path), from = key_of(db, cursor->after ?: path);
    /* No path is smaller than the root's, so its lock is met by starting before its key. */
    if (!cursor->after && !*path)
        g_string_truncate(from, 0);
    GPtrArray *locks = locks_new();
    g_autofree char *last = NULL;
    unsigned count = 0;
    sqlite3_stmt *query = start_page(db, key, holder, from, cursor->after ?: "");
    while (!last && sql_next(db, query)) {
        if (row_matches(db, query, path))
            g_ptr_array_add(locks, row_lock(db, query));
        if (++count == LOCKDB_PAGE)
            last = g_strdup(sql_text(query, 0) ?: "");
    }
    sqlite3_reset(query);
    locks_sift(db, locks);
    return page_end(db, locks, last, cursor);
}

void lockdb_count(struct lockdb *db, int64_t holder, struct lock_cursor *cursor, unsigned *count)
{
    g_autoptr(GString) from = cursor->after ? key_of(db, cursor->after) : g_string_new(NULL);
    g_autofree char *after = g_strdup(cursor->after ?: "");
    QUERY *query =
        sql_query(db, "SELECT path FROM locks WHERE holder = ? AND (key, path) > (?, ?) ORDER BY key, path",
                  "ikp", holder, from, after);
    unsigned counted = 0;
    while (counted < MOST_COUNTED && sql_next(db, query))
        counted++;
    if (db->error)
        return;
    lock_cursor_clear(cursor);
    cursor->done = counted < MOST_COUNTED;
    cursor->after = cursor->done ? NULL : g_strdup(sql_text(query, 0) ?: "");
    *count += counted;
}
