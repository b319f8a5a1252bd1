/* The database's format. A change to it appends a migration: those below have shipped. */
#include "lockdb/store.h"

#include <string.h>

/* Each runs as one transaction, and may call key_of(path). */
static const char *const migrations[] = {
    /* Format 1. */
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

    /* Format 2. Keys drop ignorable code points, work on many locks goes in pages, and agents take turns at
       git. */
    "CREATE INDEX locks_by_holder ON locks(holder);"
    "CREATE INDEX locks_by_path ON locks(path);"
    "CREATE TABLE jobs(id INTEGER PRIMARY KEY, agent INTEGER NOT NULL, name TEXT NOT NULL,"
    "  source BLOB NOT NULL, target BLOB NOT NULL, copies INTEGER NOT NULL, after BLOB);"
    "CREATE TABLE uses(id INTEGER PRIMARY KEY, path BLOB NOT NULL, inode INTEGER NOT NULL, pid INTEGER NOT "
    "NULL,"
    "  start INTEGER NOT NULL, space INTEGER NOT NULL, mount INTEGER NOT NULL, agent TEXT NOT NULL,"
    "  program TEXT NOT NULL, UNIQUE(path, pid, start));"
    "CREATE TABLE made(kind INTEGER NOT NULL, id BLOB NOT NULL, agent TEXT NOT NULL, time INTEGER NOT NULL,"
    "  PRIMARY KEY(kind, id)) WITHOUT ROWID;"
    "CREATE INDEX made_by_time ON made(kind, time);"
    "CREATE TABLE departed(id INTEGER PRIMARY KEY, name TEXT NOT NULL, time INTEGER NOT NULL);"
    "UPDATE locks SET key = key_of(path) WHERE key != key_of(path);"
    "UPDATE waiters SET key = key_of(path);"
    /* Subagents, who waits for whom, and what holders are told. */
    "ALTER TABLE locks ADD COLUMN subagent TEXT;"
    "ALTER TABLE waiters ADD COLUMN subagent INTEGER NOT NULL DEFAULT 0;"
    "CREATE INDEX locks_by_subagent ON locks(holder, subagent) WHERE subagent IS NOT NULL;"
    "CREATE TABLE waits(ticket INTEGER NOT NULL, holder TEXT NOT NULL, holder_id INTEGER NOT NULL,"
    "  path BLOB NOT NULL, agent INTEGER NOT NULL, name TEXT NOT NULL, subagent INTEGER NOT NULL,"
    "  seen INTEGER NOT NULL, PRIMARY KEY(ticket, holder)) WITHOUT ROWID;"
    "CREATE TABLE notices(id INTEGER PRIMARY KEY, agent INTEGER NOT NULL, name TEXT NOT NULL,"
    "  kind INTEGER NOT NULL, path BLOB NOT NULL, other TEXT);"
    "CREATE INDEX notices_by_agent ON notices(agent);"
    "CREATE TABLE told_waits(id INTEGER PRIMARY KEY, hash INTEGER NOT NULL UNIQUE);"
    /* See grants.h. */
    "CREATE TABLE grants(tree TEXT NOT NULL, key TEXT NOT NULL, kind INTEGER NOT NULL, path BLOB NOT NULL,"
    "  holder TEXT NOT NULL, intent TEXT, base TEXT, clash TEXT, flags INTEGER NOT NULL,"
    "  epoch INTEGER NOT NULL, since INTEGER NOT NULL, used INTEGER NOT NULL,"
    "  PRIMARY KEY(tree, key, kind)) WITHOUT ROWID;"
    "CREATE TABLE leases(tree TEXT PRIMARY KEY, epoch INTEGER NOT NULL, asked INTEGER NOT NULL,"
    "  until INTEGER NOT NULL) WITHOUT ROWID;",

    /* Format 3. See redo.c and lockdb_awaits. */
    ("CREATE INDEX waiters_by_key ON waiters(ticket, key);"
     "CREATE TABLE redo(batch INTEGER NOT NULL);"
     "INSERT INTO redo VALUES (random());"),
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
    return db->format = version;
}

static void check_pages(struct lockdb *db)
{
    QUERY *query = sql_query(db, "PRAGMA quick_check(1)", "");
    if (sql_next(db, query) && g_strcmp0(sql_text(query, 0), "ok") != 0)
        store_damaged(db, "is damaged");
}

static void sql_key_of(sqlite3_context *call, int count G_GNUC_UNUSED, sqlite3_value **arguments)
{
    g_autoptr(GString) key =
        key_of(sqlite3_user_data(call), (const char *)sqlite3_value_text(arguments[0]) ?: "");
    sqlite3_result_blob64(call, key->str, key->len, SQLITE_TRANSIENT);
}

static void migrate(struct lockdb *db)
{
    sql_check(db, sqlite3_create_function(db->sql, "key_of", 1, SQLITE_UTF8, db, sql_key_of, NULL, NULL));
    while (db->format < (int64_t)G_N_ELEMENTS(migrations) && !db->error) {
        /* Counted first, so that key_of gives the keys of the format being made. */
        const char *statements = migrations[db->format++];
        g_autofree char *script =
            g_strdup_printf("BEGIN; %s PRAGMA user_version=%d; COMMIT", statements, (int)db->format);
        execute(db, script);
    }
}

int schema_load(struct lockdb *db, bool in_use)
{
    /* A lone claim rewrites five pages, which favours small ones. A burst splits them, which does not. */
    execute(db, "PRAGMA page_size=2048");
    int64_t version = schema_check(db);
    /* Beside a running mount, this has to wait until the critical section is over. */
    if (!in_use)
        check_pages(db);
    lockdb_commit(db);

    /*
     * Only a power failure can harm what is not synced, and that ends every lock anyway. The cache is small
     * because SQLite walks all of it after each commit that has rebalanced a tree.
     */
    execute(db, "PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=1000;"
                "PRAGMA secure_delete=OFF; PRAGMA temp_store=MEMORY; PRAGMA cache_size=-1024; PRAGMA "
                "trusted_schema=OFF");
    if (!other_mounts_seen(db) || version == 0)
        migrate(db);
    else if (db->options.serving && version < (int64_t)G_N_ELEMENTS(migrations))
        store_fail(db, -EPROTONOSUPPORT, "%s/" LOCKDB_FILE " is in use by an earlier release of axisfs",
                   db->options.shown);
    execute(db, "SELECT 1 FROM agents, locks, events, waiters LIMIT 0");
    return db->error;
}
