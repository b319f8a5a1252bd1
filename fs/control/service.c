#include "fs/control/service.h"

#include "fs/gate/keep/keep.h"
#include "fs/git/program.h"
#include "fs/handover/memory.h"
#include "fs/share/sharing.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

void call_say(struct call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *escaped = text_escape(message);
    json_array_append_new(json_object_get(call->reply, "messages"), json_string(escaped));
}

bool call_flag(const struct call *call, const char *name)
{
    return json_is_true(json_object_get(call->request, name));
}

bool call_intent(struct call *call, const char **intent)
{
    *intent = json_string_value(json_object_get(call->request, "intent"));
    bool fits = !*intent || strlen(*intent) <= LOCKDB_INTENT_MAX;
    if (!fits)
        call_say(call, "the intent is longer than the limit of %d bytes", LOCKDB_INTENT_MAX);
    return fits;
}

enum status call_give(struct call *call, json_t *result)
{
    json_object_set_new(call->reply, "result", result);
    return STATUS_DONE;
}

bool call_begin(struct call *call)
{
    if (lockdb_status(guard.db))
        return false;
    call->said = json_array_size(json_object_get(call->reply, "messages"));
    return call->begun = true;
}

static void add_event(const struct event *event, void *data)
{
    struct call *call = data;
    add_others_events(call, event->time);
    json_array_append_new(json_object_get(call->reply, "result"), event_json(event));
    json_object_set_new(call->reply, "last", json_integer(event->id));
    call->last_event = event->id;
}

static enum status verb_log(struct call *call)
{
    if (!call->begun) {
        /* Locks end when they are looked at, and the log should say so. */
        lockdb_sweep(guard.db);
        json_int_t limit = json_integer_value(json_object_get(call->request, "limit"));
        call->final_event = lockdb_last_event(guard.db);
        call->last_event = MAX(json_integer_value(json_object_get(call->request, "after")),
                               limit > 0 ? call->final_event - limit : 0);
        call_give(call, json_array());
    }
    int64_t before = call->last_event;
    if (call_begin(call))
        lockdb_events(guard.db, call->last_event, LOCKDB_PAGE, add_event, call);
    call->section.again = call->last_event != before && call->last_event < call->final_event;
    return STATUS_DONE;
}

static enum status verb_join(struct call *call)
{
    const char *name = json_text(call->request, "name"), *intent;
    if (!call_intent(call, &intent) || !is_agent_name(name))
        return STATUS_USAGE;
    if (call->caller->agent.kind == AGENT_MOUNT) {
        call_say(call,
                 "%s is the mount of agent %s, so everything in it already runs under that name. Run the "
                 "command without axisfs run or start",
                 guard.mountpoint, call->caller->agent.name);
        return STATUS_ERROR;
    }
    if (!call->caller->life.pid) {
        call_say(call, "%s", call->caller->problem ?: "the mount cannot see this process");
        return STATUS_ERROR;
    }
    struct agent agent = lockdb_agent(guard.db, call_flag(call, "own_view") ? AGENT_START : AGENT_RUN, name,
                                      call->caller->life);
    if (lockdb_join(guard.db, &agent, intent)) {
        keep_intent(name, intent);
        return STATUS_DONE;
    }
    call_say(call, "an agent named %s is already at work in this tree. Choose another name", name);
    return STATUS_ERROR;
}

static enum status verb_leave(struct call *call)
{
    const struct agent *agent = &call->caller->agent;
    if (is_launched(agent->kind) && agent->life.pid == call->caller->pid)
        lockdb_dismiss(guard.db, agent, "its holder has finished");
    return STATUS_DONE;
}

static enum status verb_verify(struct call *call)
{
    while (section_next(&call->section))
        lockdb_check_writing(guard.db);
    if (!call->section.error && !lockdb_check_pages(guard.db))
        return STATUS_DONE;
    call_say(call, "%s", lockdb_why());
    return STATUS_ERROR;
}

static json_t *path_object(const char *path)
{
    return json_set_path(json_object(), path);
}

static json_t *process_json(pid_t pid)
{
    struct process process = {0};
    process_read(pid, &process);
    return json_pack("{si sI}", "pid", pid, "start", (json_int_t)process.start);
}

static enum status verb_about(struct call *call)
{
    const struct tree *tree = guard.tree;
    g_autofree char *beneath = g_strdup_printf("/proc/%d/fd/%d", getpid(), tree->repo_fd);
    g_autoptr(GPtrArray) notes = guard_notes();
    json_t *texts = json_array(), *about = process_json(getpid());
    for (unsigned i = 0; i < notes->len; i++)
        json_array_append_new(texts, json_of_text(notes->pdata[i]));
    json_object_update_new(about,
                           json_pack("{ss so so so ss so* so sb so so* si}", "version", AXISFS_VERSION,
                                     "root", path_object(tree->root), "prefix", path_object(tree->prefix),
                                     "state", path_object(tree->state), "beneath", beneath, "git",
                                     tree->git_dir ? path_object(tree->git_dir) : NULL, "notes", texts,
                                     "starts", true, "agent", json_of_text(guard.agent), "supervisor",
                                     guard.supervisor ? process_json(guard.supervisor) : NULL, "handover",
                                     handover_fd()));
    return call_give(call, about);
}

static enum status verb_pause(struct call *call G_GNUC_UNUSED)
{
    git_pause();
    return STATUS_DONE;
}

static const struct verb {
    const char *name;
    enum status (*run)(struct call *call);
    bool in_section, needs_name;
} verbs[] = {
    {"locks", verb_locks, false, false},     {"agents", verb_agents, false, false},
    {"log", verb_log, true, false},          {"lock", verb_lock, true, true},
    {"check", verb_check, true, true},       {"unlock", verb_unlock, true, true},
    {"join", verb_join, true, false},        {"leave", verb_leave, true, true},
    {"verify", verb_verify, false, false},   {"about", verb_about, false, false},
    {"pause", verb_pause, false, false},     {"untold", verb_unreported, true, true},
    {"claim", verb_claim, true, true},       {"work", verb_work, false, false},
    {"owned", verb_owned, false, false},     {"owners", verb_owners, false, false},
    {"history", verb_history, false, false}, {"versions", verb_versions, false, false},
    {"content", verb_content, false, false}, {"forget", verb_forget, false, false},
    {"health", verb_health, false, false},   {"retire", verb_retire, true, true},
    {"notices", verb_notices, true, true},   {"share", verb_share, false, false},
};

static bool resolve_target(struct call *call, const json_t *given)
{
    char *path = json_get_path(given);
    size_t place = call->count++;
    struct lock_target *target = &call->targets[place];
    *target = (struct lock_target){.path = path, .reach = REACH_BENEATH | REACH_RESERVED};
    if (!path || !path_is_plain(path)) {
        call_say(call, "%s is not a path in the tree", path ?: "that");
        return false;
    }
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
    struct stat file = {0};
    if (fd < 0 && fd != -ENOENT && fd != -ENOTDIR) {
        call_say(call, "cannot resolve %s: %s", path, g_strerror(-fd));
        return false;
    }
    bool exists = fd >= 0 && fstat(fd, &file) == 0;
    if (exists ? S_ISDIR(file.st_mode) : json_is_true(json_object_get(given, "directory")))
        call->flags[place] = LOCK_DIRECTORY;
    else if (exists)
        target->inode = lockdb_inode(fd, "");
    return true;
}

static void forget_targets(struct call *call)
{
    for (size_t i = 0; i < call->count; i++)
        g_free((char *)call->targets[i].path);
    call->count = 0;
}

bool call_resolve(struct call *call)
{
    const json_t *paths = json_object_get(call->request, "paths");
    size_t count = json_array_size(paths);
    if (count > SERVICE_PATHS_MAX) {
        call_say(call, "more paths than the limit of %d. Name their directory, or fewer at a time",
                 SERVICE_PATHS_MAX);
        return false;
    }
    call->targets = call->targets ?: g_new(struct lock_target, count);
    call->flags = call->flags ?: g_new0(unsigned, count);
    while (call->count < count)
        if (!resolve_target(call, json_array_get(paths, call->count)))
            return false;
    return true;
}

static enum status run_once(const struct verb *verb, struct call *call)
{
    json_t *messages = json_object_get(call->reply, "messages");
    while (json_array_remove(messages, call->said) == 0) {
    }
    tree_follow(guard.tree);
    if (!call->begun)
        forget_targets(call);
    g_clear_pointer(&call->wishes, g_ptr_array_unref);
    /* Inside the critical section, so that no rename comes between finding the file and claiming it. */
    if (!call_resolve(call))
        return STATUS_ERROR;
    enum status status = verb->run(call);
    if (call->begun)
        call_begin(call);
    return status;
}

static enum status run_in_section(const struct verb *verb, struct call *call)
{
    enum status status = STATUS_ERROR;
    while (section_next(&call->section))
        status = run_once(verb, call);
    if (call->section.error) {
        json_array_clear(json_object_get(call->reply, "messages"));
        call_say(call, "%s", lockdb_why());
        status = STATUS_ERROR;
    }
    return status;
}

/* The shared store is asked between sections. */
static enum status run_with_others(const struct verb *verb, struct call *call)
{
    if (verb->run == verb_log && sharing_is_on())
        fetch_others_events(call);
    call->said = json_array_size(json_object_get(call->reply, "messages"));
    enum status status = STATUS_DONE;
    for (bool again = true; again;) {
        again = false;
        status = run_in_section(verb, call);
        if (status == STATUS_DONE && call->wishes)
            status = call_ask_others(call, &again);
    }
    if (status == STATUS_DONE && verb->run == verb_log)
        add_others_events(call, INT64_MAX);
    if (status == STATUS_DONE && verb->run == verb_unlock && call_flag(call, "force"))
        status = call_force_others(call);
    return status;
}

/* Beneath `run` and on a plain mount, subagents are their parent. */
static bool name_subagent(const json_t *request, struct caller *caller)
{
    const json_t *id = json_object_get(request, "subagent");
    return !id || json_is_null(id) || !caller->started ||
           caller_become(caller, json_text(request, "subagent"));
}

json_t *service_answer(const json_t *request, const struct caller *caller, struct client *client)
{
    struct caller named = *caller;
    struct call call = {.request = request,
                        .caller = &named,
                        .client = client,
                        .section = SECTION,
                        .reply = json_pack("{s[]}", "messages")};
    const struct verb *verb = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (same(verbs[i].name, json_text(request, "do")))
            verb = &verbs[i];
    enum status status = STATUS_ERROR;
    if (!verb)
        call_say(&call, "the mount runs axisfs " AXISFS_VERSION
                        ", which does not know this request. Run: axisfs restart");
    else if (verb->needs_name && caller->error)
        call_say(&call, "%s", caller->problem);
    else if (!name_subagent(request, &named))
        call_say(&call, SUBAGENT_RULE);
    else
        status = verb->in_section ? run_with_others(verb, &call) : verb->run(&call);
    json_object_set_new(call.reply, "status", json_integer(status));
    forget_targets(&call);
    lock_cursor_clear(&call.cursor);
    g_free(call.targets);
    g_free(call.flags);
    g_free(call.intent);
    g_clear_pointer(&call.wishes, g_ptr_array_unref);
    g_clear_pointer(&call.events, g_ptr_array_unref);
    return call.reply;
}

void service_hang_up(struct client *client)
{
    g_clear_pointer(&client->obstacle, json_decref);
    struct section section = SECTION;
    while (client->ticket && section_next(&section))
        lockdb_dequeue(guard.db, client->ticket);
}
