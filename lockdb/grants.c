#include "lockdb/grants.h"

#include "lockdb/store.h"

#include <string.h>

struct lease lockdb_lease(struct lockdb *db, const char *tree)
{
    QUERY *query = sql_query(db, "SELECT epoch, until FROM leases WHERE tree = ?", "t", tree);
    return sql_next(db, query)
               ? (struct lease){sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1)}
               : (struct lease){0};
}

void lockdb_lease_renew(struct lockdb *db, const char *tree, int64_t asked, struct lease lease)
{
    /* Answers come in any order, and the tree's mounts may have different TTLs. */
    sql_change(db,
               "INSERT INTO leases VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET epoch = ?2, asked = ?3,"
               " until = iif(epoch = ?2, max(until, ?4), ?4) WHERE ?3 >= asked",
               "tiii", tree, lease.epoch, asked, lease.until);
}

void grant_free(struct grant *grant)
{
    char *texts[] = {grant->key, grant->path, grant->holder, grant->intent, grant->base, grant->clash};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(grant);
}

static bool use(struct lockdb *db, const char *tree, int64_t epoch, const char *key, bool directory)
{
    int64_t now = lockdb_now(), used, kind;
    {
        QUERY *query = sql_query(
            db, "SELECT used, kind FROM grants WHERE tree = ? AND key = ? AND kind >= ? AND epoch = ?",
            "ttii", tree, key, (int64_t)directory, epoch);
        if (!sql_next(db, query))
            return false;
        used = sqlite3_column_int64(query, 0);
        kind = sqlite3_column_int64(query, 1);
    }
    /* A handle writes for LOCKDB_RENEWAL without coming back. */
    if (used < now + LOCKDB_RENEWAL)
        sql_change(db, "UPDATE grants SET used = ? WHERE tree = ? AND key = ? AND kind = ?", "itti",
                   now + 2L * LOCKDB_RENEWAL, tree, key, kind);
    return !db->error;
}

enum grant_use lockdb_grant_use(struct lockdb *db, const char *tree, int64_t epoch, const char *key,
                                bool directory)
{
    if (use(db, tree, epoch, key, directory))
        return USE_OWN;
    g_autofree char *above = g_strdup(key);
    for (size_t length = strlen(key) - 1; length > 0; length--) {
        above[length] = '\0';
        if (above[length - 1] == '/' && use(db, tree, epoch, above, true))
            return USE_ABOVE;
    }
    return USE_NONE;
}

void lockdb_grant_note(struct lockdb *db, const char *tree, const struct grant *grant)
{
    /* After a force, what was committed before no longer counts. */
    sql_change(db,
               "INSERT INTO grants VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, NULL, ?8, ?9, ?10, ?11)"
               " ON CONFLICT DO UPDATE SET holder = ?5, intent = ?6, used = max(used, ?11),"
               " epoch = iif(?9, ?9, epoch), clash = iif(?9, NULL, clash), flags = flags & ~2 | ?8,"
               " base = iif(flags & 2, ?7, base), since = iif(flags & 2, ?10, since)",
               "ttiptttiiii", tree, grant->key, (int64_t)grant->kind, grant->path, grant->holder,
               grant->intent, grant->base, (int64_t)grant->flags, grant->epoch, g_get_real_time(),
               grant->used);
}

int64_t lockdb_grant_since(struct lockdb *db, const char *tree, const char *key, int kind)
{
    QUERY *query = sql_query(db, "SELECT since FROM grants WHERE tree = ? AND key = ? AND kind = ?", "tti",
                             tree, key, (int64_t)kind);
    return sql_next(db, query) ? sqlite3_column_int64(query, 0) : 0;
}

#define THAT_GRANT " WHERE tree = ?1 AND key = ?2 AND kind = ?3 AND since = ?4"

static bool has_changed(struct lockdb *db)
{
    return !db->error && sqlite3_changes(db->sql);
}

void lockdb_grant_answer(struct lockdb *db, const char *tree, const struct grant *grant)
{
    if (grant->epoch) {
        sql_change(
            db,
            "UPDATE grants SET epoch = ?5, holder = ?6, intent = ?7, used = min(used, ?8), clash = NULL,"
            " flags = flags | 1" THAT_GRANT " AND NOT flags & 2",
            "ttiiitti", tree, grant->key, (int64_t)grant->kind, grant->since, grant->epoch, grant->holder,
            grant->intent, lockdb_now() + 2L * LOCKDB_RENEWAL);
        return;
    }
    sql_change(db, "DELETE FROM grants" THAT_GRANT " AND flags = 0", "ttii", tree, grant->key,
               (int64_t)grant->kind, grant->since);
    sql_change(db, "UPDATE grants SET clash = ?5" THAT_GRANT " AND clash IS NOT ?5", "ttiit", tree,
               grant->key, (int64_t)grant->kind, grant->since, grant->clash);
}

bool lockdb_grant_forget(struct lockdb *db, const char *tree, const struct grant *grant, int64_t unused_since)
{
    sql_change(db, "DELETE FROM grants" THAT_GRANT " AND used < ?5", "ttiii", tree, grant->key,
               (int64_t)grant->kind, grant->since, unused_since);
    return has_changed(db);
}

void lockdb_grant_revoke(struct lockdb *db, const char *tree, const char *key, int kind, unsigned flags)
{
    sql_change(db, "UPDATE grants SET epoch = 0, flags = flags | ? WHERE tree = ? AND key = ? AND kind = ?",
               "itti", (int64_t)flags, tree, key, (int64_t)kind);
}

bool lockdb_grants(struct lockdb *db, const char *tree, GPtrArray *grants)
{
    const struct grant *last = grants->len ? grants->pdata[grants->len - 1] : NULL;
    QUERY *query = sql_query(
        db,
        "SELECT key, path, kind, holder, intent, base, clash, flags, epoch, since, used"
        " FROM grants WHERE tree = ? AND (key, kind) > (?, ?) ORDER BY key, kind LIMIT ?",
        "ttii", tree, last ? last->key : "", (int64_t)(last ? last->kind : 0), (int64_t)LOCKDB_PAGE);
    unsigned found = 0;
    for (; sql_next(db, query); found++) {
        struct grant grant = {g_strdup(sql_text(query, 0)),   g_strdup(sql_text(query, 1) ?: ""),
                              sqlite3_column_int(query, 2),   g_strdup(sql_text(query, 3)),
                              g_strdup(sql_text(query, 4)),   g_strdup(sql_text(query, 5) ?: ""),
                              g_strdup(sql_text(query, 6)),   (unsigned)sqlite3_column_int(query, 7),
                              sqlite3_column_int64(query, 8), sqlite3_column_int64(query, 9),
                              sqlite3_column_int64(query, 10)};
        g_ptr_array_add(grants, g_memdup2(&grant, sizeof grant));
    }
    return found == LOCKDB_PAGE;
}

char *lockdb_grant_clash(struct lockdb *db, const char *tree, const char *key)
{
    QUERY *query =
        sql_query(db, "SELECT clash FROM grants WHERE tree = ? AND key = ? AND kind = 0", "tt", tree, key);
    return sql_next(db, query) ? g_strdup(sql_text(query, 0)) : NULL;
}

bool lockdb_grants_prune(struct lockdb *db, const char *kept)
{
    sql_change(db,
               "DELETE FROM grants WHERE (tree, key, kind) IN (SELECT tree, key, kind FROM grants"
               " WHERE tree IN (SELECT tree FROM leases WHERE NOT instr(?, tree)) LIMIT ?)",
               "ti", kept, (int64_t)LOCKDB_PAGE);
    if (has_changed(db))
        return true;
    sql_change(db, "DELETE FROM leases WHERE NOT instr(?, tree)", "t", kept);
    return false;
}
