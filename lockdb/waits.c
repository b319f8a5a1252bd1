/* Who waits for whom. Each waiter writes down what is in its way whenever it renews its place. */
#include "lockdb/store.h"

#include <string.h>

#define SELECT_WAITS "SELECT agent, name, subagent, path, holder FROM waits WHERE seen >= ? AND "

void lockdb_wait_for(struct lockdb *db, int64_t ticket, const struct agent *agent, const struct lock *lock)
{
    sql_change(db, "INSERT OR IGNORE INTO waits VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "itipitii", ticket,
               lock->holder, lock->holder_id, lock->path, agent->id, agent->name, (int64_t)agent->subagent,
               lockdb_now());
}

static void wait_free(void *data)
{
    struct wait *wait = data;
    if (wait)
        lock_free(wait->lock);
    g_free(wait);
}

/* A waiter learns of a release a moment late, so only the rows whose lock still stands count. */
static void add_waits(struct lockdb *db, sqlite3_stmt *query, GPtrArray *waits)
{
    while (sql_next(db, query)) {
        struct wait wait = {
            waiting_agent(sqlite3_column_int64(query, 0), sql_text(query, 1), sqlite3_column_int(query, 2)),
            NULL};
        wait.lock =
            lockdb_conflict(db, &wait.waiter, &(struct lock_target){.path = sql_text(query, 3) ?: ""});
        if (wait.lock && g_strcmp0(wait.lock->holder, sql_text(query, 4)) == 0)
            g_ptr_array_add(waits, g_memdup2(&wait, sizeof wait));
        else
            lock_free(wait.lock);
    }
    sqlite3_reset(query);
}

GPtrArray *waits_for(struct lockdb *db, int64_t holder)
{
    GPtrArray *waits = g_ptr_array_new_with_free_func(wait_free);
    add_waits(db, sql_query(db, SELECT_WAITS "holder_id = ?", "ii", lockdb_now() - PLACE_KEPT, holder),
              waits);
    return waits;
}

/* A parent is taken to wait for its subagents, and so for whatever they wait for. */
static void add_waits_of_holder(struct lockdb *db, const struct lock *lock, GPtrArray *waits)
{
    add_waits(db,
              sql_query(db, SELECT_WAITS "agent = ? AND (name = ? OR ?)", "iiti", lockdb_now() - PLACE_KEPT,
                        lock->holder_id, lock->holder, (int64_t)!lock->subagent),
              waits);
}

static bool closes_cycle(const struct lock *lock, const struct agent *agent)
{
    return lock->holder_id == agent->id && (!lock->subagent || strcmp(lock->holder, agent->name) == 0);
}

GPtrArray *lockdb_cycle(struct lockdb *db, int64_t ticket, const struct agent *agent)
{
    GPtrArray *cycle = g_ptr_array_new_with_free_func(wait_free);
    g_autoptr(GPtrArray) waits = g_ptr_array_new_with_free_func(wait_free);
    /* For each wait, the one that led to it. */
    g_autoptr(GArray) origins = g_array_new(false, false, sizeof(int));
    g_autoptr(GHashTable) visited = g_hash_table_new(g_str_hash, g_str_equal);
    add_waits(db, sql_query(db, SELECT_WAITS "ticket = ?", "ii", lockdb_now() - PLACE_KEPT, ticket), waits);
    for (int at = 0; at < (int)waits->len; at++) {
        for (int origin = at - 1; origins->len < waits->len;)
            g_array_append_val(origins, origin);
        const struct lock *lock = ((const struct wait *)waits->pdata[at])->lock;
        if (closes_cycle(lock, agent)) {
            for (int link = at; link >= 0; link = g_array_index(origins, int, link))
                g_ptr_array_insert(cycle, 0, g_steal_pointer(&waits->pdata[link]));
            break;
        }
        if (g_hash_table_add(visited, lock->holder))
            add_waits_of_holder(db, lock, waits);
    }
    return cycle;
}
