/*
 * The last close of a removed file frees its blocks, which would hold up the next request. Threads do it.
 * They touch nothing but the descriptors they are given, so they are never stopped.
 */
#pragma once

#include "fs/util/base.h"

/* Call once, before close_soon. */
void closer_start(void);
/* Takes over `fd`, which may be negative. If the threads are far behind, closes it here. */
void close_soon(int fd);
