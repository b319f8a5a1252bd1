/* Which agent a request comes from. Call outside a critical section, holding no lock (see process.h). */
#pragma once

#include "fs/agent/caller.h"

/* `fixed`, if not NULL, is the name of every caller. */
void naming_start(struct lockdb *db, const struct agent *fixed);
void caller_identify(pid_t thread, struct caller *caller);
/* For a read: waits only briefly, and may be some milliseconds behind. */
void caller_guess(pid_t thread, struct caller *caller);
