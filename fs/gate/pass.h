/* A change that axisfs makes of its own accord, and so names by paths in the tree. */
#pragma once

#include "fs/gate/gate.h"

/* Takes it through the gate, and calls `apply` once it is admitted. `second` is NULL if it has one end. */
int gate_pass(struct change *change, const char *first, const char *second,
              int (*apply)(const struct change *change));
