/* What a hook has to tell the model. Whatever goes wrong, it has nothing to tell. */
#include "fs/cli/hook/tool_event.h"
#include "fs/cli/link.h"
#include "fs/cli/paths.h"
#include "fs/cli/programs/embed.h"
#include "fs/tree/mounts.h"
#include "fs/util/path.h"

EMBED(hook_guidance, "guidance.txt");

/* How long before its tool's start, in ms, a refusal may have been logged: hooks are slow to start. */
enum { SLACK = 3000, UNTIMED_TOOL = 10000, MOST_LINES = 10 };

/* Connects to the mount that `path` leads into, and returns the "paths" of a request, or NULL. */
static json_t *reach(struct link *link, const char *path)
{
    g_autofree char *resolved = NULL;
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    const struct mounted *mount = path_resolve(path, &resolved) ? NULL : mounts_find_axisfs(mounts, resolved);
    if (!mount || link_connect(link, mount->point) < 0)
        return NULL;
    return link_paths(link, (char *[]){resolved, NULL}, false);
}

/* Asks as the event's subagent, if it has one. Takes over `request`. */
static json_t *ask(struct link *link, const struct tool_event *event, json_t *request)
{
    if (event->subagent)
        json_object_set_new(request, "subagent", json_string(event->subagent));
    return link_ask(link, request);
}

static json_t *ask_unreported(struct link *link, json_t *paths, const struct tool_event *event)
{
    json_int_t within = event->duration < 0 ? UNTIMED_TOOL : event->duration + SLACK;
    return ask(link, event, json_pack("{ss sO* sI}", "do", "untold", "paths", paths, "within", within));
}

static void add_line(GPtrArray *lines, char *line)
{
    if (lines->len < MOST_LINES && !g_ptr_array_find_with_equal_func(lines, line, g_str_equal, NULL))
        g_ptr_array_add(lines, line);
    else
        g_free(line);
}

static char *first_message(const json_t *reply)
{
    return g_strconcat("axisfs: ", json_string_value(json_array_get(json_object_get(reply, "messages"), 0)),
                       NULL);
}

/* A mount that cannot name the agent or reach its state refuses the edit and this request in the same words.
 */
static void add_breakdown(GPtrArray *lines, const struct link *link, const json_t *reply)
{
    g_autofree char *file = path_join(link->point, ".axis/refused");
    g_autofree char *line = first_message(reply);
    AUTO_FD fd = open(file, O_RDONLY | O_CLOEXEC);
    g_autoptr(GString) refused = read_all(fd, SIZE_MAX);
    if (refused && g_str_has_suffix(g_strchomp(refused->str), line))
        add_line(lines, g_steal_pointer(&line));
}

static void advise_on_file(GPtrArray *lines, const struct tool_event *event, const char *written)
{
    g_autofree char *file = tool_path(event, written);
    AUTO_LINK link = NO_LINK;
    g_autoptr(json_t) paths = reach(&link, file);
    if (!paths)
        return;
    if (event->moment == TOOL_BEFORE_EDIT) {
        g_autoptr(json_t) reply =
            ask(&link, event, json_pack("{ss sO sb}", "do", "check", "paths", paths, "record", true));
        if (reply_status_of(reply) == STATUS_HELD)
            add_line(lines, first_message(reply));
    }
    /* Before an edit too, so that no earlier refusal is taken for this edit's. */
    g_autoptr(json_t) reply = ask_unreported(&link, paths, event);
    const json_t *newest = json_array_get(json_object_get(reply, "result"), 0);
    if (event->moment == TOOL_EDIT_FAILED && reply_status_of(reply) == STATUS_ERROR)
        add_breakdown(lines, &link, reply);
    else if (event->moment == TOOL_EDIT_FAILED && newest)
        add_line(lines, g_strdup(json_text(newest, "line")));
}

/*
 * The program itself writes for all its subagents, so the mount cannot tell whose an edit is. The files are
 * claimed together, or a denied patch would keep some of them.
 */
static void claim_files(GPtrArray *lines, const struct tool_event *event)
{
    AUTO_LINK link = NO_LINK;
    g_autoptr(json_t) all = json_array();
    for (unsigned i = 0; i < event->files->len; i++) {
        g_autofree char *file = tool_path(event, event->files->pdata[i]);
        g_autoptr(json_t) paths =
            json_array_size(all) ? link_paths(&link, (char *[]){file, NULL}, false) : reach(&link, file);
        json_array_extend(all, paths);
    }
    g_autoptr(json_t) reply =
        json_array_size(all) ? ask(&link, event, json_pack("{ss sO}", "do", "claim", "paths", all)) : NULL;
    if (reply_status_of(reply) == STATUS_HELD)
        add_line(lines, first_message(reply));
}

/* A command's refusal normally reaches its own stderr. This is for when it did not. */
static void advise_on_shell(GPtrArray *lines, struct link *link, const struct tool_event *event)
{
    g_autoptr(json_t) reply = ask_unreported(link, NULL, event);
    const json_t *refusals = json_object_get(reply, "result");
    bool shows_errno = g_regex_match_simple("EBUSY|ESTALE|resource busy|stale file handle", event->outcome,
                                            G_REGEX_CASELESS, 0);
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        const json_t *refusal = json_array_get(refusals, i);
        const char *name = path_name(json_text(refusal, "path"));
        g_autofree char *start = g_strconcat("axisfs: ", json_text(refusal, "path"), " ", NULL);
        bool related =
            shows_errno || (*name && (strstr(event->command, name) || strstr(event->outcome, name)));
        if (related && !strstr(event->outcome, start))
            add_line(lines, g_strdup(json_text(refusal, "line")));
    }
}

/* The mount gives each notice once, so none may be dropped for being too many. */
static void add_notices(GPtrArray *lines, struct link *link, const struct tool_event *event)
{
    g_autoptr(json_t) reply = ask(link, event, json_pack("{ss}", "do", "notices"));
    const json_t *notices = json_object_get(reply, "result");
    for (size_t i = 0; i < json_array_size(notices); i++)
        g_ptr_array_add(lines, g_strconcat("axisfs: ", json_string_value(json_array_get(notices, i)), NULL));
}

/* All that concerns the agent, not one file. */
static void advise_on_agent(GPtrArray *lines, const struct tool_event *event)
{
    AUTO_LINK link = NO_LINK;
    g_autoptr(json_t) directory = reach(&link, event->directory);
    /* Claude Code's shell may have left the tree. */
    if (!directory && event->started && g_getenv("CLAUDE_PROJECT_DIR"))
        directory = reach(&link, g_getenv("CLAUDE_PROJECT_DIR"));
    if (!directory)
        return;
    if (event->moment == TOOL_SESSION_START) {
        g_ptr_array_add(lines, g_strdup(hook_guidance));
    } else if (event->moment == TOOL_SUBAGENT_STOP) {
        if (event->subagent)
            json_decref(ask(&link, event, json_pack("{ss}", "do", "retire")));
    } else {
        if (event->moment == TOOL_AFTER_SHELL)
            advise_on_shell(lines, &link, event);
        if (event->started)
            add_notices(lines, &link, event);
    }
}

char *hook_advice(const void *tool_event)
{
    const struct tool_event *event = tool_event;
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < event->files->len; i++)
        advise_on_file(lines, event, event->files->pdata[i]);
    if (event->moment != TOOL_BEFORE_EDIT)
        advise_on_agent(lines, event);
    else if (event->subagent && !lines->len)
        claim_files(lines, event);
    g_ptr_array_add(lines, NULL);
    return g_strjoinv("\n", (char **)lines->pdata);
}
