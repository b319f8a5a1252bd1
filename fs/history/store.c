/* Opening and locking history.db, and running statements on it. */
#include "fs/history/store.h"

#include "fs/util/path.h"

#include <stdio.h>
#include <sys/file.h>

#define DATABASE "history.db"

/* A change of format appends a migration. */
static const char *const migrations[] = {
    "CREATE TABLE meta(key TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE intents(agent TEXT PRIMARY KEY, intent TEXT NOT NULL, time INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE contents(id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, size INTEGER NOT NULL, bytes "
    "BLOB);"

    "CREATE TABLE versions(id INTEGER PRIMARY KEY AUTOINCREMENT, command INTEGER NOT NULL, time INTEGER NOT "
    "NULL,"
    "  key BLOB NOT NULL, path BLOB NOT NULL, owner TEXT, agent TEXT NOT NULL, program TEXT NOT NULL,"
    "  found INTEGER NOT NULL, listed INTEGER NOT NULL, repeats INTEGER NOT NULL, base INTEGER NOT NULL, at "
    "BLOB,"
    "  hash BLOB, size INTEGER NOT NULL, mode INTEGER NOT NULL, uid INTEGER NOT NULL, reader INTEGER NOT "
    "NULL,"
    "  public INTEGER NOT NULL, stamp INTEGER NOT NULL);"
    "CREATE INDEX versions_by_key ON versions(key);"
    "CREATE INDEX versions_by_command ON versions(command, key);"
    "CREATE INDEX versions_by_hash ON versions(hash) WHERE found = 3;"
    "CREATE INDEX versions_by_age ON versions(time) WHERE found IN (3, 4);"
    "CREATE INDEX versions_moved ON versions(at) WHERE at IS NOT NULL;"

    "CREATE TABLE owners(key BLOB PRIMARY KEY, path BLOB NOT NULL, owner TEXT, base INTEGER NOT NULL,"
    "  first INTEGER NOT NULL, same INTEGER NOT NULL, time INTEGER NOT NULL, agent INTEGER NOT NULL,"
    "  review INTEGER NOT NULL, serial INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE INDEX owners_by_name ON owners(owner);"
    "CREATE INDEX owners_to_review ON owners(key) WHERE review != 0;",
};

struct store store = {.directory = -1, .log = -1};

static struct mutex mutex = MUTEX(RANK_HISTORY); /* taken before the flock; guards `store` and these two */
static GHashTable *prepared;                     /* by the address of their text */
static uint64_t database;                        /* the inode key of what `store.sql` has open */
static __thread char why[1024];

const char *history_why(void)
{
    return why;
}

int store_fails(int error, const char *doing)
{
    if (!store.error)
        g_snprintf(why, sizeof why, "cannot %s %s/history: %s", doing, store.tree->state, g_strerror(-error));
    return store.error = store.error ?: error;
}

int store_check(int result)
{
    int code = result & 0xff;
    if (store.error || code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return store.error;
    if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN || code == SQLITE_READONLY ||
        code == SQLITE_BUSY)
        return store_fails(code == SQLITE_FULL   ? -ENOSPC
                           : code == SQLITE_BUSY ? -EBUSY
                                                 : -(sqlite3_system_errno(store.sql) ?: EIO),
                           "use");
    g_snprintf(
        why, sizeof why,
        "%s/history/" DATABASE " is damaged (%s). To start a new history, move that file elsewhere. "
        "sqlite3's .recover may get small versions out of it, and large ones stay beside it in contents-*",
        store.tree->state, sqlite3_errstr(result));
    return store.error = -EIO;
}

static void execute(const char *text)
{
    if (!store.error)
        store_check(sqlite3_exec(store.sql, text, NULL, NULL, NULL));
}

static int bind(sqlite3_stmt *query, int index, char type, va_list *arguments)
{
    if (type == 'i')
        return sqlite3_bind_int64(query, index, va_arg(*arguments, int64_t));
    const void *value = va_arg(*arguments, const void *);
    if (!value)
        return sqlite3_bind_null(query, index);
    if (type == 't')
        return sqlite3_bind_text(query, index, value, -1, SQLITE_TRANSIENT);
    gsize size = type == 'h' ? HASH_SIZE : type == 'b' ? 0 : strlen(value);
    if (type == 'b')
        value = g_bytes_get_data((GBytes *)value, &size) ?: "";
    if (type != 'k' && type != 'K')
        return sqlite3_bind_blob64(query, index, value, size, SQLITE_TRANSIENT);
    /* A key is "/PATH/", so that all beneath a path lies between its key and "/PATH0". */
    g_autofree char *folded = store.tree->disk_folds ? lockdb_fold(value) : NULL;
    char *key = g_strconcat(size ? "/" : "", folded ?: value, type == 'K' ? "0" : "/", NULL);
    return sqlite3_bind_blob64(query, index, key, strlen(key), g_free);
}

sqlite3_stmt *statement(const char *text, const char *types, ...)
{
    g_assert(rank_is_held(RANK_HISTORY));
    sqlite3_stmt *query = g_hash_table_lookup(prepared, text);
    if (!query && !store.error && !store_check(sqlite3_prepare_v2(store.sql, text, -1, &query, NULL)))
        g_hash_table_insert(prepared, (void *)text, query);
    va_list arguments;
    va_start(arguments, types);
    for (int i = 0; !store.error && types[i]; i++)
        store_check(bind(query, i + 1, types[i], &arguments));
    va_end(arguments);
    return store.error ? NULL : query;
}

bool row_follows(sqlite3_stmt *query)
{
    int result = query && !store.error ? sqlite3_step(query) : SQLITE_DONE;
    return !store_check(result) && result == SQLITE_ROW;
}

void statement_reset(sqlite3_stmt **query)
{
    sqlite3_reset(*query);
}

int64_t first_number(sqlite3_stmt *query)
{
    int64_t number = row_follows(query) ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_reset(query);
    return number;
}

char *column_text(sqlite3_stmt *query, int column)
{
    return g_strdup((const char *)sqlite3_column_text(query, column));
}

int64_t meta_get(const char *key)
{
    return SQL("SELECT value FROM meta WHERE key = ?", "t", key);
}

void meta_set(const char *key, int64_t value)
{
    SQL("INSERT OR REPLACE INTO meta VALUES (?, ?)", "ti", key, value);
}

static void finalize(void *query)
{
    sqlite3_finalize(query);
}

void history_start(const struct tree *tree)
{
    store.tree = tree;
    store.spent = store.spent ?: g_ptr_array_new_with_free_func(g_free);
    prepared = prepared ?: g_hash_table_new_full(NULL, NULL, NULL, finalize);
    log_start(tree);
}

bool history_exists(void)
{
    return faccessat(store.tree->state_fd, "history", F_OK, 0) == 0 || errno != ENOENT;
}

static void disconnect(void)
{
    g_hash_table_remove_all(prepared);
    /* Closing would checkpoint, and delete by name a -wal file that may be a newer database's. */
    if (store.sql)
        sqlite3_db_config(store.sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    g_clear_pointer(&store.sql, sqlite3_close);
}

static void connect_database(void)
{
    /* By way of a descriptor that stays the same, since SQLite keeps the path. */
    static int anchor = -1;
    disconnect();
    close_fd(&anchor);
    anchor = open_beneath(store.directory, "", O_PATH, 0);
    if (!lockdb_inode(store.directory, DATABASE)) {
        unlinkat(store.directory, DATABASE "-wal", 0);
        unlinkat(store.directory, DATABASE "-shm", 0);
        AUTO_FD made = log_make_file(store.directory, DATABASE, O_RDWR);
        if (made < 0)
            store_fails(made, "write to");
    }
    database = lockdb_inode(store.directory, DATABASE);
    g_autofree char *path = path_join(fd_path(anchor).text, DATABASE);
    if (store.error || store_check(sqlite3_open_v2(path, &store.sql,
                                                   SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, LOCKDB_VFS)))
        return;
    sqlite3_busy_timeout(store.sql, 1000);
    /* A commit is synced only by store_sync, and until then the log has all that is in it. */
    execute("PRAGMA auto_vacuum=FULL; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
            "PRAGMA wal_autocheckpoint=0; PRAGMA secure_delete=ON; PRAGMA temp_store=MEMORY; PRAGMA "
            "trusted_schema=OFF");
}

/* A new database knows none of these files, and would sweep them away. */
static void set_contents_aside(void)
{
    g_autofree char *name = g_strdup_printf("contents-%" G_GINT64_FORMAT, g_get_real_time());
    renameat(store.directory, "contents", store.directory, name);
}

static void begin(void)
{
    execute("BEGIN");
    int64_t format = SQL("PRAGMA user_version", "");
    if (!store.error && (format > (int64_t)G_N_ELEMENTS(migrations) || format < 0)) {
        g_snprintf(why, sizeof why,
                   "%s/history has format version %d, from a newer axisfs than this one. Upgrade axisfs",
                   store.tree->state, (int)format);
        store.error = -EPROTO;
    }
    if (!store.error && format == 0)
        set_contents_aside();
    for (; !store.error && format < (int64_t)G_N_ELEMENTS(migrations); format++) {
        g_autofree char *script =
            g_strdup_printf("%s PRAGMA user_version=%d", migrations[format], (int)format + 1);
        execute(script);
    }
}

static void commit(void)
{
    execute("COMMIT");
    for (unsigned i = 0; !store.error && i < store.spent->len; i++)
        unlinkat(store.directory, store.spent->pdata[i], 0);
    g_ptr_array_set_size(store.spent, 0);
}

void store_commit(void)
{
    commit();
    execute("BEGIN");
}

bool store_sync(void)
{
    commit();
    bool whole = SQL("PRAGMA wal_checkpoint(TRUNCATE)", "") == 0;
    execute("BEGIN");
    return whole && !store.error;
}

static bool try_lock(void)
{
    if (!mutex_try(&mutex))
        return false;
    store.directory = log_directory("");
    if (store.directory < 0 || flock(store.directory, LOCK_EX | LOCK_NB) == 0)
        return true;
    close(take_fd(&store.directory));
    mutex_unlock(&mutex);
    return false;
}

int history_lock(int64_t patience)
{
    for (int64_t deadline = lockdb_now() + patience; !try_lock(); g_usleep(500))
        if (lockdb_now() >= deadline) {
            g_snprintf(
                why, sizeof why,
                "another axisfs process has kept %s/history busy for too long. If it is stopped, resume it "
                "(kill -CONT) or kill it",
                store.tree->state);
            return -ETIMEDOUT;
        }
    store.error = 0;
    store.log = store.directory < 0 ? store.directory : log_open();
    if (store.log < 0)
        store_fails(store.log, "open");
    else if (!store.sql || lockdb_inode(store.directory, DATABASE) != database)
        connect_database();
    begin();
    return store.error ? history_unlock() : 0;
}

int history_unlock(void)
{
    commit();
    int error = store.error;
    if (error)
        disconnect();
    close_fd(&store.log);
    /* Not by closing alone: a child that is being spawned has the descriptor too. */
    flock(store.directory, LOCK_UN);
    close_fd(&store.directory);
    mutex_unlock(&mutex);
    return error;
}
