/* The agents of a tree: one for each name, for as long as it lives. */
#include "lockdb/store.h"

#include <string.h>

#define SELECT_AGENTS                                                                                        \
    "SELECT id, kind, name, pid, start, space, program_pid, program_start, program_space, denied, since,"    \
    " intent, mount, active, ttl FROM agents "

struct row {
    struct agent_record record;
    int64_t mount, active, ttl;
};

static void row_free(void *data)
{
    struct row *row = data;
    if (row)
        g_free(row->record.intent);
    g_free(row);
}

typedef struct row Row;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Row, row_free)

static struct life read_life(sqlite3_stmt *query, int column)
{
    return (struct life){sqlite3_column_int64(query, column), sqlite3_column_int64(query, column + 1),
                         sqlite3_column_int64(query, column + 2)};
}

static struct row *next_row(struct lockdb *db, sqlite3_stmt *query)
{
    if (!sql_next(db, query))
        return NULL;
    struct row *row = g_new(struct row, 1);
    *row = (struct row){
        .record.agent.id = sqlite3_column_int64(query, 0),
        .record.agent.kind = (enum agent_kind)sqlite3_column_int(query, 1),
        .record.agent.life = read_life(query, 3),
        .record.program = read_life(query, 6),
        .record.denied = sqlite3_column_int64(query, 9),
        .record.since = sqlite3_column_int64(query, 10),
        .record.intent = g_strdup(sql_text(query, 11)),
        .mount = sqlite3_column_int64(query, 12),
        .active = sqlite3_column_int64(query, 13),
        .ttl = sqlite3_column_int64(query, 14),
    };
    g_strlcpy(row->record.agent.name, sql_text(query, 2) ?: "", sizeof row->record.agent.name);
    return row;
}

static struct row *row_by_id(struct lockdb *db, int64_t id)
{
    QUERY *query = sql_query(db, SELECT_AGENTS "WHERE id = ?", "i", id);
    return next_row(db, query);
}

static struct row *row_by_name(struct lockdb *db, const char *name)
{
    QUERY *query = sql_query(db, SELECT_AGENTS "WHERE name = ?", "t", name);
    return next_row(db, query);
}

/* Ids are derived, so that a guest needs no row until it takes a lock. */
struct agent lockdb_agent(const struct lockdb *db, enum agent_kind kind, const char *name, struct life life)
{
    struct agent agent = {.kind = kind, .life = life};
    g_strlcpy(agent.name, name, sizeof agent.name);
    int64_t parts[] = {kind, kind == AGENT_MOUNT ? db->mount : life.pid, kind == AGENT_GUEST ? 0 : life.start,
                       life.space};
    uint64_t hash = lockdb_hash(lockdb_hash(LOCKDB_HASH_SEED, name, strlen(name)), parts, sizeof parts);
    agent.id = (int64_t)(hash >> 2) + 1;
    return agent;
}

static bool is_gone(struct lockdb *db, const struct row *row)
{
    const struct agent_record *record = &row->record;
    switch (record->agent.kind) {
    case AGENT_MOUNT:
        return !byte_lock_seen(db, BYTES_MOUNTS + row->mount, 1);
    case AGENT_RUN:
    case AGENT_START:
    case AGENT_PROGRAM:
        return !db->options.alive(&record->agent.life);
    case AGENT_NAMED:
        return record->program.pid && !db->options.alive(&record->program);
    default:
        return false;
    }
}

/* An agent with no life to watch is there only as long as it holds something. */
static bool is_lifeless(const struct row *row)
{
    enum agent_kind kind = row->record.agent.kind;
    return kind == AGENT_GUEST || (kind == AGENT_NAMED && !row->record.program.pid);
}

static bool holds_nothing(struct lockdb *db, int64_t id)
{
    QUERY *query = sql_query(db, "SELECT 1 FROM locks WHERE holder = ?", "i", id);
    return !sql_next(db, query);
}

static void expire_all(struct lockdb *db, int64_t id, unsigned most_kept)
{
    if (!locks_end(db, id, NULL, most_kept))
        store_restart(db);
}

char *lockdb_agent_intent(struct lockdb *db, int64_t agent)
{
    g_autoptr(Row) row = row_by_id(db, agent);
    return row ? g_steal_pointer(&row->record.intent) : NULL;
}

bool agent_is_gone(struct lockdb *db, int64_t id)
{
    g_autoptr(Row) row = id == db->alive ? NULL : row_by_id(db, id);
    bool gone = row && is_gone(db, row);
    if (row && !gone)
        db->alive = id;
    return gone;
}

bool agent_retire(struct lockdb *db, int64_t id, const char *reason)
{
    g_assert(reason);
    db->actor = db->actor == id ? 0 : db->actor;
    db->renewed = db->renewed == id ? 0 : db->renewed;
    departure_note(db, id);
    if (!locks_end(db, id, reason, UINT_MAX))
        return false;
    sql_change(db, "DELETE FROM agents WHERE id = ?", "i", id);
    store_count(db, COUNT_AGENTS);
    return true;
}

void lockdb_dismiss(struct lockdb *db, const struct agent *agent, const char *reason)
{
    if (!agent_retire(db, agent->id, reason))
        store_restart(db);
}

/* A session id comes back only after the whole session has ended. */
static bool is_later_session(const struct agent *agent, const struct agent *known)
{
    return agent->kind == AGENT_GUEST && agent->id == known->id && agent->life.start &&
           agent->life.start != known->life.start;
}

bool lockdb_join(struct lockdb *db, const struct agent *agent, const char *intent)
{
    g_autoptr(Row) row = row_by_name(db, agent->name);
    if (row) {
        const struct agent *known = &row->record.agent;
        bool lives = !is_gone(db, row) && !is_later_session(agent, known);
        if (lives && known->id != agent->id && is_lifeless(row)) {
            expire_all(db, known->id, 1);
            lives = !holds_nothing(db, known->id);
        }
        if (lives)
            return known->id == agent->id;
        lockdb_dismiss(db, known, "its holder is gone");
    }
    arrival_prepare(db, agent);
    sql_change(db,
               "INSERT INTO agents(id, name, kind, pid, start, space, intent, mount, since, active, ttl)"
               " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               "itiiiitiiii", agent->id, agent->name, (int64_t)agent->kind, agent->life.pid,
               agent->life.start, agent->life.space, intent, db->mount, unix_now(), lockdb_now(),
               db->options.ttl);
    store_count(db, COUNT_AGENTS);
    return true;
}

bool lockdb_bind(struct lockdb *db, const struct agent *agent, const struct life *program)
{
    g_autoptr(Row) row = row_by_id(db, agent->id);
    if (!row)
        return false;
    const struct life *bound = &row->record.program;
    if (memcmp(bound, program, sizeof *bound) == 0)
        return true;
    if (bound->pid && db->options.alive(bound))
        return false;
    sql_change(db, "UPDATE agents SET program_pid = ?, program_start = ?, program_space = ? WHERE id = ?",
               "iiii", program->pid, program->start, program->space, agent->id);
    store_count(db, COUNT_AGENTS);
    return true;
}

void lockdb_deny(struct lockdb *db, const struct agent *program, int64_t denied)
{
    sql_change(db, "UPDATE agents SET denied = ? WHERE id = ?", "ii", denied, program->id);
    store_count(db, COUNT_AGENTS);
}

bool lockdb_acts(struct lockdb *db, const struct agent *agent)
{
    if (db->renewed == agent->id) {
        db->actor = agent->id;
        return !db->error;
    }
    bool joins_by_acting = agent->kind == AGENT_GUEST || agent->kind == AGENT_NAMED;
    struct agent family = agent_family(agent);
    if (joins_by_acting && !lockdb_join(db, &family, NULL))
        store_fail(db, -EPERM, "the name %s belongs to another agent. Start this one with: axisfs run",
                   agent->name);
    g_autoptr(Row) row = row_by_id(db, agent->id);
    if (!row)
        return false;
    int64_t now = lockdb_now();
    /* Locks that ran out unnoticed must not come back with their holder. */
    if (now >= row->active + row->ttl)
        expire_all(db, agent->id, UINT_MAX);
    if (row->active < now + LOCKDB_RENEWAL || row->ttl != db->options.ttl)
        sql_change(db, "UPDATE agents SET active = ?, ttl = ? WHERE id = ?", "iii", now + 2L * LOCKDB_RENEWAL,
                   db->options.ttl, agent->id);
    db->actor = db->renewed = agent->id;
    return !db->error;
}

static GPtrArray *all_rows(struct lockdb *db)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func(row_free);
    QUERY *query = sql_query(db, SELECT_AGENTS "ORDER BY name", "");
    for (struct row *row; (row = next_row(db, query));)
        g_ptr_array_add(rows, row);
    return rows;
}

GPtrArray *lockdb_agents(struct lockdb *db)
{
    GPtrArray *rows = all_rows(db);
    for (unsigned i = rows->len; i-- > 0;) {
        const struct row *row = rows->pdata[i];
        int64_t id = row->record.agent.id;
        /* What does not fit into this section is left for whoever meets it: nobody else has to wait. */
        if (!is_gone(db, row) &&
            !(is_lifeless(row) && locks_end(db, id, NULL, LOCKDB_PAGE) && holds_nothing(db, id)))
            continue;
        agent_retire(db, id, "its holder is gone");
        g_ptr_array_remove_index(rows, i);
    }
    return rows;
}

void lockdb_sweep(struct lockdb *db)
{
    g_autoptr(GPtrArray) rows = lockdb_agents(db);
    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        if (lockdb_now() >= row->active + row->ttl)
            expire_all(db, row->record.agent.id, UINT_MAX);
    }
    if (db->ended >= LOCKDB_PAGE)
        store_restart(db);
}
