/* Locks follow a renamed directory. A crash between the two halves leaves both names held, never neither. */
#include "lockdb/store.h"

#include <string.h>

static struct move *move_read(sqlite3_stmt *query, const char *from, const char *to)
{
    const char *path = sql_text(query, 0) ?: "";
    const char *intent = sql_text(query, 6), *subagent = sql_text(query, 8);
    g_autofree char *moved = g_strconcat(to, lockdb_beneath(path, from), NULL);
    struct move *move = g_malloc0(sizeof *move + strlen(path) + strlen(moved) + strlen(intent ?: "") +
                                  strlen(subagent ?: "") + 4);
    char *second = g_stpcpy(move->text, path) + 1;
    char *third = g_stpcpy(second, moved) + 1;
    char *fourth = g_stpcpy(third, intent ?: "") + 1;
    g_stpcpy(fourth, subagent ?: "");
    move->subagent = subagent ? fourth : NULL;
    move->to = second;
    move->taken = sqlite3_column_int64(query, 5);
    move->lock = (struct lock){
        .path = move->text,
        .inode = (uint64_t)sqlite3_column_int64(query, 1),
        .holder_id = sqlite3_column_int64(query, 2),
        .flags = (unsigned)sqlite3_column_int(query, 3),
        .since = sqlite3_column_int64(query, 4),
        .intent = intent ? third : NULL,
        .mount = sqlite3_column_int64(query, 7),
    };
    return move;
}

static void place(struct lockdb *db, const struct move *move, const char *statement)
{
    const struct lock *lock = &move->lock;
    g_autoptr(GString) key = key_of(db, move->to);
    sql_change(db, statement, "kpiiiiiiitt", key, move->to, (int64_t)lock->inode, lock->holder_id,
               (int64_t)lock->flags, lock->mount, lock->since, move->taken, lockdb_now() + LOCKDB_RENEWAL,
               lock->intent, move->subagent);
}

void move_copy(struct lockdb *db, const struct move *move)
{
    place(db, move, "INSERT OR IGNORE INTO locks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
}

void moves_apply(struct lockdb *db, const GPtrArray *moves, const char *by)
{
    for (unsigned i = 0; i < moves->len; i++)
        delete_lock(db, ((const struct move *)moves->pdata[i])->lock.path);
    for (unsigned i = 0; i < moves->len; i++) {
        struct move *move = moves->pdata[i];
        absorb_lock(db, move->to, &move->lock);
        place(db, move, "INSERT OR REPLACE INTO locks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
        log_lock(db,
                 (struct event){.event = "released",
                                .agent = by,
                                .path = move->lock.path,
                                .detail = "its directory was renamed"},
                 move->lock.flags);
        log_lock(db, (struct event){.event = "locked", .agent = by, .path = move->to}, move->lock.flags);
        db->released = true;
    }
}

bool moves_find(struct lockdb *db, int64_t agent, const char *from, const char *to, char **after,
                GPtrArray *moves)
{
    g_autofree char *start = g_steal_pointer(after);
    g_autoptr(GString) key = key_of(db, from), first = key_of(db, start ?: from);
    QUERY *query =
        sql_query(db,
                  "SELECT path, inode, holder, flags, since, taken, intent, mount, subagent FROM locks"
                  " WHERE holder = ? AND (key, path) > (?, ?) AND key < ? AND (key != ? OR flags & 2)"
                  " ORDER BY key, path",
                  "ikpKk", agent, first, start ?: "", key, key);
    for (unsigned count = 0; !*after && sql_next(db, query);) {
        if (db->options.fold || (sqlite3_column_int(query, 3) & LOCK_FOLDED) ||
            paths_nest(from, sql_text(query, 0) ?: ""))
            g_ptr_array_add(moves, move_read(query, from, to));
        if (++count == LOCKDB_PAGE)
            *after = g_strdup(sql_text(query, 0) ?: "");
    }
    return !*after;
}

static bool fits(struct lockdb *db, int64_t agent, const char *from, const char *to, GPtrArray *moves)
{
    /* Looking ends the locks that ran out unnoticed, which moving would renew. */
    g_ptr_array_unref(
        lockdb_locks(db, &(struct lock_target){.path = from, .reach = REACH_BENEATH}, 0, LOCKDB_PAGE));
    g_autofree char *after = NULL;
    return moves_find(db, agent, from, to, &after, moves);
}

void lockdb_move_begin(struct lockdb *db, const struct agent *agent, const char *from, const char *to,
                       bool exchange)
{
    g_autoptr(GPtrArray) staying = g_ptr_array_new_with_free_func(g_free);
    bool few = fits(db, agent->id, from, to, db->moves) &&
               fits(db, agent->id, to, from, exchange ? db->moves : staying);
    /* Every open file beneath is about to get a name that it was not admitted under. */
    lockdb_fence_all(db);
    if (!few) {
        g_ptr_array_set_size(db->moves, 0);
        jobs_defer(db, agent, from, to, exchange);
    }
    for (unsigned i = 0; i < db->moves->len; i++) {
        struct move *move = db->moves->pdata[i];
        /* A job leaves this alone: the mount that does it may be watching for no commit. */
        move->lock.mount = db->mount;
        if (lockdb_holds(db, agent->id, move->to))
            continue;
        move_copy(db, move);
        if (!db->error && sqlite3_changes(db->sql))
            g_ptr_array_add(db->taken, g_strdup(move->to));
    }
}

bool lockdb_move_finish(struct lockdb *db, const struct agent *agent)
{
    if (db->first_job)
        jobs_confirm(db);
    moves_apply(db, db->moves, agent->name);
    g_ptr_array_set_size(db->moves, 0);
    return !db->first_job;
}
