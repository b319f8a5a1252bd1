/* opencode. It has plugins in place of hooks, and opencode.js is one that calls the hook. */
#include "fs/cli/programs/embed.h"
#include "fs/cli/programs/launch.h"

#define CONFIGURATION "OPENCODE_CONFIG_CONTENT"

EMBED(opencode_plugin, "opencode.js");

static char *write_plugin(struct launch *launch)
{
    g_autofree char *axisfs = launch_axisfs();
    g_autoptr(json_t) name = json_of_text(axisfs);
    g_autofree char *quoted = json_dumps(name, JSON_ENCODE_ANY);
    g_autofree char *text = g_strdup_printf("const axisfs = %s;\n%s", quoted, opencode_plugin);
    g_autofree char *file = launch_write(launch, "axisfs.js", text);
    return file ? g_filename_to_uri(file, NULL, NULL) : NULL;
}

/* opencode adds this list of plugins to those of its configuration files. */
static void prepare(struct launch *launch)
{
    const char *theirs = g_getenv(CONFIGURATION);
    g_autoptr(json_t) configuration = json_loads(theirs && *theirs ? theirs : "{}", 0, NULL);
    if (!json_object_get(configuration, "plugin"))
        json_object_set_new(configuration, "plugin", json_array());
    json_t *plugins = json_object_get(configuration, "plugin");
    if (!json_is_array(plugins)) {
        say("opencode starts without axisfs's plugin, because " CONFIGURATION
            " is not plain JSON that it can "
            "be added to. Files are still locked. Remove any comments and trailing commas from it");
        return;
    }
    g_autofree char *plugin = write_plugin(launch);
    if (!plugin)
        return;
    json_array_append_new(plugins, json_string(plugin));
    g_autofree char *text = json_dumps(configuration, JSON_COMPACT);
    g_setenv(CONFIGURATION, text, true);
}

static json_t *reply(const struct tool_event *event G_GNUC_UNUSED, const char *text)
{
    return json_pack("{so}", "text", json_of_text(text));
}

const struct adapter opencode_adapter = {
    .name = "opencode", .program = "opencode", .prepare = prepare, .reply = reply};
