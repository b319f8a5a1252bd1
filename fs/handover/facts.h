/*
 * What the first server found out or opened before it mounted. A successor cannot do that again: the way may
 * lead through the mount, which nobody serves yet. For the first thread alone.
 */
#pragma once

#include "fs/util/base.h"

/* Notes a text, which may be NULL, and a copy of a descriptor, which may be negative. Only a server does. */
void fact_note(const char *name, const char *text, int fd);
/* In a successor: claims the descriptors of all facts. */
void facts_load(void);
/* Whether this process has a predecessor's facts. */
bool facts_are_known(void);
/* A copy of a predecessor's text, or NULL. */
char *fact_text(const char *name);
/* A copy of its descriptor, or -1. */
int fact_fd(const char *name);
