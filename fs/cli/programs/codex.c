/* Codex. Its subagents' shells are known by their environment: see subagent_in. */
#include "fs/cli/programs/launch.h"

enum { TIMEOUT = 30 /* s */ };

static const struct hook permanent[] = {{"PreToolUse", "apply_patch"}, {"PostToolUse", "Bash"}, {0}};
static const struct {
    const char *event, *key, *tools;
} hooks[] = {{"SessionStart", "session_start", NULL},
             {"SubagentStart", "subagent_start", NULL},
             {"PreToolUse", "pre_tool_use", "apply_patch"},
             {"PostToolUse", "post_tool_use", NULL},
             {"SubagentStop", "subagent_stop", NULL}};

/* Codex runs a hook only if it is given this hash of it. So ours are trusted, and no other becomes so. */
static char *hash_of(const char *key, const char *tools, json_t *command)
{
    g_autoptr(json_t) hook =
        json_pack("{ss ss* s[{ss sO si sb}]}", "event_name", key, "matcher", tools, "hooks", "type",
                  "command", "command", command, "timeout", TIMEOUT, "async", false);
    g_autofree char *text = json_dumps(hook, JSON_COMPACT | JSON_SORT_KEYS);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

/* In TOML, whose strings are written as JSON's are. */
static char *setting_of(const char *hook_command)
{
    g_autoptr(json_t) command = json_of_text(hook_command);
    g_autofree char *quoted = json_dumps(command, JSON_ENCODE_ANY);
    g_autoptr(GString) events = g_string_new(NULL), trust = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(hooks); i++) {
        g_autofree char *hash = hash_of(hooks[i].key, hooks[i].tools, command);
        g_string_append_printf(events, "%s=[{", hooks[i].event);
        if (hooks[i].tools)
            g_string_append_printf(events, "matcher=\"%s\",", hooks[i].tools);
        g_string_append_printf(events, "hooks=[{type=\"command\",command=%s,timeout=%d}]}],", quoted,
                               TIMEOUT);
        g_string_append_printf(trust,
                               "%s\"/<session-flags>/config.toml:%s:0:0\"={trusted_hash=\"sha256:%s\"}",
                               i ? "," : "", hooks[i].key, hash);
    }
    return g_strdup_printf("hooks={%sstate={%s}}", events->str, trust->str);
}

static void prepare(struct launch *launch)
{
    /* Any -c after a subcommand discards those before it, so ours goes beside the user's last. */
    unsigned place = launch->first;
    for (unsigned i = launch->first; i < launch_options_end(launch); i++) {
        const char *setting = launch_option_at(launch, i, "-c") ?: launch_option_at(launch, i, "--config");
        if (setting && g_regex_match_simple("^\\s*hooks\\s*[.=]", setting, G_REGEX_RAW, 0)) {
            say("codex starts without axisfs's hooks, which would replace your -c hooks. Files are still "
                "locked. To have both, move yours to ~/.codex/hooks.json");
            return;
        }
        if (setting)
            place = i;
    }
    g_autofree char *command = launch_hook_command(launch);
    g_autofree char *setting = setting_of(command);
    launch_insert(launch, place, "--config", setting);
}

const struct adapter codex_adapter = {
    .name = "codex",
    .program = "codex",
    .prepare = prepare,
    .reply = permission_reply,
    .permanent = permanent,
    .settings =
        "~/.codex/hooks.json, or the project's .codex/hooks.json. Codex skips a hook until you trust it",
};
