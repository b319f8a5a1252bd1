/* Each agent's recent refusals. They are kept here, since a broken database has to be explained too. */
#pragma once

#include "fs/gate/refusal.h"

/* Counted, and constant but for `reported`. */
struct recent {
    struct refusal refusal;
    int64_t time;
    struct words *words;
    _Atomic bool reported; /* to the model, by a hook */
};

/* Takes over what `refusal` has. */
void recent_add(const char *agent, struct refusal *refusal);
/* As struct recent, newest last. */
GPtrArray *recent_of(const char *agent);
/* The same, a line each. */
char *recent_text(const char *agent);
/* In a successor. It gets a predecessor's refusals as words only, which no hook reports. */
void recent_load(void);
