/* The command that agent programs call. Status 2 would deny the tool, so only wrong usage gives it. */
#include "fs/cli/bounded.h"
#include "fs/cli/commands.h"
#include "fs/cli/options.h"
#include "fs/cli/programs/launch.h"
#include "fs/util/path.h"

#include <stdio.h>

static void print_config(const struct adapter *program)
{
    g_autofree char *command = g_strconcat("axisfs hook ", program->name, NULL);
    g_autoptr(json_t) settings = hook_settings(program->permanent, command);
    json_dumpf(settings, stdout, JSON_INDENT(2));
    putchar('\n');
    if (isatty(STDOUT_FILENO))
        say("merge this into %s", program->settings);
}

static void answer(const struct adapter *program)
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
    if (event.started && program->observe)
        program->observe(&event);
    bool asks = event.moment != TOOL_UNRELATED && event.moment != TOOL_BEFORE_SHELL;
    g_autofree char *text = asks ? run_bounded(hook_advice, &event) : NULL;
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
    const struct adapter *program = adapter_named(given[0]);
    if (!program)
        usage_error(
            "there is no hook for \"%.100s\". Choose claude, codex, copilot, cursor, gemini or opencode",
            given[0]);
    if (!program->permanent && (wants_config || isatty(STDIN_FILENO)))
        usage_error("this hook has no settings to install. Run: axisfs start %s", program->program);
    if (wants_config)
        print_config(program);
    else if (isatty(STDIN_FILENO))
        usage_error("this is for %s to call. To set that up, add --print-config", program->name);
    else
        answer(program);
    return STATUS_DONE;
}
