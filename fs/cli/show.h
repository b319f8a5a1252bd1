/* Printing the result of a command that only asks. */
#pragma once

#include "fs/control/service.h"

/* ASCII, so that JSON shown in a terminal is as harmless as a table. */
#define SHOWN_JSON (JSON_INDENT(2) | JSON_ENSURE_ASCII)

/* Prints a reply's result, as JSON or by `render`. Takes over `reply`, and returns its exit status. */
int show_result(json_t *reply, bool as_json, char *(*render)(const json_t *result));
