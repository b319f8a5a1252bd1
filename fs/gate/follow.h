/* What a rename does to the locks: they follow their files, and a held name covers whatever file arrives. */
#pragma once

#include "fs/gate/gate.h"

/* Another agent's lock on a file that a directory's rename would bring under a name that the caller holds. */
struct lock *follow_conflict(const struct change *change);
/* Before the rename, once its ends are claimed. */
void follow_begin(const struct change *change);
/* After it has succeeded. */
void follow_finish(const struct change *change);
/* After the undo has put a file back, or taken it away. */
void follow_undo(const struct change *change);
