/* Gemini CLI. It takes no hooks for one launch: the only settings file that a variable can name must be
 * root's. */
#include "fs/cli/programs/launch.h"
#include "fs/util/path.h"

static const struct hook permanent[] = {{"SessionStart", NULL},
                                        {"BeforeTool", "write_file|replace"},
                                        {"AfterTool", "write_file|replace|run_shell_command"},
                                        {0}};

static bool has_hook(const char *directory)
{
    g_autofree char *file = path_join(directory, ".gemini/settings.json"), *text = NULL;
    return g_file_get_contents(file, &text, NULL, NULL) && strstr(text, " hook gemini");
}

static bool is_first_time(void)
{
    g_autofree char *directory = path_join(g_get_user_cache_dir(), "axisfs");
    g_autofree char *file = path_join(directory, "gemini-advice-given");
    g_mkdir_with_parents(directory, 0700);
    AUTO_FD fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 || errno != EEXIST;
}

static void prepare(struct launch *launch G_GNUC_UNUSED)
{
    if (!has_hook(g_getenv("GEMINI_CLI_HOME") ?: g_get_home_dir()) && !has_hook(".") && is_first_time())
        say("Gemini CLI takes no hooks for one launch. Files are still locked. For its edit tools to name "
            "the holder, merge the output of this into ~/.gemini/settings.json: "
            "axisfs hook gemini --print-config");
}

static json_t *reply(const struct tool_event *event, const char *text)
{
    if (event->moment != TOOL_BEFORE_EDIT && event->moment != TOOL_EDIT_FAILED)
        return context_reply(event, text);
    /* Context is dropped after a failed edit. A reason arrives, but in place of the error, so repeats it. */
    g_autofree char *reason = g_strconcat(event->error, *event->error ? "\n" : "", text, NULL);
    return json_pack("{ss so}", "decision", "deny", "reason", json_of_text(reason));
}

const struct adapter gemini_adapter = {
    .name = "gemini",
    .program = "gemini",
    .prepare = prepare,
    .reply = reply,
    .permanent = permanent,
    .settings = "~/.gemini/settings.json, or the project's .gemini/settings.json",
};
