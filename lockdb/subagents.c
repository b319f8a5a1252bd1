/* A subagent's lock is its parent's, marked with its id. So it lasts and ends as the parent's locks do. */
#include "lockdb/store.h"

#include <string.h>

struct agent agent_subagent(const struct agent *parent, const char *id)
{
    struct agent subagent = *parent;
    subagent.subagent = (unsigned)g_strlcat(subagent.name, "/", sizeof subagent.name);
    g_strlcat(subagent.name, id, sizeof subagent.name);
    return subagent;
}

struct agent agent_family(const struct agent *agent)
{
    struct agent family = *agent;
    if (family.subagent)
        family.name[family.subagent - 1] = '\0';
    family.subagent = 0;
    return family;
}

bool agents_share(const struct agent *one, const struct agent *other)
{
    return one->id == other->id &&
           (!one->subagent || !other->subagent || strcmp(one->name, other->name) == 0);
}

bool lock_is_shared_with(const struct lock *lock, const struct agent *agent)
{
    return lock->holder_id == agent->id &&
           (!lock->subagent || !agent->subagent || strcmp(lock->holder, agent->name) == 0);
}

char *subagent_after(struct lockdb *db, int64_t agent, const char *after)
{
    QUERY *query =
        sql_query(db, "SELECT subagent FROM locks WHERE holder = ? AND subagent > ? ORDER BY subagent", "it",
                  agent, after);
    return sql_next(db, query) ? g_strdup(sql_text(query, 0)) : NULL;
}

static GPtrArray *first_page(struct lockdb *db, const struct agent *subagent)
{
    GPtrArray *locks = locks_new();
    QUERY *query = sql_query(db, SELECT_LOCKS "WHERE holder = ? AND subagent = ?", "it", subagent->id,
                             subagent_id(subagent));
    while (locks->len < LOCKDB_PAGE && sql_next(db, query))
        g_ptr_array_add(locks, row_lock(db, query));
    return locks;
}

bool lockdb_retire(struct lockdb *db, const struct agent *subagent)
{
    struct agent parent = agent_family(subagent);
    /* A job could copy a lock that has yet to be passed on. */
    jobs_catch_up(db, "");
    g_autoptr(GPtrArray) locks = first_page(db, subagent);
    for (unsigned i = 0; i < locks->len; i++) {
        const struct lock *lock = locks->pdata[i];
        if (lock->expired || (lock->flags & LOCK_UNUSED)) {
            expire_lock(db, lock);
            continue;
        }
        sql_change(db, "UPDATE locks SET subagent = NULL WHERE path = ?", "p", lock->path);
        log_lock(db,
                 (struct event){.event = "released",
                                .agent = subagent->name,
                                .path = lock->path,
                                .detail = "it passed to the parent"},
                 lock->flags);
        log_lock(db, (struct event){.event = "locked", .agent = parent.name, .path = lock->path},
                 lock->flags);
        db->released = true;
    }
    sql_change(db, "UPDATE notices SET name = ? WHERE agent = ? AND name = ?", "tit", parent.name, parent.id,
               subagent->name);
    return locks->len < LOCKDB_PAGE;
}
