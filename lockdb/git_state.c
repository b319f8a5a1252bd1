/* What the mounts of a tree have to agree on about git: whose turn it is, and who made what. */
#include "lockdb/store.h"

#include <string.h>

enum { MOST_MADE = 1000 };

void lockdb_use_add(struct lockdb *db, const struct use *use)
{
    if (use->inode)
        lockdb_use_remove(db, use->path, NULL);
    sql_change(db, "INSERT OR IGNORE INTO uses VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", "piiiiitt", use->path,
               (int64_t)use->inode, use->life.pid, use->life.start, use->life.space, db->mount, use->agent,
               use->program);
}

void lockdb_use_remove(struct lockdb *db, const char *path, const struct life *life)
{
    sql_change(db, "DELETE FROM uses WHERE path = ?1 AND (?2 = 0 OR pid = ?2 AND start = ?3)", "pii", path,
               life ? life->pid : 0, life ? life->start : 0);
}

static void use_free(void *data)
{
    struct use *use = data;
    g_free((char *)use->path);
    g_free((char *)use->agent);
    g_free((char *)use->program);
    g_free(use);
}

GPtrArray *lockdb_uses(struct lockdb *db, const char *path, bool beneath)
{
    GPtrArray *uses = g_ptr_array_new_with_free_func(use_free);
    if (db->format < 2)
        return uses;
    g_autofree char *first = g_strconcat(path, beneath ? "/" : "", NULL);
    g_autofree char *end = g_strconcat(path, beneath ? "0" : "\1", NULL);
    QUERY *query = sql_query(db,
                             "SELECT path, inode, pid, start, space, mount, agent, program FROM uses"
                             " WHERE path >= ? AND path < ? ORDER BY id LIMIT ?",
                             "ppi", first, end, (int64_t)LOCKDB_PAGE);
    while (sql_next(db, query)) {
        struct use use = {
            g_strdup(sql_text(query, 0) ?: ""),
            (uint64_t)sqlite3_column_int64(query, 1),
            {sqlite3_column_int64(query, 2), sqlite3_column_int64(query, 3), sqlite3_column_int64(query, 4)},
            g_strdup(sql_text(query, 6) ?: ""),
            g_strdup(sql_text(query, 7) ?: ""),
            false};
        /* Once its mount is gone, a process can do nothing more in the tree. */
        use.alive = byte_lock_seen(db, BYTES_MOUNTS + sqlite3_column_int64(query, 5), 1) &&
                    (!use.life.pid || db->options.alive(&use.life));
        g_ptr_array_add(uses, g_memdup2(&use, sizeof use));
    }
    return uses;
}

void lockdb_made_add(struct lockdb *db, enum made kind, const char *id, const char *agent)
{
    if (kind == MADE_OPERATION || kind == MADE_HOLDING_OPERATION || kind == MADE_REPOSITORY)
        sql_change(db, "DELETE FROM made WHERE kind = ? AND id = ?", "ip", (int64_t)kind, id);
    sql_change(db, "INSERT OR IGNORE INTO made VALUES (?, ?, ?, ?)", "ipti", (int64_t)kind, id, agent,
               unix_now());
    /* These become work with no record in the history, so what is hidden from the agents has to be found
     * anew. */
    if (kind == MADE_REPOSITORY || kind == MADE_NESTED_COMMIT)
        store_count(db, COUNT_AGENTS);
    if (kind == MADE_PASS)
        return;
    sql_change(db,
               "DELETE FROM made WHERE kind = ?1 AND time < (SELECT time FROM made WHERE kind = ?1"
               " ORDER BY time DESC LIMIT 1 OFFSET ?2)",
               "ii", (int64_t)kind, (int64_t)MOST_MADE);
}

void lockdb_made_remove(struct lockdb *db, enum made kind, const char *prefix)
{
    sql_change(db, "DELETE FROM made WHERE kind = ?1 AND substr(id, 1, length(?2)) = ?2", "ip", (int64_t)kind,
               prefix);
}

GHashTable *lockdb_made(struct lockdb *db, enum made kind)
{
    GHashTable *made = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    QUERY *query = sql_query(db, "SELECT id, agent FROM made WHERE kind = ?", "i", (int64_t)kind);
    while (sql_next(db, query))
        g_hash_table_insert(made, g_strdup(sql_text(query, 0) ?: ""), g_strdup(sql_text(query, 1) ?: ""));
    return made;
}

void departure_note(struct lockdb *db, int64_t agent)
{
    if (db->format < 2)
        return;
    sql_change(db, "INSERT OR IGNORE INTO departed SELECT id, name, ? FROM agents WHERE id = ? AND kind != ?",
               "iii", unix_now(), agent, (int64_t)AGENT_GUEST);
    sql_change(db, "DELETE FROM departed WHERE time < (SELECT min(since) FROM agents)", "");
}

void arrival_prepare(struct lockdb *db, const struct agent *agent)
{
    if (db->format < 2 || agent->kind == AGENT_GUEST)
        return;
    /* Nobody may have noticed yet that an agent has ended before this one begins. */
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
    {
        QUERY *query = sql_query(db, "SELECT id FROM agents", "");
        while (sql_next(db, query))
            g_array_append_vals(ids, &(int64_t){sqlite3_column_int64(query, 0)}, 1);
    }
    for (unsigned i = 0; i < ids->len; i++)
        if (agent_is_gone(db, g_array_index(ids, int64_t, i)))
            departure_note(db, g_array_index(ids, int64_t, i));
    sql_change(db, "DELETE FROM departed WHERE id = ?", "i", agent->id);
}

GHashTable *lockdb_others(struct lockdb *db, const struct agent *agent)
{
    GHashTable *others = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) agents = lockdb_agents(db);
    QUERY *query = sql_query(
        db, "SELECT name FROM departed WHERE time > (SELECT since FROM agents WHERE id = ?)", "i", agent->id);
    while (sql_next(db, query))
        g_hash_table_insert(others, g_strdup(sql_text(query, 0) ?: ""), NULL);
    for (unsigned i = 0; i < agents->len; i++) {
        const struct agent *other = &((const struct agent_record *)agents->pdata[i])->agent;
        if (other->kind != AGENT_GUEST)
            g_hash_table_insert(others, g_strdup(other->name), g_memdup2(&other->id, sizeof other->id));
    }
    g_hash_table_remove(others, agent->name);
    return others;
}
