/* Opening the state, and deciding whether the locks found in it still mean anything. */
#include "lockdb/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_file(struct lockdb *db, const char *name)
{
    int fd =
        db->error ? -1 : openat(db->options.directory, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 && (errno == ENOSPC || errno == EDQUOT))
        sql_check(db, SQLITE_FULL);
    else if (fd < 0)
        store_fail(db, -errno,
                   "cannot open %s/%s: %s. It has to be a file that its directory's owner can write",
                   db->options.shown, name, g_strerror(errno));
    return fd;
}

static struct counters read_counters(struct lockdb *db)
{
    struct counters counters;
    db->counters = open_file(db, LOCKDB_COUNTERS_FILE);
    bool whole = pread(db->counters, &counters, sizeof counters, 0) == sizeof counters;
    return whole ? counters : (struct counters){0};
}

/*
 * A copy may share files with its original: through hard links, or by being the original under a second
 * filesystem. New counters make the original's mounts fail closed in the second case.
 */
static void leave_original(struct lockdb *db)
{
    int directory = db->options.directory;
    struct stat database;
    if (fstatat(directory, LOCKDB_FILE, &database, 0) == 0 && database.st_nlink > 1) {
        unlinkat(directory, LOCKDB_FILE, 0);
        unlinkat(directory, LOCKDB_FILE "-wal", 0);
    }
    unlinkat(directory, LOCKDB_FILE "-shm", 0);
    unlinkat(directory, REDO_FILE, 0);
    unlinkat(directory, LOCKDB_COUNTERS_FILE, 0);
    close(db->counters);
    db->counters = open_file(db, LOCKDB_COUNTERS_FILE);
}

static void open_companions(struct lockdb *db)
{
    db->log = open_file(db, LOCKDB_FILE "-wal");
    db->index = open_file(db, LOCKDB_FILE "-shm");
}

static void connect_database(struct lockdb *db, bool in_use)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, vfs_register);
    db->header = open_file(db, LOCKDB_FILE);
    /* SQLite would take an emptied database for a new one, and drop the running mounts' log. */
    if (in_use) {
        open_companions(db);
        health_of_files(db);
        health_of_index(db);
    }
    if (db->error)
        return;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/" LOCKDB_FILE, db->options.directory);
    if (sql_check(db,
                  sqlite3_open_v2(path, &db->sql, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, LOCKDB_VFS)))
        return;
    sqlite3_busy_timeout(db->sql, 1000);
    schema_load(db, in_use);
    if (!in_use)
        open_companions(db);
}

static void disconnect_database(struct lockdb *db, bool checkpoint)
{
    g_hash_table_remove_all(db->statements);
    if (db->sql)
        sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !checkpoint, NULL);
    g_clear_pointer(&db->sql, sqlite3_close);
    int *descriptors[] = {&db->header, &db->log, &db->index};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++) {
        if (*descriptors[i] >= 0)
            close(*descriptors[i]);
        *descriptors[i] = -1;
    }
}

/* After a restart of the machine, damage is a power failure's, and only the history is left to lose. */
static void start_afresh(struct lockdb *db)
{
    disconnect_database(db, false);
    unlinkat(db->options.directory, LOCKDB_FILE "-shm", 0);
    unlinkat(db->options.directory, LOCKDB_FILE "-wal", 0);
    unlinkat(db->options.directory, LOCKDB_FILE, 0);
    db->error = 0;
    db->in_transaction = false;
    redo_end(db, false);
    connect_database(db, false);
}

static int load(struct lockdb *db)
{
    struct counters counters = read_counters(db);
    uint64_t place = lockdb_inode(db->options.directory, "");
    bool in_use = byte_lock_seen(db, BYTES_MOUNTS, MOUNT_IDS);
    if (in_use && counters.files != store_files(db))
        return store_damaged(db, "was deleted or replaced under a running mount");
    if (!in_use && counters.place && counters.place != place)
        leave_original(db);

    db->verified = true;
    /* A running mount's log may have had claims, so an empty one must not pass for it. */
    if (!in_use || lockdb_inode(db->options.directory, REDO_FILE))
        db->redo.fd = open_file(db, REDO_FILE);
    connect_database(db, in_use);
    if (db->damaged && !in_use && counters.place == place && counters.boot != db->options.boot)
        start_afresh(db);
    if (!in_use && (counters.place != place || counters.boot != db->options.boot)) {
        sql_change(db, "DELETE FROM locks", "");
        sql_change(db, "DELETE FROM agents", "");
        sql_change(db, "DELETE FROM waiters", "");
        sql_change(db, "DELETE FROM jobs", "");
        sql_change(db, "DELETE FROM waits", "");
        sql_change(db, "DELETE FROM notices", "");
        sql_change(db, "UPDATE grants SET epoch = 0, used = 0", "");
        sql_change(db, "UPDATE leases SET asked = 0, until = 0", "");
    }
    if (lockdb_commit(db))
        return db->error;

    counters.place = place;
    counters.boot = db->options.boot;
    counters.files = db->files = store_files(db);
    if (pwrite(db->counters, &counters, sizeof counters, 0) != sizeof counters)
        return sql_check(db, SQLITE_FULL);
    return 0;
}

/*
 * Root opens another user's state as that user. What it creates then does not shut the owner out, and a
 * file that the owner has moved there is not written with root's rights.
 */
static int load_as_owner(struct lockdb *db)
{
    struct stat owner;
    if (geteuid() != 0 || fstat(db->options.directory, &owner) < 0 || owner.st_uid == 0)
        return load(db);
    int dumpable = prctl(PR_GET_DUMPABLE);
    setfsgid(owner.st_gid);
    setfsuid(owner.st_uid);
    int error = load(db);
    setfsuid(0);
    setfsgid(getegid());
    prctl(PR_SET_DUMPABLE, dumpable);
    return error;
}

static int announce(struct lockdb *db)
{
    db->verified = false;
    if (!lockdb_verify(db) && db->options.serving && byte_lock_set(db, BYTES_MOUNTS + db->mount, true) < 0)
        store_fail(db, -ENOLCK, "%s is on a filesystem without file locks. Use a local disk",
                   db->options.shown);
    return db->error;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static void discard(struct lockdb *db, bool checkpoint)
{
    disconnect_database(db, checkpoint);
    g_hash_table_destroy(db->statements);
    /* Closing would not end it, since a daemon keeps a copy of the descriptor for its successors. */
    if (db->entered)
        flock(db->flock, LOCK_UN);
    int descriptors[] = {db->counters, db->redo.fd, db->observer, db->flock, db->options.directory};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    g_hash_table_destroy(db->held);
    g_hash_table_destroy(db->withheld);
    g_string_free(db->redo.noted, true);
    g_ptr_array_unref(db->taken);
    g_ptr_array_unref(db->taken_over);
    g_ptr_array_unref(db->moves);
    g_free((char *)db->options.shown);
    g_free((char *)db->options.route);
    g_free(db);
}

int lockdb_open(const struct lockdb_options *options, struct lockdb **opened)
{
    const struct lockdb_tenure *inherited = options->inherited;
    struct lockdb *db = g_new(struct lockdb, 1);
    *db = (struct lockdb){
        .options = *options,
        .observer = openat(options->directory, ".", O_RDONLY | O_CLOEXEC),
        .flock = inherited ? inherited->flock : openat(options->directory, ".", O_RDONLY | O_CLOEXEC),
        .holds_on = inherited,
        .counters = -1,
        .header = -1,
        .log = -1,
        .index = -1,
        .mount = inherited ? inherited->mount
                           : (int64_t)((((uint64_t)g_random_int() << 32) | g_random_int()) % MOUNT_IDS),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .statements = g_hash_table_new_full(NULL, NULL, NULL, finalize),
        .taken = g_ptr_array_new_with_free_func(g_free),
        .taken_over = g_ptr_array_new_with_free_func(g_free),
        .moves = g_ptr_array_new_with_free_func(g_free),
        .bytes = PTHREAD_MUTEX_INITIALIZER,
        .held = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .withheld = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .redo = {.fd = -1, .noted = g_string_new(NULL)},
    };
    db->options.shown = g_strdup(options->shown);
    db->options.route = g_strdup(options->route);
    db->options.inherited = NULL;

    /* First, since another mount may be waiting inside the critical section for a dead process's write. */
    byte_locks_drop(db, BYTES_WRITING, BYTE_BARRIER - BYTES_WRITING);
    int error = store_lock(db, LOCKDB_PATIENCE);
    bool in_use = !error && !inherited && byte_lock_seen(db, BYTES_MOUNTS, MOUNT_IDS);
    if (!error) {
        byte_locks_drop(db, BYTE_BARRIER, 1);
        byte_locks_drop(db, BYTES_WRITERS, 0);
        error = load_as_owner(db) ?: announce(db);
        lockdb_commit(db);
        store_unlock(db);
    }
    if (!error && in_use)
        error = lockdb_check_pages(db);
    if (error)
        discard(db, false);
    else
        *opened = db;
    return error;
}

struct lockdb_tenure lockdb_tenure(const struct lockdb *db)
{
    return (struct lockdb_tenure){db->mount, db->options.directory, db->flock};
}

void lockdb_close(struct lockdb *db)
{
    burst_stop(db);
    /* The last to close checkpoints and deletes the log by name: only inside a critical section, and only if
     * it is ours.
     */
    bool entered = lockdb_enter(db, 500) == 0;
    bool checkpoint = entered && lockdb_verify(db) == 0 && health_of_index(db) == 0;
    if (entered)
        pthread_mutex_unlock(&db->mutex);
    discard(db, checkpoint);
}
