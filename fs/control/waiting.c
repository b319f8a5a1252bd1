/* What a waiter is told: that it has to go on, that its time is up, or that its wait is part of a cycle. */
#include "fs/control/service.h"
#include "fs/gate/refusal.h"

/* In ms. A lock on work that was just committed ends by itself within this time. */
enum { CYCLE_PATIENCE = 5000 };

static void note_holders(const struct call *call, unsigned reach)
{
    const struct agent *agent = &call->caller->agent;
    g_autoptr(GHashTable) noted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < call->count; i++) {
        struct lock_target target = call->targets[i];
        target.reach |= reach;
        g_autoptr(GPtrArray) locks = lockdb_conflicts(guard.db, agent, &target);
        for (unsigned k = 0; k < locks->len; k++) {
            const struct lock *lock = locks->pdata[k];
            if (g_hash_table_add(noted, g_strdup(lock->holder)))
                lockdb_wait_for(guard.db, call->client->ticket, agent, lock);
        }
    }
}

static void describe_cycle(struct call *call, const GPtrArray *cycle)
{
    g_autoptr(GString) chain = g_string_new(NULL);
    for (unsigned i = 0; i < cycle->len; i++) {
        const struct wait *wait = cycle->pdata[i];
        g_string_append_printf(chain, "%s%s waits for %s, held by %s", i ? "; " : "", wait->waiter.name,
                               *wait->lock->path ? wait->lock->path : ".", wait->lock->holder);
    }
    const struct wait *last = cycle->pdata[cycle->len - 1];
    g_autofree char *quoted = quoted_path(last->lock->path);
    call_say(call,
             "these waits form a cycle, so yours ends: %s. Before you wait again, let %s go on: commit your "
             "change to that file, or run: axisfs unlock %s",
             chain->str, last->waiter.name, quoted);
}

enum status call_wait(struct call *call, unsigned reach, const char *path, const struct lock *lock)
{
    struct client *client = call->client;
    note_holders(call, reach);
    g_autoptr(GPtrArray) cycle = lockdb_cycle(guard.db, client->ticket, &call->caller->agent);
    if (lockdb_status(guard.db))
        return STATUS_ERROR;
    client->in_cycle = cycle->len ? client->in_cycle ?: lockdb_now() : 0;
    if (!cycle->len || lockdb_now() < client->in_cycle + CYCLE_PATIENCE)
        return call_refuse(call, path, lock, false);
    /* In this same section, so that no other waiter of the cycle finds it too. */
    lockdb_dequeue(guard.db, client->ticket);
    client->ticket = client->in_cycle = 0;
    describe_cycle(call, cycle);
    json_object_set_new(call->reply, "final", json_true());
    call_give(call, lock_json(lock));
    return STATUS_HELD;
}

enum status call_give_up(struct call *call, const char *path, const struct lock *lock, bool counts)
{
    if (call->client->ticket && call->caller->started)
        call_say(
            call,
            "the time is up, and %s has not finished. Do your other work first, then wait again. If nothing "
            "else is left after a few waits, tell the user who holds the file. Do not work around the lock",
            lock->holder);
    return call_refuse(call, path, lock, counts);
}
