/* The verbs of the kept versions. None gives a user what that user could not have read. */
#include "fs/control/service.h"
#include "fs/gate/keep/keep.h"
#include "fs/gate/keep/keeper.h"

#include <inttypes.h>

enum { LISTED_AT_ONCE = 1024, READ_AT_ONCE = 1 << 20 };

json_t *version_json(const struct version *version)
{
    g_autofree char *time = text_time(version->time);
    g_autofree char *name = g_strdup_printf("%s.%" PRId64, id_text(version->command).text, version->id);
    json_t *object = json_set_path(json_pack("{ss ss}", "id", id_text(version->command).text, "time", time),
                                   version->path);
    bool kept = version->found != FOUND_NOT_KEPT;
    json_object_update_new(
        object, json_pack("{so so so ss sb sI si sI ss?}", "owner", json_of_text(version->owner), "agent",
                          json_of_text(version->agent), "command", json_of_text(version->program), "version",
                          name, "kept", kept, "size", (json_int_t)version->size, "mode", (int)version->mode,
                          "uid", (json_int_t)version->uid, "hash", kept ? version->hash_text : NULL));
    return object;
}

static int by_id(const void *one, const void *other)
{
    int64_t a = (*(struct version *const *)one)->id, b = (*(struct version *const *)other)->id;
    return (a > b) - (a < b);
}

/* Gives the next versions after "after", and as "next" what to send for more. */
enum status verb_history(struct call *call)
{
    g_autoptr(GPtrArray) paths = call_paths(call);
    if (!paths || !call_enter_history(call))
        return STATUS_ERROR;
    int64_t after = json_integer_value(json_object_get(call->request, "after"));
    g_autoptr(GPtrArray) all = history_versions(paths->len ? paths->pdata[0] : "", after, LISTED_AT_ONCE);
    for (unsigned i = 1; i < paths->len; i++) {
        g_ptr_array_extend_and_steal(all, history_versions(paths->pdata[i], after, LISTED_AT_ONCE));
        g_ptr_array_sort(all, by_id);
        g_ptr_array_set_size(all, (int)MIN(all->len, LISTED_AT_ONCE));
    }
    json_t *rows = json_array();
    call_give(call, rows);
    for (unsigned i = 0; i < all->len; i++) {
        const struct version *version = all->pdata[i];
        if (version->id != after && version_is_for(version, call->client->user))
            json_array_append_new(rows, version_json(version));
        after = version->id;
    }
    if (all->len == LISTED_AT_ONCE)
        json_object_set_new(call->reply, "next", json_integer(after));
    return call_leave_history(call);
}

/* Of an id, "COMMAND" or "COMMAND.NUMBER". */
static bool parse_id(const char *text, int64_t *command, int64_t *number)
{
    g_auto(GStrv) parts = g_strsplit(text, ".", 2);
    *number = 0;
    return *parts && strlen(*parts) == strlen(id_text(0).text) &&
           g_ascii_string_to_signed(parts[0], 16, 0, INT64_MAX, command, NULL) &&
           (!parts[1] || g_ascii_string_to_signed(parts[1], 10, 1, INT64_MAX, number, NULL));
}

/* Oldest first, and at least those asked for. One command may have replaced a great many others. */
static GPtrArray *versions_near(int64_t command, int64_t number, const GPtrArray *paths)
{
    g_autoptr(Version) named = history_version(number);
    GPtrArray *all = history_versions_of(command, named ? named->path : paths ? paths->pdata[0] : "");
    for (unsigned i = 1; !named && paths && i < paths->len; i++)
        g_ptr_array_extend_and_steal(all, history_versions_of(command, paths->pdata[i]));
    /* So that a wrong path can be told from a wrong id. */
    if (!all->len && paths)
        g_ptr_array_extend_and_steal(all, history_versions_of(command, ""));
    g_ptr_array_sort(all, by_id);
    return all;
}

/* Gives the versions that "id" stands for, or else the caller's command, oldest first. "hidden" counts those
 * of other users. */
enum status verb_versions(struct call *call)
{
    int64_t command = command_id(call->caller), number = 0;
    json_t *rows = json_array();
    call_give(call, rows);
    if (json_object_get(call->request, "id") && !parse_id(json_text(call->request, "id"), &command, &number))
        return STATUS_DONE;
    bool narrowed = json_array_size(json_object_get(call->request, "paths")) > 0;
    g_autoptr(GPtrArray) paths = narrowed ? call_paths(call) : NULL;
    if ((narrowed && !paths) || !call_enter_history(call))
        return STATUS_ERROR;
    g_autoptr(GPtrArray) all = versions_near(command, number, paths);
    json_int_t hidden = 0;
    for (unsigned i = 0; i < all->len; i++) {
        const struct version *version = all->pdata[i];
        if ((number && version->id != number) || (i && by_id(&all->pdata[i - 1], &all->pdata[i]) == 0))
            continue;
        if (!version_is_for(version, call->client->user)) {
            hidden++;
            continue;
        }
        json_t *row = version_json(version);
        json_object_set_new(row, "repeats", json_boolean(version->repeats && !number));
        json_array_append_new(rows, row);
    }
    json_object_set_new(call->reply, "hidden", json_integer(hidden));
    return call_leave_history(call);
}

/* Gives some bytes of "version" from "offset" on, in base64; null if it is not there. */
enum status verb_content(struct call *call)
{
    int64_t command, number;
    if (!parse_id(json_text(call->request, "version"), &command, &number))
        return call_give(call, json_null());
    if (history_lock(LOCKDB_PATIENCE)) {
        call_say(call, "%s", history_why());
        return STATUS_ERROR;
    }
    g_autoptr(Version) version = history_version(number);
    g_autoptr(GBytes) bytes =
        version && version_is_for(version, call->client->user)
            ? history_read(version, json_integer_value(json_object_get(call->request, "offset")),
                           READ_AT_ONCE)
            : NULL;
    enum status status = call_leave_history(call);
    g_autofree char *text =
        bytes ? g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)) : NULL;
    call_give(call, text ? json_string(text) : json_null());
    return status;
}

enum status verb_forget(struct call *call)
{
    g_autoptr(GPtrArray) paths = call_paths(call);
    if (!paths || !call_enter_history(call))
        return STATUS_ERROR;
    json_int_t count = 0;
    for (unsigned i = 0; i < paths->len; i++)
        count += history_forget(paths->pdata[i], call->client->user);
    bool erased = keeper_compact();
    call_give(call, json_integer(count));
    enum status status = call_leave_history(call);
    if (status == STATUS_DONE && !erased)
        call_say(call,
                 "the versions are no longer listed, but their bytes are still in %s/history, which another "
                 "program has open. Close that, and run this again",
                 guard.tree->state);
    return erased ? status : STATUS_ERROR;
}

/* Checks a part of the history, from "next" on. Gives {versions, bytes, next}. */
enum status verb_health(struct call *call)
{
    struct history_health health = {.next = json_integer_value(json_object_get(call->request, "next"))};
    if (!call_enter_history(call))
        return STATUS_ERROR;
    history_check(&health);
    g_autofree char *damaged = health.damaged, *quoted = damaged ? text_quote(damaged) : NULL;
    g_autofree char *faulty = settings_problem(), *lost = text_time(health.lost);
    if (call_leave_history(call) != STATUS_DONE)
        return STATUS_ERROR;
    if (damaged)
        call_say(call,
                 "a kept version of %s is damaged, and cannot be restored. Restore any other that you need, "
                 "and then run: axisfs history --forget %s",
                 damaged, quoted);
    else if (health.lost)
        call_say(call,
                 "%s/history/log was found damaged at %s, so some versions and owners from before then are "
                 "missing. The rest is sound, and needs no repair. Check the disk",
                 guard.tree->state, lost);
    else if (faulty)
        call_say(call, "%s", faulty);
    call_give(call, json_pack("{sI sI sI}", "versions", (json_int_t)health.versions, "bytes",
                              (json_int_t)health.bytes, "next", (json_int_t)health.next));
    return damaged || health.lost || faulty ? STATUS_ERROR : STATUS_DONE;
}
