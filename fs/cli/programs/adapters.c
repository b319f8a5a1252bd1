/* The programs that have hooks, and the forms that they share. */
#include "fs/cli/programs/launch.h"

static const struct adapter *const adapters[] = {&claude_adapter, &codex_adapter,  &copilot_adapter,
                                                 &cursor_adapter, &gemini_adapter, &opencode_adapter};

const struct adapter *adapter_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(adapters); i++)
        if (same(name, adapters[i]->name))
            return adapters[i];
    return NULL;
}

const struct adapter *adapter_of_program(const char *program)
{
    for (size_t i = 0; i < G_N_ELEMENTS(adapters); i++)
        if (same(program, adapters[i]->program))
            return adapters[i];
    return NULL;
}

json_t *hook_settings(const struct hook *hooks, const char *command)
{
    json_t *events = json_object();
    for (const struct hook *hook = hooks; hook->event; hook++)
        json_object_set_new(events, hook->event,
                            json_pack("[{ss* s[{ss so}]}]", "matcher", hook->tools, "hooks", "type",
                                      "command", "command", json_of_text(command)));
    return json_pack("{so}", "hooks", events);
}

json_t *context_reply(const struct tool_event *event, const char *text)
{
    return json_pack("{s{ss so}}", "hookSpecificOutput", "hookEventName", event->name, "additionalContext",
                     json_of_text(text));
}

json_t *permission_reply(const struct tool_event *event, const char *text)
{
    if (event->moment != TOOL_BEFORE_EDIT)
        return context_reply(event, text);
    return json_pack("{s{ss ss so}}", "hookSpecificOutput", "hookEventName", event->name,
                     "permissionDecision", "deny", "permissionDecisionReason", json_of_text(text));
}
