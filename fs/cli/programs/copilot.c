/* GitHub Copilot CLI. Given Claude Code's names for events, it sends them in Claude Code's form. */
#include "fs/cli/programs/launch.h"

static const struct hook hooks[] = {{"SessionStart", NULL}, {"PreToolUse", NULL},
                                    {"PostToolUse", NULL},  {"PostToolUseFailure", NULL},
                                    {"SubagentStop", NULL}, {0}};

static void prepare(struct launch *launch)
{
    g_autofree char *hook = launch_hook_command(launch);
    /* Copilot denies a tool whose hook fails in any way, as when axisfs has been removed. */
    g_autofree char *command = g_strconcat(hook, " || true", NULL);
    g_autoptr(json_t) settings = hook_settings(hooks, command);
    launch_add_plugin(launch, "plugin.json", settings);
}

static json_t *reply(const struct tool_event *event, const char *text)
{
    if (event->moment != TOOL_BEFORE_EDIT)
        return json_pack("{so}", "additionalContext", json_of_text(text));
    return json_pack("{ss so}", "permissionDecision", "deny", "permissionDecisionReason", json_of_text(text));
}

const struct adapter copilot_adapter = {
    .name = "copilot", .program = "copilot", .prepare = prepare, .reply = reply};
