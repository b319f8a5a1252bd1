#include "fs/cli/view.h"

#include "fs/cli/link.h"
#include "fs/util/text.h"

enum { REFUSALS_KEPT = 8, EVENTS_SEARCHED = 2000 };
/* With more locks than this, only each agent's first are shown. */
enum { MOST_LOCKS = 2048 };

static void span_clear(void *span)
{
    g_free(((struct span *)span)->text);
}

static GArray *add_line(GPtrArray *lines)
{
    GArray *line = g_array_new(false, false, sizeof(struct span));
    g_array_set_clear_func(line, span_clear);
    g_ptr_array_add(lines, line);
    return line;
}

G_GNUC_PRINTF(3, 4) static struct span *add(GArray *line, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct span span = {.style = style, .text = text_escape(text)};
    g_array_append_val(line, span);
    return &g_array_index(line, struct span, line->len - 1);
}

static void add_path(GArray *line, const json_t *object)
{
    g_autofree char *path = json_get_path(object);
    add(line, STYLE_PLAIN, "%s", path)->is_path = true;
}

static void add_age(GArray *line, int64_t milliseconds)
{
    g_autofree char *age = text_duration(milliseconds);
    add(line, STYLE_FAINT, "%5s  ", age);
}

static size_t lock_count_of(const json_t *agent)
{
    return (size_t)json_integer_value(json_object_get(agent, "locks"));
}

static size_t lock_total(const json_t *agents)
{
    size_t total = 0;
    for (size_t i = 0; i < json_array_size(agents); i++)
        total += lock_count_of(json_array_get(agents, i));
    return total;
}

static void add_agent(GPtrArray *lines, const json_t *agent, const json_t *locks, bool sampled)
{
    const char *name = json_text(agent, "name"), *intent = json_text(agent, "intent");
    add_line(lines);
    GArray *line = add_line(lines);
    add(line, STYLE_AGENT, "%s", name);
    add(line, STYLE_FAINT, " (%s)", json_text(agent, "kind"));
    if (*intent)
        add(line, STYLE_INTENT, "  \"%s\"", intent);
    unsigned first = lines->len;
    for (size_t i = 0; i < json_array_size(locks); i++) {
        const json_t *lock = json_array_get(locks, i);
        if (!same(json_text(lock, "holder"), name) || json_object_get(lock, "elsewhere"))
            continue;
        line = add_line(lines);
        add_age(line, json_integer_value(json_object_get(lock, "age")) * 1000);
        add_path(line, lock);
        if (*json_text(lock, "intent") && !same(json_text(lock, "intent"), intent))
            add(line, STYLE_INTENT, "  \"%s\"", json_text(lock, "intent"));
    }
    size_t shown = lines->len - first;
    if (sampled && shown && shown < lock_count_of(agent))
        add(add_line(lines), STYLE_FAINT, "       and %zu more, which axisfs locks lists",
            lock_count_of(agent) - shown);
    if (!shown)
        add(add_line(lines), STYLE_FAINT, "       holds nothing");
}

static void add_owners(GPtrArray *lines, struct viewer *viewer)
{
    link_prepare_work(&viewer->link);
    g_autoptr(json_t) reply = link_ask(&viewer->link, json_pack("{ss}", "do", "owners"));
    const json_t *owners = json_object_get(reply, "result");
    if (json_array_size(owners)) {
        add_line(lines);
        add(add_line(lines), STYLE_TITLE, "Uncommitted work");
    }
    for (size_t i = 0; i < json_array_size(owners); i++) {
        const json_t *owner = json_array_get(owners, i);
        json_int_t files = json_integer_value(json_object_get(owner, "files"));
        GArray *line = add_line(lines);
        add(line, STYLE_FAINT, "%5" JSON_INTEGER_FORMAT " file%s  ", files, files == 1 ? " " : "s");
        add(line, STYLE_AGENT, "%s  ", json_text(owner, "name"));
        add_path(line, owner);
        add(line, STYLE_FAINT, "%s", files > 1 ? ", ..." : "");
    }
}

static void add_other_trees(GPtrArray *lines, const json_t *locks)
{
    for (size_t i = 0, shown = 0; i < json_array_size(locks) && shown < MOST_LOCKS; i++) {
        const json_t *lock = json_array_get(locks, i);
        if (!json_object_get(lock, "elsewhere"))
            continue;
        if (!shown++) {
            add_line(lines);
            add(add_line(lines), STYLE_TITLE, "In other trees");
        }
        GArray *line = add_line(lines);
        add_age(line, json_integer_value(json_object_get(lock, "age")) * 1000);
        add(line, STYLE_AGENT, "%s  ", json_text(lock, "holder"));
        add_path(line, lock);
        add(line, STYLE_FAINT, "  %s, %s", json_text(lock, "branch"), json_text(lock, "tree"));
    }
}

static void add_refusal(GPtrArray *lines, const json_t *event)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(json_text(event, "time"), NULL);
    GArray *line = add_line(lines);
    add_age(line, time ? g_get_real_time() / 1000 - g_date_time_to_unix(time) * 1000 : 0);
    add(line, STYLE_ALARM, "%s", json_text(event, "agent"));
    add(line, STYLE_PLAIN, "  ");
    add_path(line, event);
    const char *holder = json_text(event, "holder");
    if (json_object_get(event, "reason"))
        add(line, STYLE_FAINT, "  changed%s%s since it was read", *holder ? " by " : "", holder);
    else
        add(line, STYLE_FAINT, "  held by %s", holder);
}

/* A program that retries would fill the list with one refusal. */
static void keep_refusal(json_t *kept, json_t *event)
{
    for (size_t i = json_array_size(kept); i-- > 0;) {
        const json_t *old = json_array_get(kept, i);
        if (same(json_text(old, "agent"), json_text(event, "agent")) &&
            same(json_text(old, "path"), json_text(event, "path")))
            json_array_remove(kept, i);
    }
    json_array_insert(kept, 0, event);
    json_array_remove(kept, REFUSALS_KEPT);
}

static void read_log(struct viewer *viewer)
{
    g_autoptr(json_t) reply =
        link_ask(&viewer->link, json_pack("{ss sI sI si}", "do", "log", "after", viewer->last_event,
                                          "others_after", viewer->others_event, "limit", EVENTS_SEARCHED));
    const json_t *events = json_object_get(reply, "result");
    viewer->refusals = viewer->refusals ?: json_array();
    for (size_t i = 0; i < json_array_size(events); i++)
        if (same(json_text(json_array_get(events, i), "event"), "refused"))
            keep_refusal(viewer->refusals, json_array_get(events, i));
    viewer->last_event = json_integer_value(json_object_get(reply, "last")) ?: viewer->last_event;
    viewer->others_event = json_integer_value(json_object_get(reply, "others_last")) ?: viewer->others_event;
}

/* A new daemon may have taken the place of a dead one, perhaps with a new history. */
static void reconnect(struct viewer *viewer)
{
    struct link fresh = NO_LINK;
    if (viewer->link.tree || link_connect(&fresh, viewer->link.point) < 0) {
        link_close(&fresh);
        return;
    }
    viewer_clear(viewer);
    viewer->link = fresh;
}

static void fill(struct view *view, struct viewer *viewer, const json_t *agents, const json_t *locks)
{
    bool sampled = lock_total(agents) > MOST_LOCKS;
    size_t agent_count = json_array_size(agents),
           lock_count = sampled ? lock_total(agents) : json_array_size(locks);
    add(view->heading->pdata[0], STYLE_PLAIN, "  %zu agent%s, %zu lock%s", agent_count,
        agent_count == 1 ? "" : "s", lock_count, lock_count == 1 ? "" : "s");
    for (size_t i = 0; i < agent_count; i++)
        add_agent(view->agents, json_array_get(agents, i), locks, sampled);
    if (!agent_count) {
        add_line(view->agents);
        add(add_line(view->agents), STYLE_FAINT, "No agent is at work. Start one with: axisfs start PROGRAM");
    }
    add_owners(view->agents, viewer);
    add_other_trees(view->agents, locks);
    read_log(viewer);
    if (json_array_size(viewer->refusals))
        add(add_line(view->refusals), STYLE_TITLE, "Latest refusals");
    for (size_t i = 0; i < json_array_size(viewer->refusals); i++)
        add_refusal(view->refusals, json_array_get(viewer->refusals, i));
}

struct view *view_take(struct viewer *viewer)
{
    struct view *view = g_new0(struct view, 1);
    GPtrArray **parts[] = {&view->heading, &view->agents, &view->refusals};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        *parts[i] = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    bool open = link_keep_open(&viewer->link);
    GArray *line = add_line(view->heading);
    add(line, STYLE_TITLE, "%s", viewer->link.point ?: "axisfs")->is_path = true;

    g_autoptr(json_t) agents = open ? link_ask(&viewer->link, json_pack("{ss}", "do", "agents")) : NULL;
    bool sample = lock_total(json_object_get(agents, "result")) > MOST_LOCKS;
    g_autoptr(json_t) locks =
        open ? link_ask(&viewer->link, json_pack("{ss s{} sb}", "do", "locks", "from", "sample", sample))
             : NULL;
    view->failed = !open || reply_status_of(locks) != STATUS_DONE;
    if (!view->failed) {
        fill(view, viewer, json_object_get(agents, "result"), json_object_get(locks, "result"));
        return view;
    }
    /* A line to a sentence, so that the cure is not cut off. */
    const char *message = json_string_value(json_array_get(json_object_get(locks, "messages"), 0));
    g_auto(GStrv) sentences = g_strsplit(message ?: "cannot open the tree", ". ", -1);
    for (char **sentence = sentences; *sentence; sentence++)
        add(add_line(view->agents), STYLE_ALARM, "%s", *sentence);
    if (open)
        reconnect(viewer);
    return view;
}

void view_free(struct view *view)
{
    g_ptr_array_unref(view->heading);
    g_ptr_array_unref(view->agents);
    g_ptr_array_unref(view->refusals);
    g_free(view);
}

void viewer_clear(struct viewer *viewer)
{
    link_close(&viewer->link);
    g_clear_pointer(&viewer->refusals, json_decref);
    viewer->last_event = viewer->others_event = 0;
}
