/* The events of the programs differ only in names, so one reader takes them all. */
#include "fs/cli/hook/tool_event.h"

#include "fs/agent/programs.h"

enum { ESCAPE = sizeof "\\uXXXX" - 1 };

#define IS_ONE_OF(text, ...) g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, text)

/* The UTF-16 unit of a \uXXXX at this place, or -1. */
static int escaped_unit(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    int unit = 0;
    for (int i = 2; i < ESCAPE; i++) {
        if (!g_ascii_isxdigit(at[i]))
            return -1;
        unit = unit * 16 + g_ascii_xdigit_value(at[i]);
    }
    return unit;
}

/*
 * JavaScript cuts text between the halves of a surrogate pair. A half becomes U+FFFD, as it does in the name
 * of a file that Node opens. NULs go, since one would hide the rest of a patch from us.
 */
json_t *tool_event_parse(const GString *text, json_error_t *error)
{
    g_autofree char *valid = g_utf8_make_valid(text->str, (gssize)text->len);
    g_autoptr(GString) mended = g_string_sized_new(text->len);
    for (const char *at = valid; *at;) {
        int unit = escaped_unit(at);
        bool half = unit >= 0xd800 && unit <= 0xdfff;
        int next = half && unit < 0xdc00 ? escaped_unit(at + ESCAPE) : -1;
        bool pair = next >= 0xdc00 && next <= 0xdfff;
        int length = pair ? 2 * ESCAPE : unit >= 0 ? ESCAPE : *at == '\\' && at[1] ? 2 : 1;
        if (half && !pair)
            g_string_append(mended, "\\ufffd");
        else if (unit != 0)
            g_string_append_len(mended, at, length);
        at += length;
    }
    return json_loadb(mended->str, mended->len, JSON_DECODE_INT_AS_REAL, error);
}

static void add_file(struct tool_event *event, const char *path)
{
    if (*path)
        g_ptr_array_add(event->files, g_strdup(path));
}

/* Unicode's white space, as Codex trims it. */
static bool is_blank(const char *at)
{
    gunichar character = g_utf8_get_char(at);
    return g_unichar_isspace(character) || character == '\v' || character == 0x85;
}

static char *trim(char *line, bool start_too)
{
    for (char *end = line + strlen(line); end > line && is_blank(end = g_utf8_prev_char(end));)
        *end = '\0';
    while (start_too && is_blank(line))
        line = g_utf8_next_char(line);
    return line;
}

static void add_patched_files(struct tool_event *event, const char *patch)
{
    static const struct {
        const char *start;
        bool updates;
    } headers[] = {{"*** Add File: ", false},
                   {"*** Update File: ", true},
                   {"*** Delete File: ", false},
                   {"*** Move to: ", true}};
    g_auto(GStrv) lines = g_strsplit(patch, "\n", -1);
    bool updating = false;
    for (char **each = lines; *each; each++) {
        /* A header may be indented, except within an update, where that makes it a line of the file. */
        const char *line = trim(*each, !updating);
        for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
            if (g_str_has_prefix(line, headers[i].start)) {
                add_file(event, line + strlen(headers[i].start));
                updating = headers[i].updates;
            }
    }
}

static void append_texts(GString *text, json_t *value)
{
    if (json_is_string(value))
        g_string_append_printf(text, "%s\n", json_string_value(value));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        append_texts(text, json_object_iter_value(at));
}

/* The error of a failed tool, which may be "", or NULL. */
static const char *error_of(const json_t *json)
{
    const json_t *response = json_object_get(json, "tool_response");
    const json_t *error = json_object_get(json, "error") ?: json_object_get(response, "error");
    if (json_is_string(error) || json_is_object(error))
        return json_string_value(error) ?: json_text(error, "message");
    const char *text = json_string_value(response);
    if (text && g_regex_match_simple("^(failed|error|apply_patch.*failed|exit code: [1-9])", text,
                                     G_REGEX_CASELESS | G_REGEX_MULTILINE, 0))
        return text;
    bool failed = same(json_text(json, "hook_event_name"), "PostToolUseFailure") ||
                  json_is_false(json_object_get(response, "success"));
    return failed ? "" : NULL;
}

static enum tool_moment moment_of(const char *name, const char *tool, bool failed)
{
    bool edits = IS_ONE_OF(tool, "Write", "Edit", "MultiEdit", "NotebookEdit", "Delete", "write_file",
                           "replace", "apply_patch");
    bool is_shell = IS_ONE_OF(tool, "Bash", "Shell", "run_shell_command");
    if (IS_ONE_OF(name, "SessionStart", "sessionStart", "SubagentStart"))
        return TOOL_SESSION_START;
    if (same(name, "SubagentStop"))
        return TOOL_SUBAGENT_STOP;
    if (IS_ONE_OF(name, "PreToolUse", "preToolUse", "BeforeTool"))
        return edits ? TOOL_BEFORE_EDIT : is_shell ? TOOL_BEFORE_SHELL : TOOL_UNRELATED;
    if (!IS_ONE_OF(name, "PostToolUse", "postToolUse", "PostToolUseFailure", "AfterTool"))
        return TOOL_UNRELATED;
    if (is_shell)
        return TOOL_AFTER_SHELL;
    return edits && failed ? TOOL_EDIT_FAILED : TOOL_AFTER_OTHER;
}

static const char *directory_of(const json_t *json)
{
    /* Cursor runs a plugin's hooks elsewhere, and gives no cwd with some events. */
    const char *workspace = json_string_value(json_array_get(json_object_get(json, "workspace_roots"), 0));
    return *json_text(json, "cwd") ? json_text(json, "cwd") : workspace ?: ".";
}

void tool_event_read(const json_t *json, struct tool_event *event)
{
    const json_t *input = json_object_get(json, "tool_input");
    const json_t *duration = json_object_get(json, "duration_ms");
    const char *error = error_of(json);
    GString *outcome = g_string_new(NULL);
    append_texts(outcome, json_object_get(json, "error"));
    append_texts(outcome, json_object_get(json, "tool_response"));
    append_texts(outcome, json_object_get(json, "tool_result"));
    append_texts(outcome, json_object_get(json, "tool_output"));
    /* Settings that were installed by hand have no SubagentStop, so a subagent's locks would never pass on.
     */
    bool started = g_getenv(LAUNCH_VARIABLE) != NULL;
    const char *id = json_text(json, "agent_id");
    *event = (struct tool_event){
        .started = started,
        .subagent = started && is_agent_name(id) && !strchr(id, '/') ? id : NULL,
        .name = json_text(json, "hook_event_name"),
        .tool = json_text(json, "tool_name"),
        .directory = directory_of(json),
        .files = g_ptr_array_new_with_free_func(g_free),
        .command = json_string_value(input) ?: json_text(input, "command"),
        .in_background = json_is_true(json_object_get(input, "run_in_background")),
        .outcome = g_string_free(outcome, false),
        .error = error ?: "",
        .duration =
            json_is_number(duration) ? (int64_t)CLAMP(json_number_value(duration), 0, G_MAXINT32) : -1,
    };
    /* A remote tool's paths are not this machine's. */
    if (!json_is_true(json_object_get(json, "tool_target_is_remote")))
        event->moment = moment_of(event->name, event->tool, error != NULL);
    if (!started && event->moment > TOOL_AFTER_SHELL)
        event->moment = TOOL_UNRELATED;
    if (event->moment == TOOL_BEFORE_EDIT || event->moment == TOOL_EDIT_FAILED) {
        add_file(event, json_text(input, "file_path"));
        add_file(event, json_text(input, "notebook_path"));
        add_file(event, json_text(input, "path"));
        add_patched_files(event, event->command);
    }
}

void tool_event_clear(struct tool_event *event)
{
    g_ptr_array_unref(event->files);
    g_free(event->outcome);
}
