/* Each agent program's settings and replies. Status 2 would deny the tool, so only wrong usage gives it. */
#include "fs/cli/bounded.h"
#include "fs/cli/commands.h"
#include "fs/cli/hook/tool_event.h"
#include "fs/cli/options.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <stdio.h>

static json_t *context_reply(const struct tool_event *event, const char *text)
{
    return json_pack("{s{ss so}}", "hookSpecificOutput", "hookEventName", event->name, "additionalContext",
                     json_of_text(text));
}

static json_t *claude_reply(const struct tool_event *event, const char *text)
{
    if (event->moment != TOOL_BEFORE_EDIT)
        return context_reply(event, text);
    return json_pack("{s{ss ss so}}", "hookSpecificOutput", "hookEventName", event->name,
                     "permissionDecision", "deny", "permissionDecisionReason", json_of_text(text));
}

static json_t *gemini_reply(const struct tool_event *event, const char *text)
{
    if (event->moment == TOOL_AFTER_SHELL)
        return context_reply(event, text);
    /* Context is dropped after a failed edit. A reason arrives, but in place of the error, so repeats it. */
    g_autofree char *reason = g_strconcat(event->error, *event->error ? "\n" : "", text, NULL);
    return json_pack("{ss so}", "decision", "deny", "reason", json_of_text(reason));
}

static const struct hooked {
    const char *name, *settings;
    struct {
        const char *event, *tools;
    } hooks[2];
    json_t *(*reply)(const struct tool_event *event, const char *text);
} programs[] = {
    {"claude",
     "~/.claude/settings.json, or the project's .claude/settings.json",
     {{"PreToolUse", "Write|Edit|MultiEdit|NotebookEdit"},
      {"PostToolUseFailure", "Write|Edit|MultiEdit|NotebookEdit|Bash"}},
     claude_reply},
    {"gemini",
     "~/.gemini/settings.json, or the project's .gemini/settings.json",
     {{"BeforeTool", "write_file|replace"}, {"AfterTool", "write_file|replace|run_shell_command"}},
     gemini_reply},
    {"codex",
     "~/.codex/hooks.json, or the project's .codex/hooks.json. Codex skips a hook until you trust it",
     {{"PreToolUse", "apply_patch"}, {"PostToolUse", "Bash"}},
     claude_reply},
};

static void print_config(const struct hooked *program)
{
    g_autofree char *command = g_strconcat("axisfs hook ", program->name, NULL);
    json_t *hooks = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(program->hooks); i++)
        json_object_set_new(hooks, program->hooks[i].event,
                            json_pack("[{ss s[{ss ss}]}]", "matcher", program->hooks[i].tools, "hooks",
                                      "type", "command", "command", command));
    g_autoptr(json_t) settings = json_pack("{so}", "hooks", hooks);
    json_dumpf(settings, stdout, JSON_INDENT(2));
    putchar('\n');
    if (isatty(STDOUT_FILENO))
        say("merge this into %s", program->settings);
}

static void answer(const struct hooked *program)
{
    json_error_t error;
    g_autoptr(GString) input = read_all(STDIN_FILENO, SIZE_MAX) ?: g_string_new(NULL);
    g_autoptr(json_t) json = tool_event_parse(input, &error);
    if (!json) {
        say("the hook did nothing, because its input is not a JSON event: %s", error.text);
        return;
    }
    __attribute__((cleanup(tool_event_clear))) struct tool_event event;
    tool_event_read(json, &event);
    g_autofree char *text = event.moment == TOOL_UNRELATED ? NULL : run_bounded(hook_advice, &event);
    if (!text || !*text)
        return;
    g_autoptr(json_t) reply = program->reply(&event, text);
    json_dumpf(reply, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
}

int command_hook(char **arguments)
{
    gboolean wants_config = false;
    const GOptionEntry options[] = {
        OPTION_FLAG("print-config", &wants_config, "Print the settings that make the program call this hook"),
        {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 1, 1);
    const struct hooked *program = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        if (same(given[0], programs[i].name))
            program = &programs[i];
    if (!program)
        usage_error("there is no hook for \"%.100s\". Choose claude, gemini or codex", given[0]);
    if (wants_config)
        print_config(program);
    else if (isatty(STDIN_FILENO))
        usage_error("this is for %s to call. To set that up, add --print-config", program->name);
    else
        answer(program);
    return STATUS_DONE;
}
