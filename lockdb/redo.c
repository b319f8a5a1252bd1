/*
 * The redo log: the statements of a burst's transaction, which SQLite has yet to commit. An append makes them
 * survive the process. Whoever next begins a transaction repeats them first, so nobody can miss one.
 *
 * The table `redo` names the one batch that fits the database, and the commit that takes a batch in draws
 * another name. So none is repeated twice, or on a database that has been replaced.
 */
#include "lockdb/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT = 1, LARGEST_RECORD = 16 << 20 };

/* Followed by `size` bytes of items. */
struct record {
    uint32_t format, size;
    int64_t batch;
    uint64_t checksum;
};

/* Followed by `size` bytes. A statement's text comes first, and then its parameters. */
struct item {
    int32_t type;
    uint32_t size;
};

static uint64_t checksum_of(const char *text, size_t size)
{
    return lockdb_hash(LOCKDB_HASH_SEED, text, size);
}

static int64_t due_batch(struct lockdb *db)
{
    QUERY *query = sql_query(db, "SELECT batch FROM redo", "");
    return sql_next(db, query) ? sqlite3_column_int64(query, 0) : 0;
}

void redo_note(struct lockdb *db, struct value value)
{
    if (!db->burst.on || !db->burst.changes || db->redo.repeated) {
        db->redo.lacking = true;
        return;
    }
    struct item item = {value.type, (uint32_t)value.size};
    g_string_append_len(db->redo.noted, (const char *)&item, sizeof item);
    g_string_append_len(db->redo.noted, value.bytes ?: "", (gssize)value.size);
}

bool redo_append(struct lockdb *db)
{
    struct redo *redo = &db->redo;
    if (redo->lacking || redo->noted->len == 0)
        return !redo->lacking;
    if (redo->size == 0)
        redo->batch = due_batch(db);
    struct record head = {FORMAT, (uint32_t)redo->noted->len, redo->batch,
                          checksum_of(redo->noted->str, redo->noted->len)};
    GString *record = g_string_prepend_len(redo->noted, (const char *)&head, sizeof head);
    redo->lacking = db->error || record->len > LARGEST_RECORD ||
                    pwrite(redo->fd, record->str, record->len, redo->size) != (ssize_t)record->len;
    redo->size += redo->lacking ? 0 : (off_t)record->len;
    g_string_truncate(record, 0);
    return !redo->lacking;
}

/* The file is its directory's owner's to write, and root may be the one who reads it. */
static int allow_rows_only(void *unused G_GNUC_UNUSED, int action, const char *first G_GNUC_UNUSED,
                           const char *second G_GNUC_UNUSED, const char *database G_GNUC_UNUSED,
                           const char *trigger G_GNUC_UNUSED)
{
    return action == SQLITE_INSERT || action == SQLITE_UPDATE || action == SQLITE_DELETE ||
                   action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_FUNCTION
               ? SQLITE_OK
               : SQLITE_DENY;
}

static bool read_whole(struct lockdb *db, void *bytes, size_t size, off_t offset)
{
    ssize_t got = pread(db->redo.fd, bytes, size, offset);
    if (got < 0)
        store_fail(db, -EIO, "cannot read %s/" REDO_FILE ": %s. Check the disk", db->options.shown,
                   g_strerror(errno));
    return got == (ssize_t)size;
}

/* The items of the record at `offset`, which it passes. NULL at the end, where one may be half written. */
static GBytes *next_record(struct lockdb *db, off_t *offset)
{
    struct record head;
    if (db->error || !read_whole(db, &head, sizeof head, *offset) || head.format != FORMAT ||
        head.size > LARGEST_RECORD || head.batch != due_batch(db))
        return NULL;
    g_autofree char *items = g_malloc(head.size);
    bool whole = read_whole(db, items, head.size, *offset + (off_t)sizeof head) &&
                 checksum_of(items, head.size) == head.checksum;
    *offset += (off_t)(sizeof head + head.size);
    return whole ? g_bytes_new_take(g_steal_pointer(&items), head.size) : NULL;
}

static void finish(struct lockdb *db, sqlite3_stmt *statement)
{
    if (statement && !db->error)
        sql_check(db, sqlite3_step(statement));
    sqlite3_finalize(statement);
}

static void repeat(struct lockdb *db, GBytes *record)
{
    size_t size;
    const char *at = g_bytes_get_data(record, &size), *end = at + size;
    sqlite3_stmt *statement = NULL;
    int index = 0;
    for (struct item item; !db->error && (size_t)(end - at) >= sizeof item; at += item.size) {
        memcpy(&item, at, sizeof item);
        at += sizeof item;
        if (item.size > (size_t)(end - at) || (item.type == SQLITE_INTEGER && item.size != sizeof(int64_t))) {
            store_damaged(db, "is damaged (its redo file makes no sense)");
            break;
        }
        if (item.type != STATEMENT) {
            sql_bind(db, statement, ++index, (struct value){item.type, at, item.size}, SQLITE_STATIC);
            continue;
        }
        finish(db, statement);
        index = 0;
        sql_check(db, sqlite3_prepare_v2(db->sql, at, (int)item.size, &statement, NULL));
    }
    finish(db, statement);
}

void redo_repeat(struct lockdb *db)
{
    off_t offset = 0;
    if (db->format >= 3 && db->redo.fd < 0)
        store_damaged(db, "is damaged (its " REDO_FILE " file was deleted under a running mount)");
    for (GBytes *record; db->format >= 3 && (record = next_record(db, &offset)); g_bytes_unref(record)) {
        db->redo.repeated = true;
        lockdb_verify(db);
        sqlite3_set_authorizer(db->sql, allow_rows_only, NULL);
        repeat(db, record);
        sqlite3_set_authorizer(db->sql, NULL, NULL);
    }
}

bool redo_is_in_place(const struct lockdb *db)
{
    struct stat own, found;
    return fstat(db->redo.fd, &own) == 0 && own.st_size >= db->redo.size &&
           fstatat(db->options.directory, REDO_FILE, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
           found.st_ino == own.st_ino;
}

bool redo_is_taken_in(const struct lockdb *db)
{
    return db->redo.size || db->redo.repeated;
}

void redo_end(struct lockdb *db, bool committed)
{
    struct redo *redo = &db->redo;
    /* Only to spare the next transaction a query. */
    if (committed && redo_is_taken_in(db))
        (void)!pwrite(redo->fd, &(struct record){0}, sizeof(struct record), 0);
    *redo = (struct redo){.fd = redo->fd, .noted = g_string_truncate(redo->noted, 0)};
}
