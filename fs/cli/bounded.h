/*
 * Work that may hang in a stopped mount. No signal handler or thread can get a process out of there, so a
 * child does the work. It is forked: call before any thread starts. The caller frees the text.
 */
#pragma once

#include "fs/util/base.h"

/* The text that `work` returns, or NULL if it crashed or had no answer in time. It runs in a silent child. */
char *run_bounded(char *(*work)(const void *data), const void *data);
