/* Locks, agents and events as JSON, and that JSON as tables. */
#pragma once

#include "fs/util/text.h"
#include "lockdb/lockdb.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Sets "path", and "path_base64" as well if the bytes are not UTF-8. Returns `object`. */
json_t *json_set_path(json_t *object, const char *path);
/* The bytes again, or NULL. */
char *json_get_path(const json_t *object);
/* A string member, or "". */
const char *json_text(const json_t *object, const char *key);
/* Invalid UTF-8 is replaced; NULL gives null. */
json_t *json_of_text(const char *text);

json_t *lock_json(const struct lock *lock);
json_t *locks_json(const GPtrArray *locks);
json_t *event_json(const struct event *event);
json_t *agent_json(const struct agent_record *record, unsigned locks);

/* One part of the table. The first has the heading. */
char *locks_table(const json_t *locks, struct table_layout *layout);
char *agents_table(const json_t *agents);
/* One line each, aligned alike whatever the events. */
char *events_text(const json_t *events);
/* The content of a lock's virtual file. */
char *lock_text(const json_t *lock);
