/* The shared store of one repository's worktrees: a database beside the main one's locks. */
#include "lockdb/shared/link.h"
#include "lockdb/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define DATABASE "shared.db"
/* Writers take its flock, and write to it to ring. */
#define BELL "shared.bell"

struct file_link {
    struct shared_link link;
    int directory, bell, watch;
    ino_t database;
    int64_t start; /* the store's time when the machine started */
    sqlite3 *sql;
    GHashTable *prepared; /* by their text */
};

static int check(const struct file_link *file, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return 0;
    bool damaged = result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
    return shared_fail(-EIO, "cannot use %s: %s. %s", file->link.shown, sqlite3_errmsg(file->sql),
                       damaged ? "Remove that file, and each mounted worktree claims its work again"
                               : "Check the disk and the permissions");
}

static int execute(struct file_link *file, const char *text, struct statement *statement, int64_t now)
{
    sqlite3_stmt *query = g_hash_table_lookup(file->prepared, text);
    if (!query) {
        /* A name would take the first number that is free where it stands. */
        g_autoptr(GString) numbered = g_string_new(text);
        g_autofree char *last = g_strdup_printf("?%u", statement ? statement->values->len + 1 : 1);
        g_string_replace(numbered, "@now", last, 0);
        int error = check(file, sqlite3_prepare_v2(file->sql, numbered->str, -1, &query, NULL));
        if (error)
            return error;
        g_hash_table_insert(file->prepared, g_strdup(text), query);
    }
    for (unsigned i = 0; statement && i < statement->values->len; i++)
        if (statement->types->str[i] == 'i')
            sqlite3_bind_int64(query, (int)i + 1, g_ascii_strtoll(statement->values->pdata[i], NULL, 10));
        else
            sqlite3_bind_text(query, (int)i + 1, statement->values->pdata[i], -1, SQLITE_STATIC);
    if (statement && sqlite3_bind_parameter_count(query) > (int)statement->values->len)
        sqlite3_bind_int64(query, (int)statement->values->len + 1, now);
    int result;
    while ((result = sqlite3_step(query)) == SQLITE_ROW && statement) {
        char **row = g_new0(char *, sqlite3_column_count(query) + 1);
        for (int i = 0; i < sqlite3_column_count(query); i++)
            row[i] = g_strdup((const char *)sqlite3_column_text(query, i) ?: "");
        g_ptr_array_add(statement->rows, row);
    }
    int error = check(file, result);
    if (statement)
        statement->changed = !sqlite3_stmt_readonly(query) && sqlite3_changes(file->sql);
    sqlite3_reset(query);
    return error;
}

static int take_lock(const struct file_link *file)
{
    int64_t deadline = link_deadline(&file->link);
    for (unsigned round = 0; flock(file->bell, LOCK_EX | LOCK_NB) < 0; g_usleep(round++ < 200 ? 50 : 2000))
        if (lockdb_now() >= deadline)
            return shared_fail(
                deadline == SHARED_NO_WAIT ? -EAGAIN : -ETIMEDOUT,
                "another axisfs process keeps %s busy. If it is stopped, resume it (kill -CONT) "
                "or kill it",
                file->link.shown);
    return 0;
}

/* The open database keeps its number from being used again. */
static ino_t number_of_database(const struct file_link *file)
{
    struct stat found;
    return fstatat(file->directory, DATABASE, &found, 0) == 0 ? found.st_ino : 0;
}

static bool is_open(struct shared_link *link)
{
    const struct file_link *file = (struct file_link *)link;
    return number_of_database(file) == file->database;
}

static void ring(const struct file_link *file)
{
    (void)!pwrite(file->bell, "\n", 1, 0);
}

static int run_part(struct file_link *file, const struct batch *batch, unsigned from, unsigned to)
{
    int64_t now = file->start + lockdb_uptime();
    int error = 0;
    for (unsigned i = from; !error && i < to; i++) {
        struct statement *statement = batch->statements->pdata[i];
        if (!statement->unless || !statement->unless->changed)
            error = execute(file, statement->text, statement, now);
        if (!error && i == 0)
            error = schema_check_format(&file->link, statement_number(statement));
    }
    return error;
}

static int transact(struct file_link *file, const struct batch *batch)
{
    int error = take_lock(file);
    if (error)
        return error;
    error = execute(file, "BEGIN", NULL, 0) ?: run_part(file, batch, 0, batch->committed);
    vfs_gather(true);
    error = error ?: execute(file, "COMMIT", NULL, 0);
    vfs_gather(false);
    if (error)
        sqlite3_exec(file->sql, "ROLLBACK", NULL, NULL, NULL);
    flock(file->bell, LOCK_UN);
    if (!error && batch->rings)
        ring(file);
    return error;
}

static int run(struct shared_link *link, const struct batch *batch)
{
    struct file_link *file = (struct file_link *)link;
    int error = batch->committed ? transact(file, batch) : 0;
    return error ?: run_part(file, batch, batch->committed, batch->statements->len);
}

/* There are few trees, and all look for their mail at every ring. */
static void ring_trees(struct batch *batch, const char *query G_GNUC_UNUSED, const char *key G_GNUC_UNUSED)
{
    batch->rings = true;
}

static int listen_for(struct shared_link *link, const char *project G_GNUC_UNUSED)
{
    struct file_link *file = (struct file_link *)link;
    g_autofree char *bell = g_strdup_printf("/proc/self/fd/%d", file->bell);
    g_autofree char *directory = g_strdup_printf("/proc/self/fd/%d", file->directory);
    file->watch = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (file->watch < 0 || inotify_add_watch(file->watch, bell, IN_MODIFY) < 0 ||
        inotify_add_watch(file->watch, directory, IN_DELETE) < 0)
        return shared_fail(-EIO, "cannot watch %s: %s. Raise the limits in /proc/sys/fs/inotify", link->shown,
                           g_strerror(errno));
    return file->watch;
}

static int hear(struct shared_link *link, const GPtrArray *trees G_GNUC_UNUSED)
{
    char events[4096];
    int heard = 0;
    while (read(((struct file_link *)link)->watch, events, sizeof events) > 0)
        heard = NEWS_RELEASE | NEWS_MAIL;
    return heard && !is_open(link) ? shared_fail(-EIO, "%s was deleted or replaced", link->shown) : heard;
}

static void close_file(struct shared_link *link)
{
    struct file_link *file = (struct file_link *)link;
    g_hash_table_destroy(file->prepared);
    /* Closing would checkpoint outside the flock. */
    if (file->sql)
        sqlite3_db_config(file->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(file->sql);
    const int descriptors[] = {file->directory, file->bell, file->watch};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
}

static void finalize(void *query)
{
    sqlite3_finalize(query);
}

static int run_script(struct file_link *file, const char *script)
{
    return check(file, sqlite3_exec(file->sql, script, NULL, NULL, NULL));
}

static int migrate(struct file_link *file)
{
    AUTO_BATCH batch = batch_new("");
    struct statement *reading = batch.statements->pdata[0];
    bool has_tables = sqlite3_table_column_metadata(file->sql, "axisfs", "format", NULL, NULL, NULL, NULL,
                                                    NULL, NULL) == SQLITE_OK;
    int error = has_tables ? execute(file, reading->text, reading, 0) : 0;
    int64_t format = statement_number(reading);
    for (; !error && format >= 0 && format < SHARED_FORMAT; format++) {
        g_autofree char *step = schema_step(DIALECT_SQLITE, (int)format);
        error = run_script(file, step);
    }
    return error ?: schema_check_format(&file->link, format);
}

/* The date counts once after each boot. From then on, setting it ends no lease. */
static int set_clock(struct file_link *file, uint64_t boot)
{
    AUTO_BATCH batch = batch_new("");
    batch_add(&batch, "DELETE FROM axisfs.clock WHERE boot <> ?1", "i", (int64_t)boot);
    batch_add(&batch, "INSERT INTO axisfs.clock SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM axisfs.clock)",
              "ii", (int64_t)boot, g_get_real_time() / 1000 - lockdb_uptime());
    const struct statement *start = batch_add(&batch, "SELECT start FROM axisfs.clock", "");
    int error = run_part(file, &batch, 1, batch.statements->len);
    file->start = statement_number(start);
    return error;
}

/* What root makes belongs to the directory's owner, who must not be shut out. */
static int make_file(int directory, const char *name)
{
    struct stat owner;
    int fd = openat(directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && fstat(directory, &owner) == 0)
        (void)!fchown(fd, owner.st_uid, owner.st_gid);
    return fd;
}

static int attach(struct file_link *file, uint64_t boot)
{
    int made = make_file(file->directory, DATABASE);
    if (made >= 0) {
        close(made);
        unlinkat(file->directory, DATABASE "-wal", 0);
        unlinkat(file->directory, DATABASE "-shm", 0);
    }
    file->database = number_of_database(file);
    /* Attached, so that its tables are named as on a server. A sync would be paid by somebody's change. */
    g_autofree char *script =
        g_strdup_printf("PRAGMA busy_timeout=1000; ATTACH '/proc/self/fd/%d/" DATABASE "' AS axisfs;"
                        "PRAGMA axisfs.page_size=1024; PRAGMA axisfs.journal_mode=WAL;"
                        "PRAGMA axisfs.synchronous=OFF; PRAGMA temp_store=MEMORY; PRAGMA trusted_schema=OFF;"
                        "PRAGMA axisfs.cache_size=-1024; BEGIN",
                        file->directory);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    int error = check(file, sqlite3_open_v2(":memory:", &file->sql, flags, LOCKDB_VFS));
    error = error ?: run_script(file, script) ?: migrate(file) ?: set_clock(file, boot);
    return error ?: run_script(file, "COMMIT");
}

int shared_open_file(int directory, const char *shown, uint64_t boot, struct shared_link **opened)
{
    static const struct link_operations operations = {run, ring_trees, is_open, listen_for, hear, close_file};
    struct file_link *file = g_new(struct file_link, 1);
    *file = (struct file_link){.link = {&operations, g_strdup_printf("%s/" DATABASE, shown), 0},
                               .directory = fcntl(directory, F_DUPFD_CLOEXEC, 0),
                               .bell = make_file(directory, BELL),
                               .watch = -1,
                               .prepared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize)};
    if (file->bell < 0 && errno == EEXIST)
        file->bell = openat(directory, BELL, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    int error = file->bell < 0 ? shared_fail(-EIO, "cannot use %s: %s. Check the disk and the permissions",
                                             file->link.shown, g_strerror(errno))
                               : take_lock(file);
    error = error ?: attach(file, boot);
    if (error)
        shared_close(&file->link);
    else
        flock(file->bell, LOCK_UN);
    *opened = error ? NULL : &file->link;
    return error;
}
