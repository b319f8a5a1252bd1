/* The verbs that say whose work a file is. */
#include "fs/control/service.h"
#include "fs/gate/keep/keeper.h"
#include "fs/share/sharing.h"
#include "fs/util/path.h"

enum { PATIENCE = 60000 /* ms; a large backlog may come first */, LISTED_AT_ONCE = 1024 };

GPtrArray *call_paths(struct call *call)
{
    const json_t *given = json_object_get(call->request, "paths");
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < json_array_size(given); i++) {
        char *path = json_get_path(json_array_get(given, i));
        g_ptr_array_add(paths, path);
        if (!path || !path_is_plain(path) || i >= SERVICE_PATHS_MAX) {
            call_say(call, "%s is not a path in the tree, or is one too many", path ?: "that");
            return NULL;
        }
    }
    return g_steal_pointer(&paths);
}

bool call_enter_history(struct call *call)
{
    settings_refresh();
    if (keeper_enter(PATIENCE) == 0)
        return true;
    call_say(call, "%s", history_why());
    return false;
}

enum status call_leave_history(struct call *call)
{
    if (history_unlock() == 0)
        return STATUS_DONE;
    call_say(call, "%s", history_why());
    return STATUS_ERROR;
}

/* What the owner found: "kind" is head, nothing, moved, committed, version or lost. */
static json_t *base_json(int64_t base, uid_t user)
{
    g_autoptr(Version) version = history_version(base);
    enum found found = version ? version->found : FOUND_UNKNOWN;
    if (guard.tree->git_dir && (base <= 0 || found == FOUND_COMMITTED))
        return json_pack("{ss}", "kind", "head");
    if (base == BASE_NOTHING || found == FOUND_NOTHING)
        return json_pack("{ss}", "kind", "nothing");
    if (found == FOUND_MOVED)
        return json_set_path(json_pack("{ss}", "kind", "moved"), version->at);
    if ((found != FOUND_CONTENT && found != FOUND_COMMITTED) || !version_is_for(version, user))
        return json_pack("{ss}", "kind", "lost");
    json_t *object = version_json(version);
    json_object_set_new(object, "kind", json_string(found == FOUND_CONTENT ? "version" : "committed"));
    return object;
}

/* The row of the name that the owner has renamed the file from, if that is still free. */
static json_t *origin_json(const struct work *work, uid_t user)
{
    g_autoptr(Version) origin = history_origin(work->path, work->owner);
    struct stat file;
    if (!origin || (origin->found != FOUND_MOVED && origin->found != FOUND_CONTENT) ||
        tree_stat(guard.tree, origin->path, &file) != -ENOENT)
        return NULL;
    return json_set_path(
        json_pack("{so so}", "owner", json_of_text(work->owner), "base", base_json(origin->id, user)),
        origin->path);
}

static void add_owner(const struct call *call, json_t *row, const char *path)
{
    g_autoptr(GPtrArray) found = history_work_at(path);
    const struct work *work = found->len ? found->pdata[0] : NULL;
    if (!work || !work->owner)
        return;
    json_object_set_new(row, "owner", json_of_text(work->owner));
    json_object_set_new(row, "intent", json_of_text(work->intent && *work->intent ? work->intent : NULL));
    if (!call_flag(call, "bases"))
        return;
    json_object_set_new(row, "base", base_json(work->base, call->client->user));
    json_object_set_new(row, "origin", origin_json(work, call->client->user) ?: json_null());
}

static bool is_live(const struct call *call, const GPtrArray *agents, const char *name)
{
    for (unsigned i = 0; i < agents->len; i++)
        if (same(((const struct agent_record *)agents->pdata[i])->agent.name, name))
            return true;
    return *name && same(name, call->caller->family.name);
}

static void add_holder(json_t *row, const char *path, const GPtrArray *waiters)
{
    g_autoptr(LockdbLock) lock =
        lockdb_conflict(guard.db, 0, &(struct lock_target){path, guard_inode_at(path), REACH_RESERVED});
    json_t *waiting = json_array();
    for (unsigned i = 0; lock && i < waiters->len; i++) {
        const struct waiter *waiter = waiters->pdata[i];
        if (!lock_is_shared_with(lock, &waiter->agent) && lockdb_awaits(guard.db, waiter, path))
            json_array_append_new(waiting, json_of_text(waiter->agent.name));
    }
    json_object_set_new(row, "holder", json_of_text(lock ? lock->holder : NULL));
    json_object_set_new(row, "waiting", waiting);
}

static enum status add_holders(struct call *call, json_t *rows, const GPtrArray *paths)
{
    unsigned next = 0;
    while (section_next(&call->section)) {
        g_autoptr(GPtrArray) agents = lockdb_agents(guard.db), waiters = lockdb_ahead(guard.db, 0, 0);
        for (unsigned last = MIN(next + LOCKDB_PAGE, paths->len); next < last && !lockdb_status(guard.db);) {
            json_t *row = json_array_get(rows, next);
            json_object_set_new(row, "live", json_boolean(is_live(call, agents, json_text(row, "owner"))));
            add_holder(row, paths->pdata[next], waiters);
            g_autofree char *clash = sharing_clash(paths->pdata[next]);
            if (clash)
                json_object_set_new(row, "clash", json_of_text(clash));
            next += lockdb_status(guard.db) == 0;
        }
        call->section.again = next < paths->len;
    }
    if (call->section.error)
        call_say(call, "%s", lockdb_why());
    return call->section.error ? STATUS_ERROR : STATUS_DONE;
}

/* Gives {owner, intent, live, holder, waiting} for each path, and with "bases", what each owner found. */
enum status verb_work(struct call *call)
{
    g_autoptr(GPtrArray) paths = call_paths(call);
    if (!paths || !call_enter_history(call))
        return STATUS_ERROR;
    json_t *rows = json_array();
    call_give(call, rows);
    json_object_set_new(call->reply, "caller", json_of_text(call->caller->family.name));
    for (unsigned i = 0; i < paths->len; i++) {
        json_array_append_new(rows, json_object());
        add_owner(call, json_array_get(rows, i), paths->pdata[i]);
    }
    return call_leave_history(call) ?: add_holders(call, rows, paths);
}

/* For a tree without git: gives {path, change} for the next files after "after" that have been changed. */
enum status verb_owned(struct call *call)
{
    g_autofree char *after = json_get_path(json_object_get(call->request, "after"));
    if (!call_enter_history(call))
        return STATUS_ERROR;
    g_autoptr(GPtrArray) all = history_work(after ?: "", LISTED_AT_ONCE);
    json_t *rows = json_array();
    call_give(call, rows);
    for (unsigned i = 0; i < all->len; i++) {
        const struct work *work = all->pdata[i];
        struct stat file;
        bool exists = tree_stat(guard.tree, work->path, &file) == 0 && !S_ISDIR(file.st_mode);
        g_autoptr(Version) first = history_version(work->first);
        bool is_new = work->first == BASE_NOTHING || (first && first->found == FOUND_NOTHING);
        if (exists || !is_new)
            json_array_append_new(rows, json_set_path(json_pack("{ss}", "change",
                                                                is_new   ? "added"
                                                                : exists ? "modified"
                                                                         : "deleted"),
                                                      work->path));
        if (i + 1 == LISTED_AT_ONCE)
            json_object_set_new(call->reply, "next", json_set_path(json_object(), work->path));
    }
    return call_leave_history(call);
}

static void add_count(const char *owner, unsigned files, const char *first, void *rows)
{
    json_array_append_new(
        rows,
        json_set_path(json_pack("{so sI}", "name", json_of_text(owner), "files", (json_int_t)files), first));
}

/* Gives {name, files, path} for each owner. Work that was just committed may still count. */
enum status verb_owners(struct call *call)
{
    json_t *rows = json_array();
    call_give(call, rows);
    if (!history_exists() || keeper_enter(LOCKDB_RENEWAL))
        return STATUS_DONE;
    history_count_work(add_count, rows);
    return call_leave_history(call);
}
