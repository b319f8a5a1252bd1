/* Prepared statements, and the section's sticky error. */
#include "lockdb/store.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static __thread char why[2048];

const char *lockdb_why(void)
{
    return why;
}

int store_fail(struct lockdb *db, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!db || !db->error)
        g_vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    if (db && !db->error)
        db->error = error;
    return db ? db->error : error;
}

int store_damaged(struct lockdb *db, const char *how)
{
    db->damaged |= !db->error;
    return store_fail(db, -EIO,
                      "%s/" LOCKDB_FILE " %s. Unmount every mount of the tree, remove that file, and mount "
                      "again; this drops all locks",
                      db->options.shown, how);
}

void store_restart(struct lockdb *db)
{
    if (!lockdb_commit(db))
        db->error = -ERESTART;
}

int sql_check(struct lockdb *db, int result)
{
    const char *shown = db->options.shown;
    int cause = db->sql ? sqlite3_system_errno(db->sql) : 0;
    /* A file that ends too soon is damaged, whatever the disk's health. */
    if (result == SQLITE_IOERR && db->sql && sqlite3_extended_errcode(db->sql) == SQLITE_IOERR_SHORT_READ)
        result = SQLITE_CORRUPT;
    switch (result & 0xff) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return db->error;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return store_fail(db, -ETIMEDOUT, "another program keeps %s/" LOCKDB_FILE " locked. Close it", shown);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
        if (cause != ENOSPC && cause != EDQUOT)
            return store_fail(db, -EIO,
                              "cannot use %s/" LOCKDB_FILE ": %s. Check the disk and the permissions", shown,
                              cause ? g_strerror(cause) : sqlite3_errstr(result));
        /* fall through */
    case SQLITE_FULL:
        return store_fail(db, -ENOSPC, "the disk that holds %s/" LOCKDB_FILE " is full. Free some space",
                          shown);
    default: {
        g_autofree char *how = g_strdup_printf("is damaged (%s)", sqlite3_errstr(result));
        return store_damaged(db, how);
    }
    }
}

static sqlite3_stmt *prepared(struct lockdb *db, const char *text)
{
    sqlite3_stmt *statement = g_hash_table_lookup(db->statements, text);
    if (!statement &&
        !sql_check(db, sqlite3_prepare_v3(db->sql, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL)))
        g_hash_table_insert(db->statements, (void *)text, statement);
    return statement;
}

static void run(struct lockdb *db, sqlite3_stmt *statement)
{
    if (statement) {
        sql_check(db, sqlite3_step(statement));
        sqlite3_reset(statement);
    }
}

void sql_bind(struct lockdb *db, sqlite3_stmt *statement, int index, struct value value,
              sqlite3_destructor_type keeping)
{
    int64_t number;
    if (value.type == SQLITE_INTEGER) {
        memcpy(&number, value.bytes, sizeof number);
        sql_check(db, sqlite3_bind_int64(statement, index, number));
    } else if (value.type == SQLITE_BLOB) {
        sql_check(db, sqlite3_bind_blob64(statement, index, value.bytes, value.size, keeping));
    } else {
        sql_check(db, sqlite3_bind_text(statement, index, value.type == SQLITE_TEXT ? value.bytes : NULL,
                                        (int)value.size, keeping));
    }
}

static void bind(struct lockdb *db, sqlite3_stmt *statement, int index, char type, va_list *arguments,
                 bool deferred)
{
    int64_t number = type == 'i' ? va_arg(*arguments, int64_t) : 0;
    struct value value = {SQLITE_INTEGER, (const char *)&number, sizeof number};
    if (type == 't' || type == 'p') {
        const char *text = va_arg(*arguments, const char *);
        int kind = type == 'p' ? SQLITE_BLOB : SQLITE_TEXT;
        value = (struct value){text ? kind : SQLITE_NULL, text, strlen(text ?: "")};
    } else if (type != 'i') {
        const GString *key = va_arg(*arguments, const GString *);
        value = (struct value){SQLITE_BLOB, key->str, key->len};
    }
    char *end = type == 'K' ? g_memdup2(value.bytes, value.size) : NULL;
    if (end) {
        end[value.size - 1] = 1;
        value.bytes = end;
    }
    if (!sqlite3_stmt_readonly(statement))
        redo_note(db, value);
    sql_bind(db, statement, index, value, end ? g_free : deferred ? SQLITE_TRANSIENT : SQLITE_STATIC);
}

void sql_catch_up(struct lockdb *db)
{
    for (unsigned i = 0; i < db->deferrals && !db->error; i++)
        run(db, db->deferred[i]);
    db->deferrals = 0;
}

static bool can_defer(const struct lockdb *db, const sqlite3_stmt *statement)
{
    for (unsigned i = 0; i < db->deferrals; i++)
        if (db->deferred[i] == statement)
            return false;
    return db->deferrals < MOST_DEFERRED;
}

static sqlite3_stmt *start(struct lockdb *db, const char *text, const char *types, va_list *arguments,
                           bool deferred)
{
    g_assert(db->entered);
    if (!db->error && !db->in_transaction && !health_of_index(db)) {
        /* Deferred is enough: the section already excludes other writers. */
        run(db, prepared(db, "BEGIN"));
        db->in_transaction = !db->error;
        db->last_event = 0;
        schema_check(db);
        redo_repeat(db);
    }
    sqlite3_stmt *statement = db->error ? NULL : prepared(db, text);
    if (db->deferrals && !(deferred && can_defer(db, statement)))
        sql_catch_up(db);
    if (statement && !sqlite3_stmt_readonly(statement)) {
        owns_forget(db);
        redo_note(db, (struct value){STATEMENT, text, strlen(text)});
    }
    for (int i = 0; statement && types[i]; i++)
        bind(db, statement, i + 1, types[i], arguments, deferred);
    return db->error ? NULL : statement;
}

sqlite3_stmt *sql_query(struct lockdb *db, const char *text, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *query = start(db, text, types, &arguments, false);
    va_end(arguments);
    return query;
}

void sql_change(struct lockdb *db, const char *text, const char *types, ...)
{
    lockdb_verify(db);
    va_list arguments;
    va_start(arguments, types);
    run(db, start(db, text, types, &arguments, false));
    va_end(arguments);
}

void sql_change_soon(struct lockdb *db, const char *text, const char *types, ...)
{
    lockdb_verify(db);
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *statement = start(db, text, types, &arguments, true);
    va_end(arguments);
    if (statement)
        db->deferred[db->deferrals++] = statement;
    if (!db->burst.on)
        sql_catch_up(db);
}

bool sql_next(struct lockdb *db, sqlite3_stmt *query)
{
    if (!query || db->error)
        return false;
    int result = sqlite3_step(query);
    return !sql_check(db, result) && result == SQLITE_ROW;
}

const char *sql_text(sqlite3_stmt *query, int column)
{
    return (const char *)sqlite3_column_text(query, column);
}

void sql_done(sqlite3_stmt **query)
{
    sqlite3_reset(*query);
}

int lockdb_status(const struct lockdb *db)
{
    return db->error;
}

int lockdb_commit(struct lockdb *db)
{
    if (!db->in_transaction)
        return db->error;
    bool logged = !db->error && redo_append(db);
    if (logged && burst_puts_off_commit(db))
        return 0;
    sql_catch_up(db);
    if (!db->error && redo_is_taken_in(db) && !health_of_index(db))
        sql_change(db, "UPDATE redo SET batch = random()", "");
    if (!db->error) {
        vfs_gather(true);
        run(db, prepared(db, "COMMIT"));
        vfs_gather(false);
    }
    if (db->error)
        sqlite3_exec(db->sql, "ROLLBACK", NULL, NULL, NULL);
    redo_end(db, !db->error);
    db->in_transaction = false;
    /* Nothing is lost, and a full disk must not stop the removal that would free some of it. */
    if (logged && db->error == -ENOSPC)
        db->error = 0;
    return db->error;
}
