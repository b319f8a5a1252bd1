/* Finding the locks that a target meets, and ending those whose time or holder is gone. */
#include "lockdb/store.h"

#include <string.h>

#define SELECT_LOCKS                                                                                         \
    "SELECT path, name, coalesce(locks.intent, agents.intent), holder, inode, flags, locks.since, taken,"    \
    " changed, locks.mount, kind, active, ttl FROM locks CROSS JOIN agents ON agents.id = holder "

/* A lock with what only this file needs to know about it. */
struct found {
    struct lock lock;
    bool expired;
};

struct search {
    struct lockdb *db;
    int64_t except;
    unsigned limit;
    GPtrArray *locks;
};

void lock_free(struct lock *lock)
{
    if (!lock)
        return;
    g_free(lock->path);
    g_free(lock->holder);
    g_free(lock->intent);
    g_free(lock);
}

static GPtrArray *new_list(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)lock_free);
}

static struct found *read_lock(struct lockdb *db, sqlite3_stmt *query)
{
    int64_t now = lockdb_now();
    struct found *found = g_new(struct found, 1);
    struct lock *lock = &found->lock;
    *lock = (struct lock){
        .path = g_strdup(sql_text(query, 0) ?: ""),
        .holder = g_strdup(sql_text(query, 1) ?: ""),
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
    lock->open = writer_seen(db, lock->holder_id, lock->inode);
    lock->expires = lock->open ? 0 : unix_now() + end - now;
    found->expired = !lock->open && end <= now;
    return found;
}

static bool is_full(const struct search *search)
{
    return search->limit && search->locks->len >= search->limit;
}

/* Rows are found by folded name. Unless either side folds, they count only if they are spelled like `path`.
 */
static void collect(struct search *search, sqlite3_stmt *query, const char *path, unsigned required)
{
    struct lockdb *db = search->db;
    while (!is_full(search) && sql_next(db, query)) {
        unsigned flags = (unsigned)sqlite3_column_int(query, 5);
        bool folded = db->options.fold || (flags & LOCK_FOLDED);
        if ((flags & required) == required && (!path || folded || paths_nest(path, sql_text(query, 0) ?: "")))
            g_ptr_array_add(search->locks, read_lock(db, query));
    }
    sqlite3_reset(query);
}

static void collect_name(struct search *search, const GString *key, const char *path, unsigned required)
{
    collect(search,
            sql_query(search->db, SELECT_LOCKS "WHERE key = ? AND holder != ?", "ki", key, search->except),
            path, required);
}

static bool any_reservation(const struct search *search)
{
    QUERY *query =
        sql_query(search->db, "SELECT 1 FROM locks INDEXED BY reservations WHERE flags & 2 AND holder != ?",
                  "i", search->except);
    return sql_next(search->db, query);
}

static void collect_target(struct search *search, const struct lock_target *target)
{
    struct lockdb *db = search->db;
    if (target->path) {
        g_autoptr(GString) key = key_of(db, target->path);
        if (target->reach & REACH_BENEATH)
            collect(search,
                    sql_query(db, SELECT_LOCKS "WHERE key >= ? AND key < ? AND holder != ?", "kKi", key, key,
                              search->except),
                    target->path, 0);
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
                          (int64_t)target->inode, search->except),
                NULL, 0);
}

static int by_path(const void *one, const void *other)
{
    return strcmp((*(struct lock *const *)one)->path, (*(struct lock *const *)other)->path);
}

static bool expire(struct lockdb *db, const struct found *found)
{
    if (found->expired)
        lockdb_release(db, &found->lock, "it expired");
    return found->expired;
}

/* Moves the locks that are in force to `kept`, each once. True if any had ended. */
static bool sift(struct lockdb *db, GPtrArray *locks, GPtrArray *kept)
{
    g_autoptr(GHashTable) gone = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    const char *previous = NULL;
    bool ended = false;
    g_ptr_array_sort(locks, by_path);
    for (unsigned i = 0; i < locks->len; i++) {
        struct found *found = locks->pdata[i];
        int64_t *holder = &found->lock.holder_id;
        if (previous && strcmp(previous, found->lock.path) == 0)
            continue;
        previous = found->lock.path;
        if (!g_hash_table_contains(gone, holder))
            g_hash_table_insert(gone, g_memdup2(holder, sizeof *holder),
                                GINT_TO_POINTER(!agent_lives(db, *holder)));
        if (g_hash_table_lookup(gone, holder) || expire(db, found))
            ended = true;
        else
            g_ptr_array_add(kept, g_steal_pointer(&locks->pdata[i]));
    }
    return ended;
}

GPtrArray *lockdb_locks(struct lockdb *db, const struct lock_target *target, int64_t except, unsigned limit)
{
    GPtrArray *kept = new_list();
    for (;;) {
        g_autoptr(GPtrArray) locks = new_list();
        collect_target(&(struct search){db, except, limit, locks}, target);
        /* An ended lock may have taken the place of a live one within the limit. */
        if (locks->len == 0 || !sift(db, locks, kept) || !limit || db->error)
            return kept;
        g_ptr_array_set_size(kept, 0);
    }
}

struct lock *lockdb_conflict(struct lockdb *db, int64_t agent, const struct lock_target *target)
{
    g_autoptr(GPtrArray) locks = lockdb_locks(db, target, agent, 1);
    return locks->len ? g_ptr_array_steal_index(locks, 0) : NULL;
}

GPtrArray *locks_held_by(struct lockdb *db, int64_t agent)
{
    struct search search = {.db = db, .locks = new_list()};
    collect(&search, sql_query(db, SELECT_LOCKS "WHERE holder = ?", "i", agent), NULL, 0);
    return search.locks;
}

void locks_expire(struct lockdb *db, int64_t agent)
{
    g_autoptr(GPtrArray) locks = locks_held_by(db, agent);
    for (unsigned i = 0; i < locks->len; i++)
        expire(db, locks->pdata[i]);
}

bool lockdb_tends(struct lockdb *db, int64_t mount)
{
    return mount == db->mount || !byte_lock_seen(db, BYTES_MOUNTS + mount, 1);
}
