/* The verb for hooks: the caller's refusals that are fresh, still true, and that no hook has reported yet. */
#include "fs/control/service.h"
#include "fs/gate/recent.h"
#include "fs/gate/stale.h"

enum { MOST_SEARCHED = 200 };

static bool concerns(const struct agent *agent, const struct lock_target *target,
                     const struct refusal *refusal)
{
    const char *subject = refusal_subject(refusal);
    if (refusal->kind == REFUSAL_STALE) {
        AUTO_FD file = same(subject, target->path) ? tree_open(guard.tree, subject, O_PATH | O_NOFOLLOW) : -1;
        return file >= 0 && stale_check(agent, subject, file);
    }
    /* Whether it is still true would take a round trip. */
    if (refusal->kind == REFUSAL_SHARED)
        return g_str_has_prefix(subject, target->path);
    /* The refusal may name a hard link of the file, or the temporary file that was to replace it. */
    g_autoptr(LockdbLock) lock = lockdb_conflict(guard.db, agent, target);
    return lock && same(lock->holder, refusal->lock->holder) &&
           (same(subject, lock->path) || g_str_has_prefix(subject, target->path));
}

static bool applies(const struct call *call, const struct agent *agent, const struct refusal *refusal)
{
    for (size_t i = 0; i < call->count; i++)
        if (concerns(agent, &call->targets[i], refusal))
            return true;
    return call->count == 0 &&
           concerns(agent, &(struct lock_target){refusal_subject(refusal), 0, REACH_RESERVED}, refusal);
}

static void add_unreported(const struct call *call, const struct agent *agent, json_t *result)
{
    int64_t since = lockdb_now() - json_integer_value(json_object_get(call->request, "within"));
    g_autoptr(GPtrArray) all = recent_of(agent->name);
    g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = all->len; i-- > all->len - MIN(all->len, MOST_SEARCHED);) {
        struct recent *recent = all->pdata[i];
        const struct refusal *refusal = &recent->refusal;
        if (recent->reported || recent->time < since || refusal->kind == REFUSAL_OTHER ||
            !applies(call, agent, refusal))
            continue;
        recent->reported = true;
        if (!g_hash_table_add(given, (char *)refusal_subject(refusal)))
            continue;
        g_autofree char *sentence = refusal_sentence(refusal);
        g_autofree char *line = g_strchomp(refusal_line(sentence));
        json_array_append_new(
            result, json_set_path(json_pack("{so}", "line", json_of_text(line)), refusal_subject(refusal)));
    }
}

/* Takes "within", in ms, and "paths" (none: any). Gives {"path", "line"} for each file, newest first. */
enum status verb_unreported(struct call *call)
{
    const struct caller *caller = call->caller;
    json_t *result = json_array();
    lockdb_verify(guard.db);
    /* A subagent's edit tool runs in its parent's process. */
    if (caller->agent.subagent && call->count)
        add_unreported(call, &caller->family, result);
    add_unreported(call, &caller->agent, result);
    return call_give(call, result);
}
