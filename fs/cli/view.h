/* What `axisfs watch` shows, as lines of escaped text. Knows nothing of terminals. */
#pragma once

#include "fs/cli/link.h"

enum style { STYLE_PLAIN, STYLE_TITLE, STYLE_FAINT, STYLE_AGENT, STYLE_INTENT, STYLE_ALARM, STYLES };

struct span {
    enum style style;
    bool is_path; /* its end matters more than its start */
    char *text;
};

/* Each part is an array of lines, and a line is a GArray of struct span. */
struct view {
    GPtrArray *heading, *agents, *refusals; /* the newest refusal comes first, after a title */
    bool failed;
};

/* What one look keeps for the next. Starts zeroed, but for the link. */
struct viewer {
    struct link link;
    json_t *refusals;
    json_int_t last_event, others_event;
};

struct view *view_take(struct viewer *viewer);
void view_free(struct view *view);
void viewer_clear(struct viewer *viewer);

/* screen.c. Shows the views of `viewer` on the terminal, and ends the process. */
_Noreturn void screen_run(struct viewer *viewer);
