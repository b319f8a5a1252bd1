/*
 * Programs are recognised by their arguments alone. The executable would mislead: Claude Code runs its own
 * as grep and find, and Codex as its sandbox and as apply_patch, under those names.
 */
#include "fs/agent/programs.h"

#include "fs/util/path.h"

static const struct program programs[] = {
    {.name = "claude", .paths = {"/claude/versions/", "/@anthropic-ai/claude-code/cli", "claude bg-spare"}},
    {.name = "codex",
     .paths = {"/codex-x86_64-", "/codex-aarch64-"},
     .shared_server = "--managed-daemon",
     .shared_server_cure =
         "Codex's background server runs all its sessions as one process, so they cannot be "
         "told apart. Start each with: codex --no-daemon"},
    {.name = "gemini", .paths = {"/@google/gemini-cli/"}},
    {.name = "opencode"},
    {.name = "aider"},
    {.name = "cursor-agent", .paths = {"/cursor-agent/versions/"}},
    {.name = "copilot"},
    {.name = "qwen", .paths = {"/@qwen-code/qwen-code/cli"}},
    {.name = "amp"},
    {.name = "goose"},
    {.name = "crush"},
};

/* Prefixes of an argument by which a program starts a copy of itself that is no agent. */
static const char *const helper_arguments[] = {"--codex-run-as-", "--ripgrep", "--mcp-cli", "--bg-pty-host",
                                               "worker-server"};
static const char *const interpreters[] = {"node", "nodejs", "bun",  "deno", "python",
                                           "sh",   "bash",   "dash", "zsh",  NULL};
static const char *const options_with_value[] = {"-r", "--require", "--import", "--loader",
                                                 "-W", "-X",        "-o",       NULL};
static const char *const options_with_code[] = {"-c", "-lc", "-ic", "-e", "--eval", "-p", NULL};
static const char *const endings[] = {"", ".exe", ".js", ".mjs", ".cjs", ".py", ".sh", NULL};

/* The place of the script among an interpreter's arguments, or NULL. */
static char **script_of(char **arguments)
{
    for (char **argument = arguments + 1; *argument; argument++) {
        if (g_strv_contains(options_with_code, *argument))
            return NULL;
        if (**argument != '-')
            return argument;
        if (g_strv_contains(options_with_value, *argument) && argument[1])
            argument++;
    }
    return NULL;
}

static bool is_interpreter(const char *path)
{
    const char *name = path_name(path);
    g_autofree char *unversioned = g_strndup(name, strcspn(name, G_CSET_DIGITS));
    return g_strv_contains(interpreters, unversioned);
}

static bool is_path_of(const struct program *program, const char *path, bool script)
{
    const char *name = path_name(path);
    if (g_str_has_prefix(name, program->name) && g_strv_contains(endings, name + strlen(program->name)))
        return true;
    /* A package also holds the tools that it brings along, such as rg. */
    if (!script && !strstr(name, program->name) && !g_ascii_isdigit(*name))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(program->paths); i++)
        if (program->paths[i] && strstr(path, program->paths[i]))
            return true;
    return false;
}

static const struct program *match(char **place, bool script)
{
    for (size_t i = 0; place[1] && i < G_N_ELEMENTS(helper_arguments); i++)
        if (g_str_has_prefix(place[1], helper_arguments[i]))
            return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        if (is_path_of(&programs[i], *place, script))
            return &programs[i];
    return NULL;
}

const struct program *program_of(char **arguments)
{
    if (!*arguments)
        return NULL;
    /* Cursor starts node under the name "agent", which other programs have too. */
    if (!is_interpreter(*arguments) && !same(path_name(*arguments), "agent"))
        return match(arguments, false);
    char **script = script_of(arguments);
    return script ? match(script, true) : NULL;
}
