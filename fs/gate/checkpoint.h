/*
 * An admitted change, noted just before it is made, so that a successor can finish it if the process is
 * killed. The critical section passes to the successor unbroken. So the disk still shows whether the change
 * was made, and nobody has seen it half done.
 */
#pragma once

#include "fs/gate/gate.h"

struct checkpoint;

/* Between gate_admit and the change. Commit it as a PIECE_PART. */
struct checkpoint *checkpoint_new(const struct change *change);
/* In place of gate_finish. */
int checkpoint_finish(struct checkpoint *checkpoint, struct change *change, int result);

/* Whether it has been made, and making it again would fail or undo it. */
bool checkpoint_is_final(const struct checkpoint *checkpoint);

/* ---- In a successor ---- */

/* The change, with its ends as they were before it, but not open. `made` says whether it was. */
const struct change *checkpoint_load(struct checkpoint *checkpoint, bool *made);
/* Does what is left of checkpoint_finish, before lockdb_let_go. True if the change must not be made again. */
bool checkpoint_resume(struct checkpoint *checkpoint);
