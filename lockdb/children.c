/*
 * What lies directly in a directory, found by seeking past the rest of each subdirectory.
 *
 * Where names fold, that goes by key. Elsewhere it goes by path: Docs/ and docs/ are then two directories
 * whose keys are mixed in one range, and seeking past it would lose one of them.
 */
#include "lockdb/store.h"

#include <string.h>

static GString *position_of(const struct lockdb *db, const char *path)
{
    return db->options.fold ? key_of(db, path) : g_string_new(path);
}

/* Moves a lock's position past it. True if that is also past others, in the same subdirectory. */
static bool step_past(const struct lockdb *db, GString *position, const GString *prefix)
{
    /* Every key ends in a separator. */
    size_t size = position->len - db->options.fold;
    char *separator = size > prefix->len ? memchr(position->str + prefix->len, db->options.fold ? '\0' : '/',
                                                  size - prefix->len)
                                         : NULL;
    if (separator) {
        ++*separator;
        g_string_truncate(position, (size_t)(separator + 1 - position->str));
    } else {
        g_string_append_c(position, '\0');
    }
    return separator;
}

static sqlite3_stmt *seek(struct lockdb *db, const GString *from)
{
    return db->options.fold ? sql_query(db, SELECT_LOCKS "WHERE key >= ? ORDER BY key", "k", from)
                            : sql_query(db, SELECT_LOCKS "WHERE path >= ? ORDER BY path", "k", from);
}

/* Returns the path of the last lock of a full page. */
static char *collect(struct lockdb *db, const GString *prefix, const char *after, GPtrArray *locks)
{
    g_autoptr(GString) from =
        after ? position_of(db, after) : g_string_new_len(prefix->str, (gssize)prefix->len);
    if (after)
        step_past(db, from, prefix);
    QUERY *query = seek(db, from);
    while (sql_next(db, query)) {
        const char *path = sql_text(query, 0) ?: "";
        g_autoptr(GString) position = position_of(db, path);
        if (position->len < prefix->len || memcmp(position->str, prefix->str, prefix->len) != 0)
            break;
        g_ptr_array_add(locks, row_lock(db, query));
        if (locks->len >= LOCKDB_PAGE)
            return g_strdup(path);
        if (step_past(db, position, prefix)) {
            sqlite3_reset(query);
            g_string_append_len(g_string_truncate(from, 0), position->str, (gssize)position->len);
            query = seek(db, from);
        }
    }
    return NULL;
}

GPtrArray *lockdb_children(struct lockdb *db, const char *path, struct lock_cursor *cursor)
{
    jobs_catch_up(db, path);
    GPtrArray *locks =
        cursor->after ? locks_new() : lockdb_locks(db, &(struct lock_target){.path = path}, 0, 0);
    g_autoptr(GString) prefix = position_of(db, path);
    if (*path && !db->options.fold)
        g_string_append_c(prefix, '/');
    g_autofree char *last = collect(db, prefix, cursor->after, locks);
    /* A lock that has ended may have stood for a subdirectory with live ones. */
    if (locks_sift(db, locks)) {
        lockdb_sweep(db);
        store_restart(db);
    }
    return page_end(db, locks, last, cursor);
}
