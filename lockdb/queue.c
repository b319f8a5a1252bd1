/* The order in which waiters get a file. A place lapses unless renewed, so a stopped waiter delays nobody. */
#include "lockdb/store.h"

struct agent waiting_agent(int64_t id, const char *name, int subagent)
{
    struct agent agent = {.id = id};
    g_strlcpy(agent.name, name ?: "", sizeof agent.name);
    agent.subagent = (unsigned)CLAMP(subagent, 0, (int)sizeof agent.name - 1);
    return agent;
}

int64_t lockdb_queue(struct lockdb *db, int64_t ticket, const struct agent *agent,
                     const struct lock_target *targets, size_t count)
{
    int64_t now = lockdb_now();
    /* Critical sections do not overlap, so their times are in order. */
    if (!ticket)
        ticket = g_get_monotonic_time();
    sql_change(db, "DELETE FROM waiters WHERE ticket = ? OR seen < ?", "ii", ticket, now - PLACE_KEPT);
    sql_change(db, "DELETE FROM waits WHERE ticket = ? OR seen < ?", "ii", ticket, now - PLACE_KEPT);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GString) key = key_of(db, targets[i].path);
        sql_change(db, "INSERT INTO waiters VALUES (?, ?, ?, ?, ?, ?, ?)", "ikpitii", ticket, key,
                   targets[i].path, agent->id, agent->name, now, (int64_t)agent->subagent);
    }
    return ticket;
}

void lockdb_dequeue(struct lockdb *db, int64_t ticket)
{
    sql_change(db, "DELETE FROM waiters WHERE ticket = ?", "i", ticket);
    sql_change(db, "DELETE FROM waits WHERE ticket = ?", "i", ticket);
    db->released = true;
}

static void waiter_free(void *data)
{
    struct waiter *waiter = data;
    g_ptr_array_unref(waiter->paths);
    g_free(waiter);
}

GPtrArray *lockdb_ahead(struct lockdb *db, int64_t ticket, const struct agent *agent)
{
    GPtrArray *waiters = g_ptr_array_new_with_free_func(waiter_free);
    QUERY *query = sql_query(db,
                             "SELECT ticket, agent, name, path, * FROM waiters"
                             " WHERE ticket < ? AND seen >= ? ORDER BY ticket",
                             "ii", ticket ?: INT64_MAX, lockdb_now() - PLACE_KEPT);
    for (struct waiter *waiter = NULL; sql_next(db, query);) {
        /* Format 1 lacks the last column. */
        struct agent who = waiting_agent(sqlite3_column_int64(query, 1), sql_text(query, 2),
                                         db->format == 1 ? 0 : sqlite3_column_int(query, 10));
        if (agent && agents_share(agent, &who))
            continue;
        if (!waiter || waiter->ticket != sqlite3_column_int64(query, 0)) {
            waiter = g_new(struct waiter, 1);
            *waiter =
                (struct waiter){sqlite3_column_int64(query, 0), who, g_ptr_array_new_with_free_func(g_free)};
            g_ptr_array_add(waiters, waiter);
        }
        g_ptr_array_add(waiter->paths, g_strdup(sql_text(query, 3) ?: ""));
    }
    return waiters;
}

static bool any_nests(struct lockdb *db, sqlite3_stmt *rows, const char *path)
{
    QUERY *query = rows;
    while (sql_next(db, query))
        if (db->options.fold || paths_nest(path, sql_text(query, 0) ?: ""))
            return true;
    return false;
}

bool lockdb_awaits(struct lockdb *db, const struct waiter *waiter, const char *path)
{
    g_autoptr(GString) key = key_of(db, path);
    bool found = any_nests(db,
                           sql_query(db, "SELECT path FROM waiters WHERE ticket = ? AND key >= ? AND key < ?",
                                     "ikK", waiter->ticket, key, key),
                           path);
    for (size_t size = key->len - 1; !found && size > 0; size--)
        if (key->str[size - 1] == '\0')
            found = any_nests(db,
                              sql_query(db, "SELECT path FROM waiters WHERE ticket = ? AND key = ?", "ik",
                                        waiter->ticket, g_string_truncate(key, size)),
                              path);
    return found;
}
