/* Finding the locks that a target meets, and ending those whose time or holder is gone. */
#include "lockdb/store.h"

#include <string.h>

/* More of an agent's own locks than this beneath a name are not read past. */
enum { MOST_SKIPPED = 64 };

struct search {
    struct lockdb *db;
    const struct agent *except;
    unsigned limit;
    GPtrArray *locks;
};

struct lock *lock_copy(const struct lock *lock)
{
    struct lock *copy = g_memdup2(lock, sizeof *lock);
    copy->path = g_strdup(lock->path);
    copy->holder = g_strdup(lock->holder);
    copy->intent = g_strdup(lock->intent);
    return copy;
}

void lock_free(struct lock *lock)
{
    if (!lock)
        return;
    g_free(lock->path);
    g_free(lock->holder);
    g_free(lock->intent);
    g_free(lock);
}

GPtrArray *locks_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)lock_free);
}

const char *row_subagent(const struct lockdb *db, sqlite3_stmt *query)
{
    return db->format == 1 ? NULL : sql_text(query, SUBAGENT_COLUMN);
}

struct lock *row_lock(struct lockdb *db, sqlite3_stmt *query)
{
    int64_t now = lockdb_now();
    const char *name = sql_text(query, 1) ?: "", *subagent = row_subagent(db, query);
    struct lock *lock = g_new(struct lock, 1);
    *lock = (struct lock){
        .path = g_strdup(sql_text(query, 0) ?: ""),
        .holder = g_strjoin("/", name, subagent, NULL),
        .subagent = subagent ? (unsigned)strlen(name) + 1 : 0,
        .intent = g_strdup(sql_text(query, 2)),
        .holder_id = sqlite3_column_int64(query, 3),
        .inode = (uint64_t)sqlite3_column_int64(query, 4),
        .flags = (unsigned)sqlite3_column_int(query, 5),
        .since = sqlite3_column_int64(query, 6),
        .age = now - sqlite3_column_int64(query, 7),
        .changed = sqlite3_column_int64(query, 8),
        .mount = sqlite3_column_int64(query, 9),
    };
    int64_t end = sqlite3_column_int64(query, 11) + sqlite3_column_int64(query, 12);
    if (sqlite3_column_int(query, 10) == AGENT_GUEST && !(lock->flags & LOCK_PINNED))
        end = MIN(end, lock->changed + LOCKDB_GUEST_HOLD);
    if (lock->flags & LOCK_UNUSED)
        end = MIN(end, lock->changed);
    lock->open = writer_seen(db, lock->holder_id, lock->inode);
    lock->expires = lock->open ? 0 : unix_now() + end - now;
    lock->expired = !lock->open && end <= now;
    return lock;
}

static bool is_full(const struct search *search)
{
    return search->limit && search->locks->len >= search->limit;
}

bool row_matches(const struct lockdb *db, sqlite3_stmt *query, const char *path)
{
    return db->options.fold || (sqlite3_column_int(query, 5) & LOCK_FOLDED) ||
           paths_nest(path, sql_text(query, 0) ?: "");
}

static bool is_left_out(const struct search *search, sqlite3_stmt *query)
{
    if (!search->except || sqlite3_column_int64(query, 3) != search->except->id)
        return false;
    const char *own = subagent_id(search->except), *holder = row_subagent(search->db, query);
    return !own || !holder || strcmp(own, holder) == 0;
}

/* The holder whose rows need not be read. A subagent has to look for its siblings among its parent's. */
static int64_t unread_holder(const struct search *search)
{
    return search->except && !search->except->subagent ? search->except->id : 0;
}

/* False if the row is left out. */
static bool collect_row(struct search *search, sqlite3_stmt *query, const char *path, unsigned required)
{
    unsigned flags = (unsigned)sqlite3_column_int(query, 5);
    if (is_left_out(search, query))
        return false;
    if ((flags & required) == required && (!path || row_matches(search->db, query, path)))
        g_ptr_array_add(search->locks, row_lock(search->db, query));
    return true;
}

static void collect(struct search *search, sqlite3_stmt *query, const char *path, unsigned required)
{
    while (!is_full(search) && sql_next(search->db, query))
        collect_row(search, query, path, required);
    sqlite3_reset(query);
}

/* False if it gave up among the locks that are left out. */
static bool collect_range(struct search *search, const GString *key, const char *path)
{
    QUERY *query = sql_query(search->db, SELECT_LOCKS "WHERE key >= ? AND key < ?", "kK", key, key);
    bool found = sql_next(search->db, query);
    own_note(search->db, path, found ? query : NULL);
    for (unsigned skipped = 0; found; found = !is_full(search) && sql_next(search->db, query))
        if (!collect_row(search, query, path, 0) && ++skipped == MOST_SKIPPED)
            return false;
    return true;
}

/* The first lock beneath a name of each of an agent's subagents. */
static void collect_subagents(struct search *search, int64_t agent, const GString *key, const char *path)
{
    const char *own = search->except && search->except->id == agent ? subagent_id(search->except) : NULL;
    for (char *next = subagent_after(search->db, agent, ""); next;) {
        g_autofree char *id = next;
        struct search one = {search->db, NULL, search->locks->len + 1, search->locks};
        if (g_strcmp0(id, own) != 0)
            collect(&one,
                    sql_query(search->db,
                              SELECT_LOCKS "WHERE holder = ? AND subagent = ? AND key >= ? AND key < ?",
                              "itkK", agent, id, key, key),
                    path, 0);
        next = is_full(search) ? NULL : subagent_after(search->db, agent, id);
    }
}

static void collect_beneath(struct search *search, const GString *key, const char *path)
{
    struct lockdb *db = search->db;
    g_assert(search->limit);
    unsigned before = search->locks->len;
    if (collect_range(search, key, path))
        return;
    g_ptr_array_set_size(search->locks, (int)before);
    collect(search,
            sql_query(db,
                      SELECT_LOCKS
                      "WHERE holder IN (SELECT id FROM agents WHERE id != ?) AND key >= ? AND key < ?",
                      "ikK", search->except->id, key, key),
            path, 0);
    if (search->except->subagent && !is_full(search))
        collect_subagents(search, search->except->id, key, path);
}

static void collect_name(struct search *search, const GString *key, const char *path, unsigned required)
{
    collect(
        search,
        sql_query(search->db, SELECT_LOCKS "WHERE key = ? AND holder != ?", "ki", key, unread_holder(search)),
        path, required);
}

static bool any_reservation(const struct search *search)
{
    struct lockdb *db = search->db;
    if (db->no_reservations)
        return false;
    QUERY *query = sql_query(db, "SELECT 1 FROM locks INDEXED BY reservations WHERE flags & 2", "");
    db->no_reservations = !sql_next(db, query);
    return !db->no_reservations;
}

static void collect_target(struct search *search, const struct lock_target *target)
{
    struct lockdb *db = search->db;
    if (target->path) {
        jobs_catch_up(db, target->path);
        g_autoptr(GString) key = key_of(db, target->path);
        if (target->reach & REACH_BENEATH)
            collect_beneath(search, key, target->path);
        else
            collect_name(search, key, target->path, 0);

        bool any = target->reach & REACH_ABOVE;
        if (any || ((target->reach & REACH_RESERVED) && any_reservation(search)))
            for (size_t size = key->len - 1; size > 0; size--)
                if (key->str[size - 1] == '\0')
                    collect_name(search, &(GString){key->str, size, 0}, target->path,
                                 any ? 0 : LOCK_DIRECTORY);
    }
    if (target->inode)
        collect(search,
                sql_query(db, SELECT_LOCKS "WHERE inode = ? AND inode != 0 AND holder != ?", "ii",
                          (int64_t)target->inode, unread_holder(search)),
                NULL, 0);
}

static int by_path(const void *one, const void *other)
{
    return strcmp((*(struct lock *const *)one)->path, (*(struct lock *const *)other)->path);
}

#define GONE "its holder is gone"

bool locks_sift(struct lockdb *db, GPtrArray *locks)
{
    g_autoptr(GHashTable) gone = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    unsigned ended = db->ended;
    g_ptr_array_sort(locks, by_path);
    for (unsigned i = locks->len; i-- > 1;)
        if (by_path(&locks->pdata[i - 1], &locks->pdata[i]) == 0)
            g_ptr_array_remove_index(locks, i);
    for (unsigned i = 0; i < locks->len;) {
        struct lock *lock = locks->pdata[i];
        if (!g_hash_table_contains(gone, &lock->holder_id))
            g_hash_table_insert(
                gone, g_memdup2(&lock->holder_id, sizeof lock->holder_id),
                GINT_TO_POINTER(lock->holder_id != db->actor && agent_is_gone(db, lock->holder_id)));
        if (g_hash_table_lookup(gone, &lock->holder_id)) {
            lockdb_release(db, lock, GONE);
        } else if (lock->expired) {
            expire_lock(db, lock);
        } else {
            i++;
            continue;
        }
        g_ptr_array_remove_index(locks, i);
    }
    GHashTableIter position;
    g_hash_table_iter_init(&position, gone);
    for (void *holder, *is_gone; g_hash_table_iter_next(&position, &holder, &is_gone);)
        if (is_gone)
            agent_retire(db, *(int64_t *)holder, GONE);
    return db->ended != ended;
}

GPtrArray *lockdb_locks(struct lockdb *db, const struct lock_target *target, const struct agent *except,
                        unsigned limit)
{
    GPtrArray *locks = locks_new();
    for (;;) {
        collect_target(&(struct search){db, except, limit, locks}, target);
        /* An ended lock may have taken the place of a live one within the limit. */
        if (locks->len == 0 || !locks_sift(db, locks) || !limit || db->error)
            return locks;
        g_ptr_array_set_size(locks, 0);
        if ((target->reach & REACH_BENEATH) && db->ended >= LOCKDB_PAGE)
            store_restart(db);
    }
}

struct lock *lockdb_conflict(struct lockdb *db, const struct agent *agent, const struct lock_target *target)
{
    g_autoptr(GPtrArray) locks = lockdb_locks(db, target, agent, 1);
    return locks->len ? g_ptr_array_steal_index(locks, 0) : NULL;
}

GPtrArray *lockdb_conflicts(struct lockdb *db, const struct agent *agent, const struct lock_target *target)
{
    GPtrArray *locks = lockdb_locks(db, target, agent, MOST_SKIPPED);
    if (locks->len < MOST_SKIPPED)
        return locks;
    /* One holder's many locks may hide another's. */
    g_autoptr(GString) key = key_of(db, target->path);
    struct search all = {db, agent, 0, locks};
    QUERY *holders = sql_query(db, "SELECT id FROM agents WHERE id != ?", "i", unread_holder(&all));
    while (sql_next(db, holders)) {
        int64_t id = sqlite3_column_int64(holders, 0);
        if (id != agent->id)
            collect(
                &(struct search){db, NULL, locks->len + 1, locks},
                sql_query(db, SELECT_LOCKS "WHERE holder = ? AND key >= ? AND key < ?", "ikK", id, key, key),
                target->path, 0);
        collect_subagents(&all, id, key, target->path);
    }
    return locks;
}

bool locks_end(struct lockdb *db, int64_t agent, const char *reason, unsigned most_kept)
{
    QUERY *query = sql_query(db, SELECT_LOCKS "WHERE holder = ?", "i", agent);
    for (unsigned kept = 0; kept < most_kept && sql_next(db, query);) {
        if (db->ended >= LOCKDB_PAGE)
            return false;
        g_autoptr(LockdbLock) lock = row_lock(db, query);
        if (reason)
            lockdb_release(db, lock, reason);
        else if (lock->expired)
            expire_lock(db, lock);
        else
            kept++;
    }
    return true;
}

bool lockdb_tends(struct lockdb *db, int64_t mount)
{
    return mount == db->mount || !byte_lock_seen(db, BYTES_MOUNTS + mount, 1);
}
