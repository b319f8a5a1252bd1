/* Cursor's command-line agent. */
#include "fs/cli/programs/launch.h"

static void prepare(struct launch *launch)
{
    g_autofree char *text = launch_hook_command(launch);
    g_autoptr(json_t) command = json_of_text(text);
    g_autoptr(json_t) settings = json_pack(
        "{si s{s[{sO}] s[{sO ss}] s[{sO}]}}", "version", 1, "hooks", "sessionStart", "command", command,
        "preToolUse", "command", command, "matcher", "Write|Delete", "postToolUse", "command", command);
    launch_add_plugin(launch, ".cursor-plugin/plugin.json", settings);
}

static json_t *reply(const struct tool_event *event, const char *text)
{
    if (event->moment != TOOL_BEFORE_EDIT)
        return json_pack("{so}", "additional_context", json_of_text(text));
    return json_pack("{ss so so}", "permission", "deny", "user_message", json_of_text(text), "agent_message",
                     json_of_text(text));
}

const struct adapter cursor_adapter = {
    .name = "cursor", .program = "cursor-agent", .prepare = prepare, .reply = reply};
