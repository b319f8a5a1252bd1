/* The verbs that take and wait for locks by name. */
#include "fs/control/service.h"
#include "fs/gate/keep/keep.h"
#include "fs/gate/recent.h"
#include "fs/gate/settle.h"
#include "fs/git/exempt.h"
#include "fs/util/path.h"

enum status call_refuse(struct call *call, const char *path, const struct lock *lock, bool counts)
{
    AUTO_REFUSAL refusal = {0};
    if (counts)
        refuse_held(&refusal, call->caller, path, lock);
    else
        refusal = refusal_held(call->caller, path, lock);
    g_autofree char *sentence = refusal_sentence(&refusal);
    call_say(call, "%s", sentence);
    call_give(call, lock_json(lock));
    if (counts)
        recent_add(call->caller->agent.name, &refusal);
    return STATUS_HELD;
}

static struct lock *first_conflict(struct call *call, unsigned reach, const char **path)
{
    for (size_t i = 0; i < call->count; i++) {
        struct lock_target target = call->targets[i];
        target.reach |= reach;
        *path = target.path;
        struct lock *lock = lockdb_conflict(guard.db, &call->caller->agent, &target);
        if (lock)
            return lock;
    }
    return NULL;
}

enum status verb_check(struct call *call)
{
    if (call_flag(call, "commits") && call->caller->agent.kind == AGENT_GUEST)
        return STATUS_DONE;
    const char *path;
    g_autoptr(LockdbLock) lock = first_conflict(call, 0, &path);
    struct client *client = call->client;
    /* Before an edit it takes the grant, which saves the edit its round trip. */
    if (!lock)
        call->looks_only = call_lacks_grants(call, call_flag(call, "record") ? NEED_EDIT : NEED_FREE);
    if (!lock || lockdb_status(guard.db))
        return STATUS_DONE;
    if (!call_flag(call, "wait"))
        return call_give_up(call, path, lock, call_flag(call, "record"));
    /* So that the holder can be told. It takes no lock, so its place is behind all who will. */
    client->ticket = lockdb_queue(guard.db, client->ticket ?: g_get_monotonic_time() + INT64_MAX / 2,
                                  &call->caller->agent, call->targets, call->count);
    return call_wait(call, 0, path, lock);
}

enum status verb_claim(struct call *call)
{
    const struct agent *agent = &call->caller->agent;
    const char *path;
    g_autoptr(LockdbLock) lock = first_conflict(call, 0, &path);
    if (lock)
        return call_refuse(call, path, lock, true);
    if (call_lacks_grants(call, NEED_EDIT))
        return STATUS_DONE;
    const json_t *given = json_object_get(call->request, "hold");
    int64_t hold = given ? MIN(json_integer_value(given), LOCKDB_CLAIM_HOLD) : LOCKDB_CLAIM_HOLD;
    lockdb_acts(guard.db, agent);
    for (size_t i = 0; i < call->count && !lockdb_status(guard.db); i++) {
        const struct lock_target *target = &call->targets[i];
        bool lockable = !call->flags[i] && !is_exempt(target->path);
        /* `restore` and `discard` make their changes at once. */
        if (lockable && call->caller->puts_back)
            lockdb_claim(guard.db, agent, target, target->inode ? 0 : LOCK_BORN, NULL);
        else if (lockable)
            lockdb_claim_ahead(guard.db, agent, target, hold);
        settle_later(target->path);
    }
    return STATUS_DONE;
}

enum status verb_retire(struct call *call)
{
    const struct agent *agent = &call->caller->agent;
    call->section.again = agent->subagent && !lockdb_retire(guard.db, agent);
    return STATUS_DONE;
}

static bool is_blocked(const struct waiter *waiter)
{
    for (unsigned i = 0; i < waiter->paths->len; i++) {
        const char *path = waiter->paths->pdata[i];
        AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
        struct lock_target target = {path, fd < 0 ? 0 : lockdb_inode(fd, ""), REACH_BENEATH | REACH_ABOVE};
        g_autoptr(LockdbLock) lock = lockdb_conflict(guard.db, &waiter->agent, &target);
        if (lock)
            return true;
    }
    return false;
}

/* Only to a waiter that could take all its paths now. One that cannot may be waiting for us. */
static bool has_to_yield(struct call *call)
{
    g_autoptr(GPtrArray) waiters =
        lockdb_ahead(guard.db, call->client->ticket ?: g_get_monotonic_time(), &call->caller->agent);
    for (unsigned k = 0; k < waiters->len; k++) {
        const struct waiter *waiter = waiters->pdata[k];
        for (size_t i = is_blocked(waiter) ? call->count : 0; i < call->count; i++) {
            const char *path = *call->targets[i].path ? call->targets[i].path : ".";
            if (!lockdb_awaits(guard.db, waiter, call->targets[i].path))
                continue;
            call_say(call, "%s is next for %s, having waited longer", waiter->agent.name, path);
            call_give(call,
                      json_set_path(json_pack("{so}", "holder", json_of_text(waiter->agent.name)), path));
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
        if (waits && !lockdb_status(guard.db))
            client->ticket = lockdb_queue(guard.db, client->ticket, agent, call->targets, call->count);
        if (!lock) {
            client->in_cycle = 0;
            return STATUS_HELD;
        }
        return waits ? call_wait(call, REACH_ABOVE, path, lock) : call_give_up(call, path, lock, true);
    }
    if (call_lacks_grants(call, NEED_LOCK))
        return STATUS_DONE;
    lockdb_acts(guard.db, agent);
    if (lockdb_status(guard.db))
        return STATUS_ERROR;
    if (client->ticket)
        lockdb_dequeue(guard.db, client->ticket);
    client->ticket = 0;
    for (size_t i = 0; i < call->count; i++) {
        path = call->targets[i].path;
        enum claim_result claim =
            lockdb_claim(guard.db, agent, &call->targets[i], LOCK_PINNED | call->flags[i], intent);
        if (!claim) {
            call_say(call, "agent %s has ended, so can take no lock", agent->name);
            return STATUS_ERROR;
        }
        if (claim == CLAIM_TAKEN && !call->flags[i])
            keep_take_over(call->caller, path);
    }
    if (intent)
        keep_intent(call->caller->family.name, intent);
    return STATUS_DONE;
}
