/* Locks follow a renamed directory. A crash between the two halves leaves both names held, never neither. */
#include "lockdb/store.h"

#include <string.h>

/* One allocation: the strings follow the struct. */
struct move {
    struct lock lock;
    int64_t taken;
    const char *to;
    char text[];
};

static struct move *read_move(sqlite3_stmt *query, const char *from, const char *to)
{
    const char *path = sql_text(query, 0) ?: "";
    const char *intent = sql_text(query, 6);
    g_autofree char *moved = g_strconcat(to, lockdb_beneath(path, from), NULL);
    struct move *move = g_malloc0(sizeof *move + strlen(path) + strlen(moved) + strlen(intent ?: "") + 3);
    char *second = g_stpcpy(move->text, path) + 1;
    char *third = g_stpcpy(second, moved) + 1;
    g_stpcpy(third, intent ?: "");
    move->to = second;
    move->taken = sqlite3_column_int64(query, 5);
    move->lock = (struct lock){
        .path = move->text,
        .inode = (uint64_t)sqlite3_column_int64(query, 1),
        .holder_id = sqlite3_column_int64(query, 2),
        .flags = (unsigned)sqlite3_column_int(query, 3),
        .since = sqlite3_column_int64(query, 4),
        .intent = intent ? third : NULL,
    };
    return move;
}

static void place(struct lockdb *db, const struct move *move, const char *statement)
{
    const struct lock *lock = &move->lock;
    g_autoptr(GString) key = key_of(db, move->to);
    sql_change(db, statement, "kpiiiiiiit", key, move->to, (int64_t)lock->inode, lock->holder_id,
               (int64_t)lock->flags, db->mount, lock->since, move->taken, lockdb_now() + LOCKDB_RENEWAL,
               lock->intent);
}

static void find_moves(struct lockdb *db, int64_t agent, const char *from, const char *to)
{
    /* Looking ends the locks that ran out unnoticed, which moving would renew. */
    g_ptr_array_unref(lockdb_locks(db, &(struct lock_target){.path = from, .reach = REACH_BENEATH}, 0, 0));
    g_autoptr(GString) key = key_of(db, from);
    QUERY *query = sql_query(db,
                             "SELECT path, inode, holder, flags, since, taken, intent FROM locks"
                             " WHERE key >= ?1 AND key < ?2 AND holder = ?3 AND (key != ?1 OR flags & 2)",
                             "kKi", key, key, agent);
    while (sql_next(db, query))
        if (db->options.fold || (sqlite3_column_int(query, 3) & LOCK_FOLDED) ||
            paths_nest(from, sql_text(query, 0) ?: ""))
            g_ptr_array_add(db->moves, read_move(query, from, to));
}

void lockdb_move_begin(struct lockdb *db, int64_t agent, const char *from, const char *to, bool exchange)
{
    find_moves(db, agent, from, to);
    if (exchange)
        find_moves(db, agent, to, from);
    /* Every open file beneath is about to get a name that it was not admitted under. */
    fence_all(db);
    for (unsigned i = 0; i < db->moves->len; i++) {
        const struct move *move = db->moves->pdata[i];
        if (lockdb_holds(db, agent, move->to))
            continue;
        place(db, move, "INSERT OR IGNORE INTO locks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
        if (!db->error && sqlite3_changes(db->sql))
            g_ptr_array_add(db->taken, g_strdup(move->to));
    }
}

void lockdb_move_finish(struct lockdb *db, const char *by)
{
    for (unsigned i = 0; i < db->moves->len; i++)
        delete_lock(db, ((const struct move *)db->moves->pdata[i])->lock.path);
    for (unsigned i = 0; i < db->moves->len; i++) {
        struct move *move = db->moves->pdata[i];
        absorb_lock(db, move->to, &move->lock);
        place(db, move, "INSERT OR REPLACE INTO locks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
        log_lock(db,
                 (struct event){.event = "released",
                                .agent = by,
                                .path = move->lock.path,
                                .detail = "its directory was renamed"},
                 move->lock.flags);
        log_lock(db, (struct event){.event = "locked", .agent = by, .path = move->to}, move->lock.flags);
        db->released = true;
    }
    g_ptr_array_set_size(db->moves, 0);
}
