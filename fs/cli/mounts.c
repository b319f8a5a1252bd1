#include "fs/tree/mounts.h"
#include "fs/cli/bounded.h"
#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/options.h"
#include "fs/cli/show.h"
#include "fs/util/text.h"

/* The first release does not say, but lists the mount's agent under the daemon's pid. */
static json_t *agent_of(struct link *link)
{
    g_autoptr(json_t) reply = link_ask(link, json_pack("{ss}", "do", "agents"));
    size_t i;
    json_t *agent;
    json_array_foreach (json_object_get(reply, "result"), i, agent)
        if (same(json_text(agent, "kind"), "mount") &&
            json_equal(json_object_get(agent, "pid"), json_object_get(link->about, "pid")))
            return json_incref(json_object_get(agent, "name"));
    return json_null();
}

static char *ask_about(const void *point)
{
    AUTO_LINK link = NO_LINK;
    if (link_connect(&link, point) < 0)
        return NULL;
    if (!json_object_get(link.about, "agent"))
        json_object_set_new(link.about, "agent", agent_of(&link));
    return json_dumps(link.about, JSON_COMPACT);
}

/* As json_set_path, under another key. */
static void set_place(json_t *object, const char *key, const char *path)
{
    g_autoptr(json_t) place = json_set_path(json_object(), path);
    g_autofree char *encoded = g_strconcat(key, "_base64", NULL);
    json_object_set(object, key, json_object_get(place, "path"));
    json_object_set(object, encoded, json_object_get(place, "path_base64"));
}

static json_t *mount_json(const struct mounted *mount)
{
    g_autofree char *answer = run_bounded(ask_about, mount->point);
    g_autoptr(json_t) about = answer ? json_loads(answer, 0, NULL) : NULL;
    g_autofree char *root = json_get_path(json_object_get(about, "root"));
    json_t *object = json_object();
    set_place(object, "mountpoint", mount->point);
    set_place(object, "tree", root ?: mount->source);
    json_object_update_new(object, json_pack("{sO? sO? sO? ss}", "agent", json_object_get(about, "agent"),
                                             "version", json_object_get(about, "version"), "pid",
                                             json_object_get(about, "pid"), "state",
                                             about    ? "live"
                                             : answer ? "dead"
                                                      : "silent"));
    return object;
}

static char *mounts_table(const json_t *mounts)
{
    g_autoptr(GPtrArray) table = table_new();
    table_add(table, "MOUNTPOINT", "TREE", "AGENT", "VERSION", "PID", NULL);
    size_t i;
    json_t *mount;
    json_array_foreach (mounts, i, mount) {
        json_int_t pid = json_integer_value(json_object_get(mount, "pid"));
        g_autofree char *server =
            pid ? g_strdup_printf("%" JSON_INTEGER_FORMAT, pid) : g_strdup(json_text(mount, "state"));
        table_add(table, json_text(mount, "mountpoint"), json_text(mount, "tree"), json_text(mount, "agent"),
                  json_text(mount, "version"), server, NULL);
    }
    return table_text(table);
}

/* A bind mount is the same mount again, and one that is covered cannot be asked. */
static bool is_listed(const GPtrArray *mounts, const struct mounted *mount, GHashTable *devices)
{
    return mount->axisfs && mount->owner == getuid() && same(mount->root, "/") &&
           mounts_find(mounts, mount->point) == mount &&
           g_hash_table_add(devices, GSIZE_TO_POINTER(mount->device));
}

int command_mounts(char **arguments)
{
    gboolean as_json = false;
    const GOptionEntry options[] = {OPTION_FLAG("json", &as_json, "Print a JSON array"), {0}};
    g_strfreev(parse_options(arguments, options, 0, 0));
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL);
    json_t *result = json_array();
    for (unsigned i = 0; i < mounts->len; i++)
        if (is_listed(mounts, mounts->pdata[i], devices))
            json_array_append_new(result, mount_json(mounts->pdata[i]));
    return show_result(json_pack("{so}", "result", result), as_json, mounts_table);
}
