/* The buffers that requests are read into. Each has room for the largest write, so the workers share them. */
#pragma once

#include "fs/mount/session/mount.h"

enum { LARGEST_REQUEST = LARGEST_WRITE + 4096 };

void *buffer_take(void);
void buffer_give_back(void *buffer);
