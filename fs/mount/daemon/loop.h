/*
 * Serving requests until the end. Call loop_catch_signals before mounting and before any thread starts, and
 * loop_run once, from the same thread.
 */
#pragma once

#include <stdbool.h>

/* From here on, a signal that asks to stop is kept for loop_run. */
void loop_catch_signals(void);
/*
 * Serves until the mount ends (true) or a signal comes (false). Requests are still served in
 * `before_stopping`. On return every worker has ended.
 */
bool loop_run(void (*before_stopping)(void));
