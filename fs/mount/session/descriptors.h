/*
 * Each file that is open in the mount takes one of the daemon's descriptors. Some are kept back, because
 * without any a caller could not be named, nor an ignore file read, nor a command answered.
 *
 * Call descriptors_check before opening a backing file for a handle, and count the descriptor while the
 * handle has it. Opens that race may pass the budget by a few, which the reserve covers.
 */
#pragma once

#include "fs/mount/session/mount.h"

/* Raises the limit on descriptors, and shares it out. Call before any thread starts. */
void descriptors_start(void);
/* 0, or -EMFILE, which it has explained to the caller. */
int descriptors_check(fuse_req_t request);
/* `change` is 1 or -1. */
void descriptors_count(int change);
