/* Claude Code. */
#include "fs/agent/programs.h"
#include "fs/cli/programs/embed.h"
#include "fs/cli/programs/launch.h"
#include "fs/util/path.h"

#define EDITS "Write|Edit|MultiEdit|NotebookEdit"

EMBED(claude_shell_prelude, "claude.sh");

static const struct hook permanent[] = {{"PreToolUse", EDITS}, {"PostToolUseFailure", EDITS "|Bash"}, {0}};
static const struct hook hooks[] = {{"SessionStart", NULL},
                                    {"SubagentStart", NULL},
                                    {"PreToolUse", EDITS "|Bash"},
                                    {"PostToolUse", NULL},
                                    {"PostToolUseFailure", NULL},
                                    {"SubagentStop", NULL},
                                    {0}};

static void add_shell_prelude(struct launch *launch)
{
    const char *theirs = g_getenv("CLAUDE_ENV_FILE");
    g_autofree char *quoted = g_shell_quote(theirs ?: "");
    g_autofree char *text =
        theirs && *theirs ? g_strdup_printf("%s[ ! -r %s ] || . %s\n", claude_shell_prelude, quoted, quoted)
                          : g_strdup(claude_shell_prelude);
    /* The file "commands/-" is always there, since zsh fails on a pattern that matches nothing. */
    g_autofree char *commands = launch_write(launch, "commands/-", "");
    g_autofree char *prelude = commands ? launch_write(launch, "prelude.sh", text) : NULL;
    if (prelude)
        g_setenv("CLAUDE_ENV_FILE", prelude, true);
}

static void prepare(struct launch *launch)
{
    g_autofree char *command = launch_hook_command(launch);
    g_autoptr(json_t) settings = hook_settings(hooks, command);
    g_autofree char *text = json_dumps(settings, JSON_COMPACT);
    bool has_settings = false;
    for (unsigned i = launch->first; i < launch_options_end(launch); i++)
        has_settings |= launch_option_at(launch, i, "--settings") != NULL;
    /* Only the last --settings counts. It is still the first choice, since a policy may forbid plugins. */
    if (has_settings)
        launch_add_plugin(launch, ".claude-plugin/plugin.json", settings);
    else
        launch_insert(launch, launch->first, "--settings", text);
    add_shell_prelude(launch);
}

/* Leaves word for claude.sh of who is about to run which command, quoted as Claude Code will quote it. */
static void observe(const struct tool_event *event)
{
    const char *directory = g_getenv(LAUNCH_VARIABLE), *name = event->subagent ?: "-";
    if (!g_path_is_absolute(directory))
        return;
    g_autofree char *file = g_build_filename(directory, "commands", name, NULL);
    if (event->moment == TOOL_BEFORE_SHELL) {
        g_auto(GStrv) parts = g_strsplit(event->command, "'", -1);
        g_autofree char *quoted = g_strjoinv("'\"'\"'", parts);
        g_autofree char *text = g_strconcat("eval '", quoted, "' ", NULL);
        g_file_set_contents_full(file, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    } else if (event->moment == TOOL_SUBAGENT_STOP) {
        unlink(file);
    } else if (event->moment == TOOL_AFTER_SHELL && !event->in_background) {
        (void)!truncate(file, 0);
    }
}

const struct adapter claude_adapter = {
    .name = "claude",
    .program = "claude",
    .prepare = prepare,
    .reply = permission_reply,
    .observe = observe,
    .permanent = permanent,
    .settings = "~/.claude/settings.json, or the project's .claude/settings.json",
};
