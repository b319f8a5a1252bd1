/*
 * Programs are recognised by their arguments alone. The executable would mislead: Claude Code runs its own
 * as grep and find, and Codex as its sandbox and as apply_patch, under those names.
 */
#include "fs/agent/programs.h"

#include "fs/util/path.h"

#include <fnmatch.h>

static const struct program programs[] = {
    {.name = "claude",
     .paths = {"/claude/versions/", "/@anthropic-ai/claude-code/cli", "claude bg-spare"},
     .helpers = {"--ripgrep", "--mcp-cli", "--bg-pty-host"}},
    {.name = "codex",
     .paths = {"codex-x86_64-", "codex-aarch64-"},
     .helpers = {"--codex-run-as-*"},
     .shared_server = "--managed-daemon",
     .shared_server_cure =
         "Codex's background server runs all its sessions as one process, so they cannot be "
         "told apart. Start each with: codex --no-daemon"},
    {.name = "gemini", .paths = {"/@google/gemini-cli/dist/index.js"}},
    {.name = "opencode"},
    {.name = "aider", .paths = {"aider.main", "/aider/__main__.py"}},
    {.name = "cursor-agent", .paths = {"/cursor-agent/versions/"}, .helpers = {"worker-server"}},
    {.name = "copilot"},
    {.name = "qwen", .paths = {"/@qwen-code/qwen-code/cli"}},
    {.name = "amp"},
    {.name = "goose"},
    {.name = "crush"},
};

/* Each field is a pattern for fnmatch with FNM_EXTMATCH. */
static const struct interpreter {
    const char *name;
    const char *code;  /* an option that brings the code itself, so that there is no script */
    const char *value; /* an option whose value is the next argument */
    const char *verb;  /* a word before the script */
} interpreters[] = {
    /* Cursor starts node under the name "agent", which other programs have too. */
    {"@(node|nodejs|agent)*([0-9.])", "@(-e|-p|-pe|--eval?(=*)|--print)",
     "@(-r|--require|--import|--loader|--experimental-loader|-C|--conditions|--env-file|--disable-warning)",
     ""},
    {"@(bun|deno)", "@(-e|-p|--eval|--print|eval)", "@(-r|--preload)", "run"},
    {"@(python|pypy)*([0-9.])", "-*([bBdEiIOPqsSuvx])c*", "-[WX]", ""},
    {"@(sh|bash|dash|zsh)", "-*([a-zA-Z])c*([a-zA-Z])", "-*([a-zA-Z])[oO]", ""},
};

static const char *const endings[] = {"", ".exe", ".js", ".mjs", ".cjs", ".py", ".sh", NULL};

static bool fits(const char *pattern, const char *text)
{
    /* Backtracking is slow on long text, such as a prompt, and no name or option is long. */
    return strnlen(text, 64) < 64 && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* The place of the script among an interpreter's arguments, or NULL. */
static char **script_of(const struct interpreter *interpreter, char **arguments)
{
    for (char **argument = arguments + 1; *argument; argument++) {
        if (fits(interpreter->code, *argument) || same(*argument, "-"))
            return NULL;
        if (**argument != '-' && !fits(interpreter->verb, *argument))
            return argument;
        if (fits(interpreter->value, *argument) && argument[1])
            argument++;
    }
    return NULL;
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

static bool is_helper(const struct program *program, const char *argument)
{
    for (size_t i = 0; argument && i < G_N_ELEMENTS(program->helpers); i++)
        if (program->helpers[i] && fits(program->helpers[i], argument))
            return true;
    return false;
}

static const struct program *match(char **place, bool script)
{
    for (size_t i = 0; place && i < G_N_ELEMENTS(programs); i++)
        if (is_path_of(&programs[i], *place, script))
            return is_helper(&programs[i], place[1]) ? NULL : &programs[i];
    return NULL;
}

static const struct interpreter *interpreter_of(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(interpreters); i++)
        if (fits(interpreters[i].name, path_name(path)))
            return &interpreters[i];
    return NULL;
}

const struct program *program_of(char **arguments)
{
    if (!*arguments)
        return NULL;
    const struct interpreter *interpreter = interpreter_of(*arguments);
    return interpreter ? match(script_of(interpreter, arguments), true) : match(arguments, false);
}

unsigned program_place(char **arguments)
{
    const struct interpreter *interpreter = interpreter_of(*arguments);
    char **script = interpreter ? script_of(interpreter, arguments) : NULL;
    return script ? (unsigned)(script - arguments) : 0;
}

const char *subagent_in(char **environment)
{
    const char *id = g_environ_getenv(environment, "AXIS_SUBAGENT");
    if (id)
        return id;
    /* Codex has no way to set a variable for one subagent, but gives each command these. */
    const char *thread = g_environ_getenv(environment, "CODEX_THREAD_ID");
    const char *session = g_environ_getenv(environment, "CODEX_SESSION_ID");
    return g_environ_getenv(environment, LAUNCH_VARIABLE) && session && !same(thread, session) ? thread
                                                                                               : NULL;
}
