/* The verbs that take, wait for and release locks by name. */
#include "fs/control/service.h"
#include "fs/gate/refusal.h"
#include "fs/util/path.h"

/* A waiter asks many times, and only its last answer counts as a refusal. */
static enum status held(struct call *call, const char *path, const struct lock *lock, bool counts)
{
    const struct agent *agent = &call->caller->agent;
    const char *subject;
    g_autofree char *line = refusal_line(agent, path, lock, &subject);
    call_say(call, "%s", line);
    call_give(call, lock_json(lock));
    if (counts) {
        refusal_record(agent->name, line);
        lockdb_log(guard.db,
                   &(struct event){
                       .event = "refused", .agent = agent->name, .path = subject, .holder = lock->holder});
    }
    return STATUS_HELD;
}

static struct lock *first_conflict(struct call *call, unsigned reach, const char **path)
{
    for (size_t i = 0; i < call->count; i++) {
        struct lock_target target = call->targets[i];
        target.reach |= reach;
        *path = target.path;
        struct lock *lock = lockdb_conflict(guard.db, call->caller->agent.id, &target);
        if (lock)
            return lock;
    }
    return NULL;
}

enum status verb_check(struct call *call)
{
    const char *path;
    g_autoptr(LockdbLock) lock = first_conflict(call, 0, &path);
    return lock ? held(call, path, lock, call_flag(call, "record")) : STATUS_DONE;
}

static bool is_blocked(const struct waiter *waiter)
{
    for (unsigned i = 0; i < waiter->paths->len; i++) {
        const char *path = waiter->paths->pdata[i];
        AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
        struct lock_target target = {path, fd < 0 ? 0 : lockdb_inode(fd, ""), REACH_BENEATH | REACH_ABOVE};
        g_autoptr(LockdbLock) lock = lockdb_conflict(guard.db, waiter->agent, &target);
        if (lock)
            return true;
    }
    return false;
}

/* Only to a waiter that could take all its paths now. One that cannot may be waiting for us. */
static bool has_to_yield(struct call *call)
{
    g_autoptr(GPtrArray) waiters = lockdb_ahead(guard.db, call->client->ticket, call->caller->agent.id);
    for (unsigned k = 0; k < waiters->len; k++) {
        const struct waiter *waiter = waiters->pdata[k];
        for (size_t i = is_blocked(waiter) ? call->count : 0; i < call->count; i++) {
            const char *path = *call->targets[i].path ? call->targets[i].path : ".";
            if (!lockdb_awaits(guard.db, waiter, call->targets[i].path))
                continue;
            call_say(call, "%s is next for %s, having waited longer", waiter->name, path);
            call_give(call, json_set_path(json_pack("{so}", "holder", json_of_text(waiter->name)), path));
            return true;
        }
    }
    return false;
}

enum status verb_lock(struct call *call)
{
    const struct agent *agent = &call->caller->agent;
    struct client *client = call->client;
    const char *intent, *path;
    if (!call_intent(call, &intent))
        return STATUS_USAGE;
    /* A file's lock above would keep the directories from being made. */
    g_autoptr(LockdbLock) lock = first_conflict(call, REACH_ABOVE, &path);
    bool waits = call_flag(call, "wait");
    if (lock || ((waits || client->ticket) && has_to_yield(call))) {
        if (waits)
            client->ticket = lockdb_queue(guard.db, client->ticket, agent, call->targets, call->count);
        return lock ? held(call, path, lock, !waits) : STATUS_HELD;
    }
    if (client->ticket)
        lockdb_dequeue(guard.db, client->ticket);
    client->ticket = 0;
    for (size_t i = 0; i < call->count; i++)
        if (!lockdb_claim(guard.db, agent, &call->targets[i], LOCK_PINNED | call->flags[i], intent)) {
            call_say(call, "agent %s has ended, so can take no lock", agent->name);
            return STATUS_ERROR;
        }
    return STATUS_DONE;
}

static void add_all(GPtrArray *chosen, GHashTable *seen, GPtrArray *locks)
{
    for (unsigned i = 0; i < locks->len; i++)
        if (!g_hash_table_contains(seen, ((struct lock *)locks->pdata[i])->path)) {
            g_hash_table_add(seen, ((struct lock *)locks->pdata[i])->path);
            g_ptr_array_add(chosen, g_steal_pointer(&locks->pdata[i]));
        }
    g_ptr_array_unref(locks);
}

/* A directory stands for its reservation if it has one, and else for the locks beneath it. */
static GPtrArray *locks_at(struct lock_target target)
{
    GPtrArray *locks = lockdb_locks(guard.db, &(struct lock_target){target.path, target.inode, 0}, 0, 0);
    if (locks->len)
        return locks;
    g_ptr_array_unref(locks);
    target.reach = REACH_BENEATH;
    return lockdb_locks(guard.db, &target, 0, 0);
}

static GPtrArray *choose(struct call *call)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *chosen = g_ptr_array_new_with_free_func((GDestroyNotify)lock_free);
    for (size_t i = 0; i < call->count; i++)
        add_all(chosen, seen, locks_at(call->targets[i]));
    const char *holder = json_string_value(json_object_get(call->request, "holder"));
    if (!holder && !call_flag(call, "all"))
        return chosen;
    add_all(chosen, seen,
            lockdb_locks(guard.db, &(struct lock_target){.path = "", .reach = REACH_BENEATH}, 0, 0));
    unsigned kept = 0;
    for (unsigned i = 0; i < chosen->len; i++) {
        struct lock *lock = g_steal_pointer(&chosen->pdata[i]);
        if (holder ? same(lock->holder, holder)
                   : call_flag(call, "force") || lock->holder_id == call->caller->agent.id)
            chosen->pdata[kept++] = lock;
        else
            lock_free(lock);
    }
    g_ptr_array_set_size(chosen, (int)kept);
    return chosen;
}

enum status verb_unlock(struct call *call)
{
    const struct agent *agent = &call->caller->agent;
    bool force = call_flag(call, "force");
    g_autoptr(GPtrArray) locks = choose(call);
    const char *holder = json_string_value(json_object_get(call->request, "holder"));
    if (holder && locks->len == 0)
        call_say(call, "%s has no lock to release. `axisfs locks` lists the holders", holder);
    for (unsigned i = 0; !force && i < locks->len; i++) {
        const struct lock *lock = locks->pdata[i];
        if (lock->holder_id != agent->id)
            return held(call, lock->path, lock, true);
    }
    for (size_t i = 0; i < call->count; i++) {
        g_autoptr(LockdbLock) above = lockdb_conflict(
            guard.db, agent->id, &(struct lock_target){call->targets[i].path, 0, REACH_RESERVED});
        if (above && (above->flags & LOCK_DIRECTORY) && !path_within(above->path, call->targets[i].path))
            call_say(call, "%s stays locked while %s has reserved %s/", call->targets[i].path, above->holder,
                     *above->path ? above->path : ".");
    }
    for (unsigned i = 0; i < locks->len; i++) {
        const struct lock *lock = locks->pdata[i];
        if (lock->holder_id == agent->id) {
            lockdb_release(guard.db, lock, "its holder released it");
            continue;
        }
        lockdb_force(guard.db, lock, agent->name);
        if (lock->open)
            call_say(call,
                     "warning: %s still has %s open for writing. Its writes will be checked again, but a "
                     "writable mapping of the file cannot be stopped",
                     lock->holder, lock->path);
    }
    return STATUS_DONE;
}
