/* Taking, renewing and ending single locks. */
#include "lockdb/store.h"

void log_lock(struct lockdb *db, struct event event, unsigned flags)
{
    g_autofree char *reserved =
        flags & LOCK_DIRECTORY ? g_strconcat(*event.path ? event.path : ".", "/", NULL) : NULL;
    if (reserved)
        event.path = reserved;
    lockdb_log(db, &event);
}

static void fence_claim(struct lockdb *db, uint64_t inode, unsigned flags)
{
    if (flags & LOCK_DIRECTORY)
        lockdb_fence_all(db);
    else
        lockdb_fence(db, inode);
}

static void take_over(struct lockdb *db, const struct agent *subagent, const GString *key,
                      const struct own *own)
{
    /* A sibling may still have the file open. */
    fence_claim(db, own->inode, own->flags);
    sql_change(db, "UPDATE locks SET subagent = ? WHERE key = ? AND path = ?", "tkp", subagent_id(subagent),
               key, own->path);
    log_lock(db, (struct event){.event = "locked", .agent = subagent->name, .path = own->path}, own->flags);
    if (!db->first_event && !db->error)
        db->first_event = db->last_event;
    g_ptr_array_add(db->taken_over, g_strdup(own->path));
}

static enum claim_result claim(struct lockdb *db, const struct agent *agent, const struct lock_target *target,
                               unsigned flags, const char *intent, int64_t hold)
{
    if (lockdb_verify(db) || !lockdb_acts(db, agent))
        return CLAIM_NONE;
    g_autoptr(GString) key = key_of(db, target->path);
    struct own own = own_find(db, agent->id, key, target->path);
    g_autofree char *own_path = own.path;
    int64_t now = lockdb_now();
    /* Dated ahead, so that a burst of changes costs one write. */
    int64_t changed = now + MAX(hold, 2L * LOCKDB_RENEWAL);
    flags |= db->options.fold ? LOCK_FOLDED : 0;
    db->no_reservations &= !(flags & LOCK_DIRECTORY);

    if (own_path) {
        if (agent->subagent && !own.of_subagent)
            take_over(db, agent, key, &own);
        unsigned unused = own.flags & flags & LOCK_UNUSED;
        flags = ((own.flags | (flags & ~(unsigned)LOCK_BORN)) & ~(unsigned)LOCK_UNUSED) | unused;
        /* The file that had the name may live on under another, with the holder's work in it. */
        uint64_t inode = target->inode ?: own.inode;
        bool widened = own.inode != inode || own.flags != flags;
        if (widened) {
            lockdb_fence(db, own.inode);
            fence_claim(db, inode, flags);
        }
        bool redated = hold || own.changed < now + LOCKDB_RENEWAL || own.changed > changed;
        if (widened || intent || redated || own.mount != db->mount)
            sql_change_soon(
                db,
                "UPDATE locks SET inode = ?, flags = ?, changed = ?, mount = ?, intent = coalesce(?, intent)"
                " WHERE key = ? AND path = ?",
                "iiiitkp", (int64_t)inode, (int64_t)flags, changed, db->mount, intent, key, own_path);
        return CLAIM_RENEWED;
    }

    /* Another agent may have the file open under a name that takes no lock. */
    fence_claim(db, target->inode, flags);
    /* A subagent's file stays its own under a name that the parent gives it. */
    sql_change_soon(
        db,
        "INSERT INTO locks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, coalesce(?11,"
        " (SELECT max(subagent) FROM locks INDEXED BY locks_by_inode WHERE inode = ?3 AND inode != 0 "
        "AND holder = ?4)))",
        "kpiiiiiiitt", key, target->path, (int64_t)target->inode, agent->id, (int64_t)flags, db->mount,
        unix_now(), now, changed, intent, subagent_id(agent));
    log_lock(db,
             (struct event){.event = "locked", .agent = agent->name, .path = target->path, .detail = intent},
             flags);
    if (!db->first_event && !db->error)
        db->first_event = db->last_event;
    g_ptr_array_add(db->taken, g_strdup(target->path));
    return CLAIM_TAKEN;
}

enum claim_result lockdb_claim(struct lockdb *db, const struct agent *agent, const struct lock_target *target,
                               unsigned flags, const char *intent)
{
    return claim(db, agent, target, flags, intent, 0);
}

enum claim_result lockdb_claim_ahead(struct lockdb *db, const struct agent *agent,
                                     const struct lock_target *target, int64_t hold)
{
    return claim(db, agent, target, LOCK_UNUSED | (target->inode ? 0 : LOCK_BORN), NULL, MAX(hold, 1));
}

bool lockdb_holds(struct lockdb *db, int64_t agent, const char *path)
{
    if (was_seen_free(db, path))
        return false;
    /* Not own_find: a lock that ran out unnoticed is not held. */
    g_autoptr(GPtrArray) locks = lockdb_locks(db, &(struct lock_target){.path = path}, 0, 1);
    return locks->len && ((struct lock *)locks->pdata[0])->holder_id == agent;
}

bool lockdb_rekey(struct lockdb *db, int64_t agent, const char *path, uint64_t inode)
{
    g_autoptr(GString) key = key_of(db, path);
    struct own own = own_find(db, agent, key, path);
    g_autofree char *own_path = own.path;
    if (!own_path || own.inode == inode)
        return own_path != NULL;
    lockdb_fence(db, own.inode);
    lockdb_fence(db, inode);
    sql_change_soon(db, "UPDATE locks SET inode = ? WHERE key = ? AND path = ?", "ikp", (int64_t)inode, key,
                    own_path);
    return true;
}

char *lockdb_intent(struct lockdb *db, const char *path)
{
    g_autoptr(GString) key = key_of(db, path);
    QUERY *query = sql_query(db, "SELECT intent FROM locks WHERE key = ? AND path = ?", "kp", key, path);
    return sql_next(db, query) ? g_strdup(sql_text(query, 0)) : NULL;
}

void delete_lock(struct lockdb *db, const char *path)
{
    g_autoptr(GString) key = key_of(db, path);
    sql_change(db, "DELETE FROM locks WHERE key = ? AND path = ?", "kp", key, path);
}

void absorb_lock(struct lockdb *db, const char *path, struct lock *heir)
{
    g_autoptr(GString) key = key_of(db, path);
    struct own own = own_find(db, heir->holder_id, key, path);
    g_autofree char *own_path = own.path;
    if (!own_path)
        return;
    heir->flags |= own.flags & (LOCK_PINNED | LOCK_DIRECTORY);
    heir->flags &= own.flags | ~(unsigned)LOCK_UNUSED;
    heir->inode = heir->inode ?: own.inode;
    delete_lock(db, own_path);
}

void lockdb_retract(struct lockdb *db)
{
    for (unsigned i = 0; i < db->taken->len; i++)
        delete_lock(db, db->taken->pdata[i]);
    for (unsigned i = 0; i < db->taken_over->len; i++)
        sql_change(db, "UPDATE locks SET subagent = NULL WHERE path = ?", "p", db->taken_over->pdata[i]);
    g_ptr_array_set_size(db->taken_over, 0);
    if (db->first_event)
        sql_change(db, "DELETE FROM events WHERE id >= ? AND event = 'locked'", "i", db->first_event);
    if (db->first_job)
        sql_change(db, "DELETE FROM jobs WHERE id >= ?", "i", db->first_job);
    g_ptr_array_set_size(db->taken, 0);
    db->first_event = db->last_event = db->first_job = 0;
}

static void end_lock(struct lockdb *db, const struct lock *lock, struct event event)
{
    lockdb_fence(db, lock->inode);
    delete_lock(db, lock->path);
    event.path = lock->path;
    log_lock(db, event, lock->flags);
    db->released = true;
    db->ended++;
}

void lockdb_release(struct lockdb *db, const struct lock *lock, const char *reason)
{
    end_lock(db, lock, (struct event){.event = "released", .agent = lock->holder, .detail = reason});
}

void lockdb_force(struct lockdb *db, const struct lock *lock, const char *by)
{
    end_lock(db, lock, (struct event){.event = "forced", .agent = by, .holder = lock->holder});
    notice_add(db, lock, NOTICE_FORCED, by);
}

void expire_lock(struct lockdb *db, const struct lock *lock)
{
    bool unused = lock->flags & LOCK_UNUSED;
    lockdb_release(db, lock, unused ? "no edit followed its claim" : "it expired");
    if (!unused)
        notice_add(db, lock, NOTICE_EXPIRED, NULL);
}
