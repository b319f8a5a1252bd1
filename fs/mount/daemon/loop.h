/*
 * Serving requests until the end. Call loop_catch_signals before mounting and before any thread starts, and
 * loop_run once, from the same thread.
 */
#pragma once

#include <stdbool.h>

/* From here on, a signal that asks to stop is kept for loop_run. */
void loop_catch_signals(void);
/*
 * Serves until the mount ends (true) or a signal comes (false). SIGNAL_RESTART only calls `on_restart`.
 * Requests are still served in `before_stopping`. On return every worker has ended.
 */
bool loop_run(void (*on_restart)(void), void (*before_stopping)(void));
/* From another thread, before the process exits: tries for a moment at which no request is being handled. */
void loop_drain(void);
