/* The history, trimmed as it grows. */
#include "lockdb/store.h"

#include <string.h>

enum { TRIM_EVERY = 256, LONGEST_PATH = 4096 };

void lockdb_log(struct lockdb *db, const struct event *event)
{
    /* A path has no limit of its own, and the history's size should. */
    g_autofree char *cut =
        strlen(event->path) > LONGEST_PATH ? g_strdup_printf("%.*s...", LONGEST_PATH, event->path) : NULL;
    sql_change_soon(
        db, "INSERT INTO events(time, event, agent, path, holder, detail) VALUES (?, ?, ?, ?, ?, ?)",
        "ittptt", unix_now(), event->event, event->agent, cut ?: event->path, event->holder, event->detail);
    if (!db->last_event)
        sql_catch_up(db);
    int64_t id = db->last_event = db->last_event ? db->last_event + 1 : sqlite3_last_insert_rowid(db->sql);
    if (id % TRIM_EVERY == 0)
        sql_change(db, "DELETE FROM events WHERE id <= ?", "i", id - LOCKDB_HISTORY);
}

int64_t lockdb_last_event(struct lockdb *db)
{
    QUERY *query = sql_query(db, "SELECT max(id) FROM events", "");
    return sql_next(db, query) ? sqlite3_column_int64(query, 0) : 0;
}

void lockdb_events(struct lockdb *db, int64_t after, int64_t limit,
                   void (*visit)(const struct event *event, void *data), void *data)
{
    QUERY *query = sql_query(
        db,
        "SELECT id, time, event, agent, path, holder, detail FROM events WHERE id > ? ORDER BY id LIMIT ?",
        "ii", after, limit);
    while (sql_next(db, query))
        visit(&(struct event){sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1),
                              sql_text(query, 2) ?: "", sql_text(query, 3) ?: "", sql_text(query, 4) ?: "",
                              sql_text(query, 5), sql_text(query, 6)},
              data);
}

char *lockdb_last_holder(struct lockdb *db, const char *path)
{
    QUERY *query = sql_query(
        db, "SELECT agent FROM events WHERE path = ? AND event = 'locked' ORDER BY id DESC", "p", path);
    return sql_next(db, query) ? g_strdup(sql_text(query, 0)) : NULL;
}
