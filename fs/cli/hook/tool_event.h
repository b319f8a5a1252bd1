/* What an agent program tells its hook about a tool call. */
#pragma once

#include "fs/control/report.h"

enum tool_moment {
    TOOL_UNRELATED,
    TOOL_BEFORE_EDIT,
    TOOL_EDIT_FAILED,
    TOOL_AFTER_SHELL, /* failed or not: some programs do not say */
    /* Only under `axisfs start`: */
    TOOL_BEFORE_SHELL,
    TOOL_AFTER_OTHER,
    TOOL_SESSION_START, /* of a subagent too */
    TOOL_SUBAGENT_STOP,
};

struct tool_event {
    enum tool_moment moment;
    bool started;                        /* the program runs under `axisfs start` */
    const char *subagent;                /* its id, under `axisfs start`; else NULL */
    const char *name, *tool, *directory; /* these point into the JSON */
    GPtrArray *files;                    /* of an edit; as the model wrote them */
    const char *command;                 /* of a shell */
    bool in_background;                  /* the shell may not even have started when its tool returns */
    char *outcome;                       /* all the text that the tool gave back */
    const char *error;                   /* the message of a failed edit, or "" */
    int64_t duration;                    /* in ms; -1 if not given */
};

/* Parses what a program sends, which strict JSON does not always allow. */
json_t *tool_event_parse(const GString *text, json_error_t *error);
/* Any JSON will do: what is not understood is TOOL_UNRELATED. */
void tool_event_read(const json_t *json, struct tool_event *event);
void tool_event_clear(struct tool_event *event);

/* tool_path.c. The absolute path that the tool means by one of `files`. May hang, as hook_advice may. */
char *tool_path(const struct tool_event *event, const char *written);

/* advice.c. The lines that the model should see, or "". May hang, so is for run_bounded. */
char *hook_advice(const void *tool_event);
