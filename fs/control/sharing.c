/* The verb `share`, and how the verbs that take, wait for and force locks meet other trees. */
#include "fs/share/sharing.h"
#include "fs/control/service.h"
#include "fs/gate/recent.h"
#include "fs/git/exempt.h"

/* In ms. A waiter asks the store again when there is news, or the obstacle runs out, or else after this. */
enum { ANSWER_STANDS = 60000 };
enum { MOST_ASKINGS = 8 };

static enum status conclude(struct call *call, int error, const char *why)
{
    if (why)
        call_say(call, "%s", why);
    return error ? STATUS_ERROR : STATUS_DONE;
}

static enum status describe(struct call *call)
{
    const char *where, *project;
    g_autoptr(GPtrArray) rows = NULL;
    g_autofree char *why = NULL;
    sharing_describe(&where, &project);
    int error = sharing_trees(&rows, &why);
    if (where && !error)
        sharing_unmerged_hold(&why);
    json_t *trees = json_array();
    for (unsigned i = 0; rows && i < rows->len; i++) {
        char **row = rows->pdata[i];
        json_array_append_new(trees, json_pack("{so so so sI}", "machine", json_of_text(row[TREE_MACHINE]),
                                               "tree", json_of_text(row[TREE_PLACE]), "branch",
                                               json_of_text(row[TREE_BRANCH]), "silence",
                                               (json_int_t)g_ascii_strtoll(row[TREE_SILENCE], NULL, 10)));
    }
    call_give(call, json_pack("{so so so}", "where", json_of_text(where), "project", json_of_text(project),
                              "trees", trees));
    return conclude(call, error, why);
}

enum status verb_share(struct call *call)
{
    const char *where = json_string_value(json_object_get(call->request, "where"));
    uid_t user = call->client->user;
    g_autofree char *why = NULL;
    if (!where)
        return describe(call);
    /* The mount would connect with its own user's passwords. */
    if (user != 0 && user != geteuid())
        return conclude(call, -EPERM, "only the user who has mounted this tree can choose how it is shared");
    int error = same(where, "off")
                    ? sharing_leave(&why)
                    : sharing_join(where, json_string_value(json_object_get(call->request, "project")),
                                   call_flag(call, "new"), &why);
    return conclude(call, error, why);
}

bool call_lacks_grants(struct call *call, enum need need)
{
    /* Work that is there can be committed or discarded, whoever else has the file. */
    if (!sharing_is_on() || call_flag(call, "commits") || same(call->caller->program, DISCARDING))
        return false;
    g_clear_pointer(&call->wishes, g_ptr_array_unref);
    for (size_t i = 0; i < call->count; i++)
        if (need != NEED_EDIT || (!call->flags[i] && !is_exempt(call->targets[i].path)))
            sharing_add_wish(&call->wishes, call->targets[i].path, call->flags[i]);
    call->need = need;
    if (call->wishes && !json_object_get(call->request, "intent")) {
        g_free(call->intent);
        call->intent = lockdb_agent_intent(guard.db, call->caller->agent.id);
    }
    return call->wishes;
}

static enum status refuse(struct call *call, const struct obstacle *obstacle)
{
    const struct caller *caller = call->caller;
    g_autofree char *sentence = sharing_sentence(caller, obstacle);
    bool waits = call_flag(call, "wait");
    call_say(call, "%s", sentence);
    call_give(call, claim_json(obstacle->claim));
    /* A waiter asks many times, and `wait` is never refused. */
    if (waits || call->need != NEED_FREE)
        sharing_report(caller->agent.name, obstacle, waits);
    if (waits || call->need == NEED_FREE)
        return STATUS_HELD;
    AUTO_REFUSAL refusal = {0};
    struct section section = SECTION;
    while (section_next(&section))
        refuse_shared(&refusal, caller, -EBUSY, obstacle->path, obstacle->claim->holder, sentence);
    if (refusal.kind)
        recent_add(caller->agent.name, &refusal);
    return STATUS_HELD;
}

enum status call_ask_others(struct call *call, bool *again)
{
    struct client *client = call->client;
    g_autoptr(GPtrArray) wishes = g_steal_pointer(&call->wishes);
    bool waits = call_flag(call, "wait"), takes = call->need != NEED_FREE;
    uint64_t news = waits ? sharing_news() : 0;
    if (waits && client->obstacle && client->news == news && lockdb_now() < client->obstacle_stands) {
        call_give(call, json_incref(client->obstacle));
        return STATUS_HELD;
    }
    g_clear_pointer(&client->obstacle, json_decref);
    if (call->askings++ == MOST_ASKINGS)
        return conclude(call, -ENOLINK,
                        "the shared locks did not last until all were taken. Name fewer paths");
    __attribute__((cleanup(obstacle_clear))) struct obstacle obstacle = {0};
    g_autofree char *why = NULL;
    int error = sharing_ask(call->caller, wishes, takes, call->intent ?: json_text(call->request, "intent"),
                            &obstacle, &why);
    *again = !error && takes && !call->looks_only;
    if (error != -EBUSY)
        return conclude(call, error, why);
    refuse(call, &obstacle);
    client->obstacle = json_incref(json_object_get(call->reply, "result"));
    client->news = news;
    client->obstacle_stands = lockdb_now() + MIN(obstacle.claim->left, ANSWER_STANDS);
    return STATUS_HELD;
}

enum status call_force_others(struct call *call)
{
    int error = 0;
    for (size_t i = 0; !error && i < call->count; i++) {
        g_autofree char *why = NULL;
        error = sharing_force(call->caller, call->targets[i].path, &why);
        if (why)
            call_say(call, "%s%s", error ? "only this tree's own locks were forced: " : "", why);
    }
    return error ? STATUS_ERROR : STATUS_DONE;
}
