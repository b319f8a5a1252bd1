/* The verb that releases locks. It decides in its first section, and then releases a page to a section. */
#include "fs/control/service.h"
#include "fs/util/path.h"

static const char *holder_of(const struct call *call)
{
    return json_string_value(json_object_get(call->request, "holder"));
}

static bool is_by_holder(const struct call *call)
{
    return holder_of(call) || call_flag(call, "all");
}

/* Whose locks are meant. The id is 0 for everyone's, and -1 for a name that nobody has. */
static struct agent chosen_holder(const struct call *call)
{
    const char *name = holder_of(call);
    if (!name)
        return call_flag(call, "force") ? (struct agent){0} : call->caller->agent;
    g_autoptr(GPtrArray) agents = lockdb_agents(guard.db);
    const char *slash = strrchr(name, '/');
    g_autofree char *parent = slash ? g_strndup(name, (size_t)(slash - name)) : NULL;
    struct agent chosen = {.id = -1};
    for (unsigned i = 0; i < agents->len; i++) {
        const struct agent *agent = &((const struct agent_record *)agents->pdata[i])->agent;
        if (same(agent->name, name))
            return *agent;
        if (slash && same(agent->name, parent))
            chosen = agent_subagent(agent, slash + 1);
    }
    return chosen;
}

/* A parent's locks include its subagents'. */
static GPtrArray *chosen_page(const struct call *call, struct lock_cursor *cursor)
{
    struct agent holder = chosen_holder(call);
    GPtrArray *locks = lockdb_page(guard.db, "", holder.id, cursor);
    for (unsigned i = locks->len; holder.subagent && i-- > 0;)
        if (!same(((const struct lock *)locks->pdata[i])->holder, holder.name))
            g_ptr_array_remove_index(locks, i);
    return locks;
}

/* A directory stands for its reservation if it has one, and else for the locks beneath it. */
static GPtrArray *locks_named(const struct lock_target *target)
{
    return lockdb_locks(guard.db, &(struct lock_target){target->path, target->inode, 0}, 0, 0);
}

static struct lock *anothers_at(const struct call *call, const struct lock_target *target)
{
    g_autoptr(GPtrArray) named = locks_named(target);
    return lockdb_conflict(
        guard.db, &call->caller->agent,
        &(struct lock_target){target->path, target->inode, named->len ? 0 : REACH_BENEATH});
}

static enum status decide_by_holder(struct call *call)
{
    AUTO_CURSOR cursor = {0};
    g_autoptr(GPtrArray) locks = chosen_page(call, &cursor);
    const struct lock *first = locks->len ? locks->pdata[0] : NULL;
    if (!first && cursor.done && holder_of(call))
        call_say(call, "%s has no lock to release. `axisfs locks` lists the holders", holder_of(call));
    bool refused = first && !call_flag(call, "force") && !lock_is_shared_with(first, &call->caller->agent);
    return refused ? call_refuse(call, first->path, first, true) : STATUS_DONE;
}

static enum status decide_by_path(struct call *call)
{
    for (size_t i = 0; !call_flag(call, "force") && i < call->count; i++) {
        g_autoptr(LockdbLock) lock = anothers_at(call, &call->targets[i]);
        if (lock)
            return call_refuse(call, lock->path, lock, true);
    }
    for (size_t i = 0; i < call->count; i++) {
        const char *path = call->targets[i].path;
        g_autoptr(LockdbLock) above =
            lockdb_conflict(guard.db, &call->caller->agent, &(struct lock_target){path, 0, REACH_RESERVED});
        if (above && (above->flags & LOCK_DIRECTORY) && !path_within(above->path, path))
            call_say(call, "%s stays locked while %s has reserved %s/", path, above->holder,
                     *above->path ? above->path : ".");
    }
    return STATUS_DONE;
}

static void release(struct call *call, const GPtrArray *locks)
{
    const struct agent *agent = &call->caller->agent;
    for (unsigned i = 0; i < locks->len; i++) {
        const struct lock *lock = locks->pdata[i];
        if (lock_is_shared_with(lock, agent)) {
            lockdb_release(guard.db, lock, "its holder released it");
        } else if (call_flag(call, "force")) {
            lockdb_force(guard.db, lock, agent->name);
            if (lock->open)
                call_say(call,
                         "warning: %s still has %s open for writing. Its writes will be checked again, but a "
                         "writable mapping of the file cannot be stopped",
                         lock->holder, lock->path);
        }
    }
}

/* Returns how much of a page that took. */
static unsigned release_at(struct call *call, const struct lock_target *target)
{
    g_autoptr(GPtrArray) named = call->cursor.after ? NULL : locks_named(target);
    bool by_name = named && named->len;
    g_autoptr(GPtrArray) beneath = by_name ? NULL : lockdb_page(guard.db, target->path, 0, &call->cursor);
    release(call, by_name ? named : beneath);
    if (!lockdb_status(guard.db) && (by_name || call->cursor.done)) {
        lock_cursor_clear(&call->cursor);
        call->next++;
    }
    return call->cursor.after ? LOCKDB_PAGE : 1 + (beneath ? beneath->len : 0);
}

enum status verb_unlock(struct call *call)
{
    enum status status = call->begun          ? STATUS_DONE
                         : is_by_holder(call) ? decide_by_holder(call)
                                              : decide_by_path(call);
    if (status != STATUS_DONE || !call_begin(call))
        return status;
    if (is_by_holder(call)) {
        g_autoptr(GPtrArray) locks = chosen_page(call, &call->cursor);
        release(call, locks);
        call->section.again = !call->cursor.done;
        return STATUS_DONE;
    }
    for (unsigned work = 0; work < LOCKDB_PAGE && call->next < call->count && !lockdb_status(guard.db);)
        work += release_at(call, &call->targets[call->next]);
    call->section.again = call->next < call->count;
    return STATUS_DONE;
}
