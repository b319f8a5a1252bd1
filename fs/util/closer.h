/*
 * The last close of a removed file frees its blocks, which would hold up the next request. A thread does it.
 * That thread touches nothing but the descriptors it is given, so it is never stopped.
 */
#pragma once

#include "fs/util/base.h"

/* Call once, before close_soon. */
void closer_start(void);
/* Takes over `fd`, which may be negative. If the thread is far behind, closes it here: call without locks. */
void close_soon(int fd);
