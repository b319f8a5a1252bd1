/* Thorough looks at the database, for a new mount and for axisfs doctor. */
#include "lockdb/store.h"

int lockdb_check_writing(struct lockdb *db)
{
    /* A full or read-only disk shows only when something is written. */
    sql_change(db, "INSERT INTO events(time, event, agent, path) VALUES (0, '', '', '')", "");
    sql_change(db, "DELETE FROM events WHERE id = last_insert_rowid()", "");
    return db->error;
}

int lockdb_check_pages(struct lockdb *db)
{
    /* A connection of its own, which has no pages in memory to hide what happened to those on the disk. */
    struct lockdb reader = {.options = db->options};
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/" LOCKDB_FILE, db->options.directory);
    sqlite3_stmt *query = NULL;
    if (!sql_check(&reader, sqlite3_open_v2(path, &reader.sql, SQLITE_OPEN_READONLY, LOCKDB_VFS))) {
        sqlite3_busy_timeout(reader.sql, 1000);
        sql_check(&reader, sqlite3_prepare_v2(reader.sql, "PRAGMA quick_check(1)", -1, &query, NULL));
    }
    if (sql_next(&reader, query) && g_strcmp0(sql_text(query, 0), "ok") != 0)
        store_damaged(&reader, "is damaged");
    sqlite3_finalize(query);
    sqlite3_close(reader.sql);
    return reader.error;
}
