/* The verbs that list locks and agents. They enter the critical section themselves, and make JSON after it.
 */
#include "fs/control/listing.h"
#include "fs/control/service.h"
#include "fs/share/sharing.h"

static enum status fail(struct call *call)
{
    call_say(call, "%s", lockdb_why());
    return STATUS_ERROR;
}

static struct listing_place place_from(const json_t *given)
{
    return (struct listing_place){.target = (size_t)json_integer_value(json_object_get(given, "target")),
                                  .cursor.after = json_get_path(given)};
}

static json_t *place_json(const struct listing_place *place)
{
    json_t *object = json_pack("{sI}", "target", (json_int_t)place->target);
    return place->cursor.after ? json_set_path(object, place->cursor.after) : object;
}

/*
 * A request with "from" gets one part, and as "next" what to send for the one after; {} is the start. The
 * first release's command sends none, and gets everything. With "sample" it is a page for each agent.
 */
enum status verb_locks(struct call *call)
{
    if (!call_resolve(call))
        return STATUS_ERROR;
    const json_t *from = json_object_get(call->request, "from");
    const char *others = json_string_value(json_object_get(from, "others"));
    if (others) {
        call_give(call, json_array());
        add_others_locks(call, json_object_get(call->reply, "result"), others);
        return STATUS_DONE;
    }
    struct listing_place place = place_from(from);
    g_autoptr(GPtrArray) locks = g_ptr_array_new_with_free_func((GDestroyNotify)lock_free);
    bool sample = call_flag(call, "sample");
    int error = sample
                    ? listing_sample(locks)
                    : listing_part(call->targets, call->count, &place, from ? LISTING_PART : UINT_MAX, locks);
    if (!error && !sample && !place.done)
        json_object_set_new(call->reply, "next", place_json(&place));
    lock_cursor_clear(&place.cursor);
    if (error)
        return fail(call);
    json_t *result = locks_json(locks);
    if (sharing_is_on())
        add_places(result);
    if (sharing_is_on() && (sample || place.done))
        add_others_locks(call, result, NULL);
    return call_give(call, result);
}

static int count_locks(const GPtrArray *agents, unsigned *counts)
{
    AUTO_CURSOR cursor = {0};
    struct section section = SECTION;
    for (unsigned next = 0; agents->len && section_next(&section);) {
        do {
            const struct agent_record *record = agents->pdata[next];
            lockdb_count(guard.db, record->agent.id, &cursor, &counts[next]);
            if (!cursor.done)
                break;
            lock_cursor_clear(&cursor);
        } while (counts[next++] < LOCKDB_PAGE && next < agents->len);
        section.again = next < agents->len;
    }
    return section.error;
}

enum status verb_agents(struct call *call)
{
    g_autoptr(GPtrArray) agents = NULL;
    while (section_next(&call->section)) {
        lockdb_sweep(guard.db);
        g_clear_pointer(&agents, g_ptr_array_unref);
        agents = lockdb_agents(guard.db);
    }
    if (call->section.error || !agents)
        return fail(call);
    g_autofree unsigned *counts = g_new0(unsigned, agents->len);
    if (count_locks(agents, counts))
        return fail(call);
    json_t *result = json_array();
    for (unsigned i = 0; i < agents->len; i++)
        json_array_append_new(result, agent_json(agents->pdata[i], counts[i]));
    return call_give(call, result);
}
