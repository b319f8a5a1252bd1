/* Finishing, in a successor, the change that its predecessor was making. */
#pragma once

/* Once nodes and handles are loaded, and before the leftovers are closed. */
void unfinished_load(void);
/* Once the store is open, and before lockdb_let_go. */
void unfinished_resume(void);
