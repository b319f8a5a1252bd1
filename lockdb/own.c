/*
 * An agent's own lock on a name. The search for conflicts has just passed it, or found the name free, so that
 * is remembered until the section changes anything. No conflict is ever judged from this memory.
 */
#include "lockdb/store.h"

#include <string.h>

static struct own own_of(const struct lockdb *db, sqlite3_stmt *row)
{
    return (struct own){g_strdup(sql_text(row, 0) ?: ""),     (uint64_t)sqlite3_column_int64(row, 4),
                        (unsigned)sqlite3_column_int(row, 5), sqlite3_column_int64(row, 8),
                        sqlite3_column_int64(row, 9),         row_subagent(db, row) != NULL};
}

void owns_forget(struct lockdb *db)
{
    for (; db->sightings > 0; db->sightings--) {
        g_free(db->seen[db->sightings - 1].path);
        g_free(db->seen[db->sightings - 1].own.path);
    }
}

void own_note(struct lockdb *db, const char *path, sqlite3_stmt *row)
{
    if (db->sightings < G_N_ELEMENTS(db->seen) && !db->error &&
        (!row || g_strcmp0(sql_text(row, 0), path) == 0))
        db->seen[db->sightings++] = (struct sighting){g_strdup(path), row ? sqlite3_column_int64(row, 3) : 0,
                                                      row ? own_of(db, row) : (struct own){0}};
}

static const struct sighting *sighting_of(const struct lockdb *db, const char *path)
{
    for (unsigned i = 0; i < db->sightings && !db->error; i++)
        if (strcmp(db->seen[i].path, path) == 0)
            return &db->seen[i];
    return NULL;
}

bool was_seen_free(const struct lockdb *db, const char *path)
{
    const struct sighting *seen = sighting_of(db, path);
    return seen && !seen->own.path;
}

struct own own_find(struct lockdb *db, int64_t agent, const GString *key, const char *path)
{
    const struct sighting *seen = sighting_of(db, path);
    if (seen && (!seen->own.path || seen->holder == agent)) {
        struct own own = seen->own;
        own.path = g_strdup(own.path);
        return own;
    }
    QUERY *query = sql_query(db, SELECT_LOCKS "WHERE key = ? AND holder = ? AND (path = ? OR ? OR flags & 8)",
                             "kipi", key, agent, path, (int64_t)db->options.fold);
    return sql_next(db, query) ? own_of(db, query) : (struct own){0};
}
