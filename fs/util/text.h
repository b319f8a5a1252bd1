/* Text for people. Whatever bytes a name has, it stays on one line and sends nothing to the terminal. */
#pragma once

#include "fs/util/base.h"

/* Prints "axisfs: MESSAGE" and a newline to stderr, escaped. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Stores a message for the caller to show, and returns `error`. */
int explain(char **why, int error, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Control characters and bytes that are not UTF-8 become \n, \t or \xHH. */
char *text_escape(const char *bytes);
/* One word for a shell, which text_escape leaves as it is. */
char *text_quote(const char *bytes);
unsigned text_width(const char *escaped);
/* `prefix`, and two digits for each byte. */
char *text_hex(const char *prefix, const uint8_t *bytes, size_t size);
/* The one copy of `text`, which lasts as long as the process. NULL stays NULL. */
const char *text_intern(const char *text);

bool is_agent_name(const char *name);
#define AGENT_NAME_RULE "an agent's name is 1 to 64 bytes of UTF-8 without control characters"

/* Milliseconds of "500ms", "30s", "10m" or "2h", or -1. */
int64_t parse_duration(const char *text);
/* "45s", "2m", "3h" or "2d". */
char *text_duration(int64_t milliseconds);
/* RFC 3339, in UTC. */
char *text_time(int64_t unix_milliseconds);

/* A table is an array of rows. Cells are escaped as they are added; a row ends with NULL. */
GPtrArray *table_new(void);
void table_add(GPtrArray *table, ...) G_GNUC_NULL_TERMINATED;
char *table_text(const GPtrArray *table);

/* For a table that is printed in parts: its columns only ever widen. Starts zeroed. */
enum { TABLE_COLUMNS = 8 };
struct table_layout {
    unsigned widths[TABLE_COLUMNS];
    bool begun;
};
char *table_part(const GPtrArray *table, struct table_layout *layout);
