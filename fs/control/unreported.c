/*
 * The verb for hooks: the caller's refusals that are fresh, still true, and that no hook has had yet.
 *
 * The lines are those of .axis/refused. The history says when each was made, and about what.
 */
#include "fs/control/service.h"
#include "fs/gate/refusal.h"
#include "fs/util/text.h"

enum { EVENTS_SEARCHED = 2000 };

/* The ids, among the events last searched, that a hook has had. Guarded by the section. */
static GHashTable *told;

struct candidate {
    int64_t id;
    char *path;
    char *holder; /* NULL for a stale write */
};

struct search {
    const char *agent;
    int64_t since;
    GHashTable *still_told;
    GArray *candidates;
};

static void candidate_clear(void *data)
{
    struct candidate *candidate = data;
    g_free(candidate->path);
    g_free(candidate->holder);
}

static void mark(GHashTable *set, int64_t id)
{
    g_hash_table_add(set, g_memdup2(&id, sizeof id));
}

static void visit(const struct event *event, void *data)
{
    struct search *search = data;
    bool own = same(event->agent, search->agent);
    if (told && g_hash_table_contains(told, &event->id)) {
        mark(search->still_told, event->id);
    } else if (own && same(event->event, "refused") && event->time >= search->since) {
        struct candidate found = {event->id, g_strdup(event->path),
                                  event->detail ? NULL : g_strdup(event->holder)};
        g_array_append_val(search->candidates, found);
    } else if (own && same(event->event, "locked")) {
        /* The agent has had its way since. */
        for (unsigned i = search->candidates->len; i-- > 0;)
            if (same(g_array_index(search->candidates, struct candidate, i).path, event->path))
                g_array_remove_index(search->candidates, i);
    }
}

static struct lock *obstacle(const struct call *call, const struct lock_target *target,
                             const struct candidate *candidate)
{
    g_autoptr(LockdbLock) lock = lockdb_conflict(guard.db, call->caller->agent.id, target);
    return lock && same(lock->holder, candidate->holder) ? g_steal_pointer(&lock) : NULL;
}

static bool concerns(const struct call *call, const struct lock_target *target,
                     const struct candidate *candidate)
{
    if (!candidate->holder)
        return same(candidate->path, target->path);
    /* The refusal may name a hard link of the file, or the temporary file that was to replace it. */
    g_autoptr(LockdbLock) lock = obstacle(call, target, candidate);
    return lock && (same(candidate->path, lock->path) || g_str_has_prefix(candidate->path, target->path));
}

static bool applies(const struct call *call, const struct candidate *candidate)
{
    for (size_t i = 0; i < call->count; i++)
        if (concerns(call, &call->targets[i], candidate))
            return true;
    return call->count == 0 &&
           concerns(call, &(struct lock_target){candidate->path, 0, REACH_RESERVED}, candidate);
}

static const char *line_about(char **lines, const struct candidate *candidate)
{
    g_autofree char *path = text_escape(*candidate->path ? candidate->path : ".");
    g_autofree char *start = g_strconcat("axisfs: ", path, NULL);
    for (unsigned i = g_strv_length(lines); i-- > 0;) {
        const char *rest = g_str_has_prefix(lines[i], start) ? lines[i] + strlen(start) : "";
        if (g_str_has_prefix(rest + (*rest == '/'), candidate->holder ? " is locked by " : " was changed"))
            return lines[i];
    }
    return NULL;
}

/* Takes "within", in ms, and "paths" (none: any). Gives {"path", "line"} for each file, newest first. */
enum status verb_unreported(struct call *call)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));
    g_array_set_clear_func(candidates, candidate_clear);
    struct search search = {.agent = call->caller->agent.name,
                            .since = g_get_real_time() / 1000 -
                                     json_integer_value(json_object_get(call->request, "within")),
                            .still_told = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                            .candidates = candidates};
    lockdb_verify(guard.db);
    lockdb_events(guard.db, 0, EVENTS_SEARCHED, visit, &search);
    g_clear_pointer(&told, g_hash_table_unref);
    told = search.still_told;

    g_autofree char *text = refusals_of(search.agent);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);
    json_t *result = json_array();
    for (unsigned i = candidates->len; i-- > 0;) {
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        if (!applies(call, candidate))
            continue;
        mark(told, candidate->id);
        const char *line = g_hash_table_add(given, candidate->path) ? line_about(lines, candidate) : NULL;
        if (line)
            json_array_append_new(
                result, json_set_path(json_pack("{so}", "line", json_of_text(line)), candidate->path));
    }
    return call_give(call, result);
}
