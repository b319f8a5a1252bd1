/* The order in which waiters get a file. A place lapses unless renewed, so a stopped waiter holds up nobody.
 */
#include "lockdb/store.h"

enum { PLACE_KEPT = 2000 };

int64_t lockdb_queue(struct lockdb *db, int64_t ticket, const struct agent *agent, int64_t blocker,
                     const struct lock_target *targets, size_t count)
{
    int64_t now = lockdb_now();
    /* Steps do not overlap, so their times are in order. */
    if (!ticket)
        ticket = g_get_monotonic_time();
    sql_change(db, "DELETE FROM waiters WHERE ticket = ? OR seen < ?", "ii", ticket, now - PLACE_KEPT);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GString) key = key_of(targets[i].path);
        sql_change(db, "INSERT INTO waiters VALUES (?, ?, ?, ?, ?, ?, ?)", "ikpitii", ticket, key,
                   targets[i].path, agent->id, agent->name, blocker, now);
    }
    return ticket;
}

void lockdb_dequeue(struct lockdb *db, int64_t ticket)
{
    sql_change(db, "DELETE FROM waiters WHERE ticket = ?", "i", ticket);
    db->released = true;
}

char *lockdb_ahead(struct lockdb *db, int64_t ticket, int64_t agent, const char *path)
{
    g_autoptr(GString) key = key_of(path);
    /* Yielding to a waiter that waits for us would stall both. */
    QUERY *query =
        sql_query(db,
                  "SELECT name, path FROM waiters WHERE ticket < ?1 AND agent != ?2 AND blocker != ?2"
                  " AND seen >= ?3 AND (key >= ?4 AND key < ?5 OR key = substr(?4, 1, length(key)))"
                  " ORDER BY ticket",
                  "iiikK", ticket ?: INT64_MAX, agent, lockdb_now() - PLACE_KEPT, key, key);
    while (sql_next(db, query))
        if (db->options.fold || paths_nest(path, sql_text(query, 1) ?: ""))
            return g_strdup(sql_text(query, 0));
    return NULL;
}
