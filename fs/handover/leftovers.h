/*
 * The descriptors that a predecessor has left. Servers share one table with their supervisor, so none is
 * closed by a kill, and each keeps its number. Whoever loads a piece claims the descriptors that it names,
 * and the rest are closed. For the successor's first thread alone.
 */
#pragma once

#include "fs/util/base.h"

/* Call before opening anything. */
void leftovers_list(void);
/* Returns `fd`, which may be negative. */
int leftover_claim(int fd);
/* Claims one that is open on this file, for writing if any is. -1 if there is none. */
int leftover_claim_open(dev_t device, ino_t number);
/* Call before opening a database: closing any descriptor of a file ends the table's POSIX locks on it. */
void leftovers_close(void);
