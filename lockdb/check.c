/* The thorough look at the database that axisfs doctor asks for. */
#include "lockdb/store.h"

int lockdb_check(struct lockdb *db)
{
    if (lockdb_verify(db))
        return db->error;
    /* Pages in memory would hide what happened to those on the disk. */
    sqlite3_db_release_memory(db->sql);
    {
        QUERY *query = sql_query(db, "PRAGMA quick_check(1)", "");
        if (sql_next(db, query) && g_strcmp0(sql_text(query, 0), "ok") != 0)
            store_damaged(db, "is damaged");
    }
    /* A full or read-only disk shows only when something is written. */
    sql_change(db, "INSERT INTO events(time, event, agent, path) VALUES (0, '', '', '')", "");
    sql_change(db, "DELETE FROM events WHERE id = last_insert_rowid()", "");
    return db->error;
}
