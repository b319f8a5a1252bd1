#include "fs/control/report.h"

json_t *json_of_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

json_t *json_set_path(json_t *object, const char *path)
{
    json_object_set_new(object, "path", json_of_text(path));
    if (!g_utf8_validate(path, -1, NULL)) {
        g_autofree char *encoded = g_base64_encode((const guchar *)path, strlen(path));
        json_object_set_new(object, "path_base64", json_string(encoded));
    }
    return object;
}

char *json_get_path(const json_t *object)
{
    const char *encoded = json_string_value(json_object_get(object, "path_base64"));
    if (!encoded)
        return g_strdup(json_string_value(json_object_get(object, "path")));
    gsize size;
    g_autofree guchar *bytes = g_base64_decode(encoded, &size);
    return g_strndup((const char *)bytes, size);
}

const char *json_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static json_t *time_json(int64_t time)
{
    g_autofree char *text = time ? text_time(time) : NULL;
    return json_of_text(text);
}

static json_t *with(json_t *object, json_t *members)
{
    json_object_update_new(object, members);
    return object;
}

json_t *lock_json(const struct lock *lock)
{
    bool reservation = lock->flags & LOCK_DIRECTORY;
    g_autofree char *path = g_strconcat(*lock->path ? lock->path : ".", reservation ? "/" : "", NULL);
    return with(json_set_path(json_object(), path),
                json_pack("{so so so so sI}", "holder", json_of_text(lock->holder), "since",
                          time_json(lock->since), "expires", time_json(lock->expires), "intent",
                          json_of_text(lock->intent), "age", (json_int_t)(lock->age / 1000)));
}

json_t *locks_json(const GPtrArray *locks)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < locks->len; i++)
        json_array_append_new(array, lock_json(locks->pdata[i]));
    return array;
}

json_t *event_json(const struct event *event)
{
    json_t *object = json_pack("{so so so}", "time", time_json(event->time), "event",
                               json_of_text(event->event), "agent", json_of_text(event->agent));
    json_set_path(object, event->path);
    if (event->holder)
        json_object_set_new(object, "holder", json_of_text(event->holder));
    if (event->detail)
        json_object_set_new(object, same(event->event, "locked") ? "intent" : "reason",
                            json_of_text(event->detail));
    return object;
}

json_t *agent_json(const struct agent_record *record, unsigned locks)
{
    static const char *const kinds[] = {
        [AGENT_MOUNT] = "mount",       [AGENT_RUN] = "run",         [AGENT_START] = "start",
        [AGENT_NAMED] = "environment", [AGENT_PROGRAM] = "program", [AGENT_GUEST] = "guest"};
    const struct agent *agent = &record->agent;
    int64_t pid = agent->life.pid ?: record->program.pid;
    return json_pack("{so ss so so so si}", "name", json_of_text(agent->name), "kind",
                     kinds[agent->kind % G_N_ELEMENTS(kinds)], "pid", pid ? json_integer(pid) : json_null(),
                     "since", time_json(record->since), "intent", json_of_text(record->intent), "locks",
                     (int)locks);
}

static char *number_text(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);
    return json_is_integer(number) ? g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(number))
                                   : g_strdup("-");
}

char *locks_table(const json_t *locks, struct table_layout *layout)
{
    g_autoptr(GPtrArray) table = table_new();
    if (!layout->begun)
        table_add(table, "PATH", "HOLDER", "AGE", "INTENT", NULL);
    for (size_t i = 0; i < json_array_size(locks); i++) {
        const json_t *lock = json_array_get(locks, i);
        g_autofree char *path = json_get_path(lock);
        g_autofree char *age = text_duration(json_integer_value(json_object_get(lock, "age")) * 1000);
        g_autofree char *holder = json_object_get(lock, "elsewhere")
                                      ? g_strdup_printf("%s (%s, %s)", json_text(lock, "holder"),
                                                        json_text(lock, "tree"), json_text(lock, "branch"))
                                      : g_strdup(json_text(lock, "holder"));
        table_add(table, path, holder, age, json_text(lock, "intent"), NULL);
    }
    return table_part(table, layout);
}

char *agents_table(const json_t *agents)
{
    g_autoptr(GPtrArray) table = table_new();
    table_add(table, "NAME", "KIND", "PID", "LOCKS", "INTENT", NULL);
    for (size_t i = 0; i < json_array_size(agents); i++) {
        const json_t *agent = json_array_get(agents, i);
        g_autofree char *pid = number_text(agent, "pid");
        g_autofree char *locks = number_text(agent, "locks");
        table_add(table, json_text(agent, "name"), json_text(agent, "kind"), pid, locks,
                  json_text(agent, "intent"), NULL);
    }
    return table_text(table);
}

static void append_part(GString *text, const char *before, const char *value, const char *after)
{
    g_autofree char *escaped = text_escape(value);
    if (*value)
        g_string_append_printf(text, "%s%s%s", before, escaped, after);
}

char *events_text(const json_t *events)
{
    enum { AGENT_WIDTH = 14 };
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        g_autofree char *path = json_get_path(event);
        g_autofree char *agent = text_escape(json_text(event, "agent"));
        g_string_append_printf(text, "%s  %-8s  %s%*s", json_text(event, "time"), json_text(event, "event"),
                               agent, (int)(AGENT_WIDTH - MIN(text_width(agent), AGENT_WIDTH)), "");
        append_part(text, "  ", path, "");
        append_part(text, json_object_get(event, "reason") ? "  changed by " : "  held by ",
                    json_text(event, "holder"), "");
        append_part(text, "  for \"", json_text(event, "intent"), "\"");
        append_part(text, "  (", json_text(event, "reason"), ")");
        append_part(text, "  in ", json_text(event, "tree"), "");
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, false);
}

char *lock_text(const json_t *lock)
{
    static const char *const keys[] = {"holder", "path", "since", "expires", "intent"};
    g_autofree char *path = json_get_path(lock);
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_string_append_printf(text, "%s:", keys[i]);
        append_part(text, " ", same(keys[i], "path") ? path : json_text(lock, keys[i]), "");
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, false);
}
