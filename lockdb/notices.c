/* What a holder has yet to be told. Most agents never ask, so both tables keep only their newest rows. */
#include "lockdb/store.h"

#include <string.h>

enum { ROWS_KEPT = 4096 };

void notice_add(struct lockdb *db, const struct lock *lock, enum notice_kind kind, const char *other)
{
    if (db->format == 1)
        return;
    sql_change(db,
               "INSERT INTO notices(agent, name, kind, path, other) SELECT ?1, ?2, ?3, ?4, ?5"
               " WHERE (SELECT count(*) FROM notices WHERE agent = ?1 AND name = ?2) < ?6",
               "itipti", lock->holder_id, lock->holder, (int64_t)kind, lock->path, other,
               (int64_t)LOCKDB_NOTICES);
    sql_change(db, "DELETE FROM notices WHERE id <= (SELECT max(id) FROM notices) - ?", "i",
               (int64_t)ROWS_KEPT);
}

static void notice_free(void *data)
{
    struct lock_notice *notice = data;
    g_free(notice->path);
    g_free(notice->other);
    g_free(notice);
}

static void add(GPtrArray *notices, enum notice_kind kind, const char *path, const char *other)
{
    struct lock_notice notice = {kind, g_strdup(path ?: ""), g_strdup(other ?: "")};
    g_ptr_array_add(notices, g_memdup2(&notice, sizeof notice));
}

static void add_ended(struct lockdb *db, const struct agent *agent, GPtrArray *notices)
{
    QUERY *query =
        sql_query(db, "SELECT kind, path, other FROM notices WHERE agent = ? AND name = ? ORDER BY id", "it",
                  agent->id, agent->name);
    while (sql_next(db, query))
        add(notices, (enum notice_kind)sqlite3_column_int(query, 0), sql_text(query, 1), sql_text(query, 2));
    if (notices->len)
        sql_change(db, "DELETE FROM notices WHERE agent = ? AND name = ?", "it", agent->id, agent->name);
}

/* By lock and waiter, not by ticket: a model waits in many short turns. */
static bool is_news(struct lockdb *db, const struct lock *lock, const char *waiter)
{
    g_autofree char *text = g_strjoin("\n", lock->holder, waiter, lock->path, NULL);
    uint64_t hash = lockdb_hash((uint64_t)lock->since, text, strlen(text));
    sql_change(db, "INSERT OR IGNORE INTO told_waits(hash) VALUES (?)", "i", (int64_t)hash);
    bool news = !db->error && sqlite3_changes(db->sql);
    sql_change(db, "DELETE FROM told_waits WHERE id <= (SELECT max(id) FROM told_waits) - ?", "i",
               (int64_t)ROWS_KEPT);
    return news;
}

void lockdb_notice_waiter(struct lockdb *db, const struct lock *lock, const char *waiter)
{
    if (is_news(db, lock, waiter))
        notice_add(db, lock, NOTICE_AWAITED, waiter);
}

GPtrArray *lockdb_notices(struct lockdb *db, const struct agent *agent)
{
    GPtrArray *notices = g_ptr_array_new_with_free_func(notice_free);
    if (db->format == 1)
        return notices;
    /* These two may restart the section, so come before anything counts as told. */
    lockdb_sweep(db);
    g_autoptr(GPtrArray) waits = waits_for(db, agent->id);
    add_ended(db, agent, notices);
    for (unsigned i = 0; i < waits->len; i++) {
        const struct wait *wait = waits->pdata[i];
        if (strcmp(wait->lock->holder, agent->name) == 0 && is_news(db, wait->lock, wait->waiter.name))
            add(notices, NOTICE_AWAITED, wait->lock->path, wait->waiter.name);
    }
    return notices;
}
