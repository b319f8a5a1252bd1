/* The database's format. A change to it appends a migration: those below have shipped. */
#include "lockdb/store.h"

#include <string.h>

static const char *const migrations[] = {
    "CREATE TABLE agents(id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, kind INTEGER NOT NULL,"
    "  pid INTEGER NOT NULL, start INTEGER NOT NULL, space INTEGER NOT NULL,"
    "  program_pid INTEGER NOT NULL DEFAULT 0, program_start INTEGER NOT NULL DEFAULT 0,"
    "  program_space INTEGER NOT NULL DEFAULT 0, denied INTEGER NOT NULL DEFAULT 0, intent TEXT,"
    "  mount INTEGER NOT NULL, since INTEGER NOT NULL, active INTEGER NOT NULL, ttl INTEGER NOT NULL);"

    "CREATE TABLE locks(key BLOB NOT NULL, path BLOB NOT NULL, inode INTEGER NOT NULL,"
    "  holder INTEGER NOT NULL, flags INTEGER NOT NULL, mount INTEGER NOT NULL, since INTEGER NOT NULL,"
    "  taken INTEGER NOT NULL, changed INTEGER NOT NULL, intent TEXT, PRIMARY KEY(key, path)) WITHOUT ROWID;"
    "CREATE INDEX locks_by_inode ON locks(inode) WHERE inode != 0;"
    "CREATE INDEX reservations ON locks(holder) WHERE flags & 2;"

    "CREATE TABLE events(id INTEGER PRIMARY KEY, time INTEGER NOT NULL, event TEXT NOT NULL,"
    "  agent TEXT NOT NULL, path BLOB NOT NULL, holder TEXT, detail TEXT);"

    "CREATE TABLE waiters(ticket INTEGER NOT NULL, key BLOB NOT NULL, path BLOB NOT NULL,"
    "  agent INTEGER NOT NULL, name TEXT NOT NULL, seen INTEGER NOT NULL);",
};

static void execute(struct lockdb *db, const char *text)
{
    if (!db->error)
        sql_check(db, sqlite3_exec(db->sql, text, NULL, NULL, NULL));
}

int64_t schema_check(struct lockdb *db)
{
    QUERY *query = sql_query(db, "PRAGMA user_version", "");
    int64_t version = sql_next(db, query) ? sqlite3_column_int64(query, 0) : 0;
    if (version > (int64_t)G_N_ELEMENTS(migrations) || version < 0)
        store_fail(
            db, -EPROTO,
            "%s/" LOCKDB_FILE
            " has format version %d, from a newer axisfs than this one. Upgrade axisfs, and mount again",
            db->options.shown, (int)version);
    return version;
}

static void check_pages(struct lockdb *db)
{
    QUERY *query = sql_query(db, "PRAGMA quick_check(1)", "");
    if (sql_next(db, query) && g_strcmp0(sql_text(query, 0), "ok") != 0)
        store_damaged(db, "is damaged");
}

int schema_load(struct lockdb *db)
{
    const int64_t current = G_N_ELEMENTS(migrations);
    /* A claim rewrites three pages, so small ones are faster. */
    execute(db, "PRAGMA page_size=1024");
    int64_t version = schema_check(db);
    check_pages(db);
    lockdb_commit(db);

    /* Only a power failure can harm what is not synced, and that ends every lock anyway. */
    execute(db, "PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=1000;"
                "PRAGMA temp_store=MEMORY; PRAGMA cache_size=-16384; PRAGMA trusted_schema=OFF");
    for (; version < current && !db->error; version++) {
        g_autofree char *script = g_strdup_printf("BEGIN; %s PRAGMA user_version=%d; COMMIT",
                                                  migrations[version], (int)version + 1);
        execute(db, script);
    }
    execute(db, "SELECT 1 FROM agents, locks, events, waiters LIMIT 0");
    return db->error;
}
