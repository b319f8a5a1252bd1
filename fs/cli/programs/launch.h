/*
 * Making an agent program ready for one launch of `axisfs start`: its arguments, our own environment, which
 * it inherits, and files in a private directory. Nothing here stops a launch. What cannot be arranged is
 * said.
 *
 * To add a program, give it a file here with a struct adapter, and a row in adapters.c.
 */
#pragma once

#include "fs/cli/hook/tool_event.h"

struct launch {
    const struct adapter *adapter;
    GPtrArray *command; /* ends with NULL */
    unsigned first;     /* the place of the program's first argument, after any interpreter and script */
    char *directory;    /* private, and removed with the launch; NULL until a file is needed */
};

/* The tools are a regular expression; NULL is all. A list of these ends with a NULL event. */
struct hook {
    const char *event, *tools;
};

struct adapter {
    const char *name;    /* for `axisfs hook` */
    const char *program; /* in fs/agent/programs.c */
    void (*prepare)(struct launch *launch);
    json_t *(*reply)(const struct tool_event *event, const char *text);
    /* Hears each event of a program under `start`. May be NULL. */
    void (*observe)(const struct tool_event *event);
    /* For --print-config: the hooks, and the files that take them. NULL if only `start` installs them. */
    const struct hook *permanent;
    const char *settings;
};

extern const struct adapter claude_adapter, codex_adapter, copilot_adapter, cursor_adapter, gemini_adapter,
    opencode_adapter;

/* adapters.c. Each gives NULL for a name that it does not know. */
const struct adapter *adapter_named(const char *name);
const struct adapter *adapter_of_program(const char *program);
/* Claude Code's forms of settings and replies, which most programs have adopted. */
json_t *hook_settings(const struct hook *hooks, const char *command);
json_t *context_reply(const struct tool_event *event, const char *text);
json_t *permission_reply(const struct tool_event *event, const char *text);

/* launch.c. Call launch_prepare before any thread starts, and launch_clear when the program has ended. */
void launch_prepare(struct launch *launch, char **command);
void launch_clear(struct launch *launch);

/* The rest is for adapters. The name under which the program can run this axisfs. */
char *launch_axisfs(void);
/* The shell command that calls the hook. */
char *launch_hook_command(const struct launch *launch);
/* Puts an option of ours at `place` in the command. */
void launch_insert(struct launch *launch, unsigned place, const char *option, const char *value);
/* The value if the argument at `place` is this option, in any spelling; else NULL. */
const char *launch_option_at(const struct launch *launch, unsigned place, const char *option);
/* The place at which the program's options end. */
unsigned launch_options_end(const struct launch *launch);
/* Writes a file in the private directory and returns its path, or says why not and returns NULL. */
char *launch_write(struct launch *launch, const char *name, const char *text);

/* plugin.c. Gives the program `hooks` by --plugin-dir. `manifest` is where it looks for a plugin's name. */
void launch_add_plugin(struct launch *launch, const char *manifest, const json_t *hooks);
