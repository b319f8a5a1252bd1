/* Printing the result of a command that only asks. */
#pragma once

#include "fs/control/service.h"

/* Prints a reply's result, as JSON or by `render`. Takes over `reply`, and returns its exit status. */
int show_result(json_t *reply, bool as_json, char *(*render)(const json_t *result));
