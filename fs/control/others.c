/* Other trees' part in the listing of locks, and in the log. */
#include "fs/control/service.h"
#include "fs/share/sharing.h"
#include "fs/util/path.h"

/* In ms. `log --follow` and `watch` ask the mount more often than the store need be. */
enum { EVENTS_STAND = 1000 };

json_t *claim_json(const struct shared_claim *claim)
{
    bool directory = claim->kind == SHARED_RESERVED || claim->kind == SHARED_COVER;
    int64_t now = g_get_real_time() / 1000;
    json_t *object =
        lock_json(&(struct lock){claim->path, claim->holder, *claim->intent ? claim->intent : NULL,
                                 .flags = directory ? LOCK_DIRECTORY : 0, .since = now - claim->age,
                                 .expires = now + claim->left, .age = claim->age});
    g_autofree char *tree = g_strdup_printf("%s:%s", claim->machine, claim->place);
    json_object_update_new(
        object, json_pack("{so so so sb}", "tree", json_of_text(tree), "branch", json_of_text(claim->branch),
                          "commit", json_of_text(*claim->commit ? claim->commit : NULL), "elsewhere", true));
    return object;
}

void add_places(json_t *locks)
{
    g_autofree char *last = NULL, *tree = NULL, *branch = NULL;
    for (size_t i = 0; i < json_array_size(locks); i++) {
        g_autofree char *path = json_get_path(json_array_get(locks, i)), *directory = path_parent(path);
        if (!same(directory, last)) {
            g_free(tree);
            g_free(branch);
            g_free(last);
            sharing_place(directory, &tree, &branch);
            last = g_steal_pointer(&directory);
        }
        json_object_update_new(json_array_get(locks, i), json_pack("{so so}", "tree", json_of_text(tree),
                                                                   "branch", json_of_text(branch)));
    }
}

static bool is_asked_about(const GPtrArray *folded, const struct shared_claim *claim)
{
    g_autofree char *theirs = lockdb_fold(claim->path);
    for (unsigned i = 0; i < folded->len; i++)
        if (path_within(theirs, folded->pdata[i]) || path_within(folded->pdata[i], theirs))
            return true;
    return folded->len == 0;
}

void add_others_locks(struct call *call, json_t *locks, const char *from)
{
    g_autofree char *after = g_strdup(from), *why = NULL;
    g_autoptr(GPtrArray) claims = NULL, folded = g_ptr_array_new_with_free_func(g_free);
    if (sharing_list(call->count ? call->targets[0].path : "", &after, &claims, &why))
        call_say(call, "other trees' locks are missing: %s", why);
    for (size_t i = 0; i < call->count; i++)
        g_ptr_array_add(folded, lockdb_fold(call->targets[i].path));
    for (unsigned i = 0; claims && i < claims->len; i++)
        if (is_asked_about(folded, claims->pdata[i]))
            json_array_append_new(locks, claim_json(claims->pdata[i]));
    if (claims && after)
        json_object_set_new(call->reply, "next", json_pack("{so}", "others", json_of_text(after)));
}

void fetch_others_events(struct call *call)
{
    const json_t *given = json_object_get(call->request, "others_after");
    struct client *client = call->client;
    if (!given || lockdb_now() < client->events_stand)
        return;
    int64_t after = json_integer_value(given);
    json_int_t limit = json_integer_value(json_object_get(call->request, "limit"));
    g_autofree char *why = NULL;
    call->fetched = g_get_real_time() / 1000;
    if (sharing_events(&after, limit > 0 ? limit : LOCKDB_HISTORY, &call->events, &why) &&
        !client->events_stand)
        call_say(call, "other trees' events are missing: %s", why);
    json_object_set_new(call->reply, "others_last", json_integer(after));
    client->events_stand = lockdb_now() + EVENTS_STAND;
}

void add_others_events(struct call *call, int64_t until)
{
    for (GPtrArray *rows = call->events; rows && rows->len; g_ptr_array_remove_index(rows, rows->len - 1)) {
        char **row = rows->pdata[rows->len - 1];
        struct event event = {.time = call->fetched - g_ascii_strtoll(row[EVENT_AGE], NULL, 10),
                              .event = row[EVENT_NAME],
                              .agent = row[EVENT_AGENT],
                              .path = row[EVENT_PATH],
                              .holder = *row[EVENT_HOLDER] ? row[EVENT_HOLDER] : NULL};
        if (event.time > until)
            return;
        json_t *object = event_json(&event);
        json_object_set_new(object, "tree",
                            json_of_text(*row[EVENT_PLACE] ? row[EVENT_PLACE] : "another tree"));
        json_array_append_new(json_object_get(call->reply, "result"), object);
    }
}
