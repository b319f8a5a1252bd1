/* Waiting for other agents' locks. On a terminal, it says who is in the way. */
#pragma once

#include "fs/cli/link.h"

/* Repeats `request` until it is no longer refused or the time is up. Takes it over, and returns the exit
 * status. */
int ask_until_free(struct link *link, json_t *request, int64_t milliseconds);
