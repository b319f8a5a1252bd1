/* A server's part in `axisfs restart`, and its record of how it came to serve. */
#pragma once

/* Has the program of the process that asked take over, if that can. Call from the first thread. */
void restart_consider(void);
/* In a successor whose store is open: logs a crash or a restart. */
void restart_log(void);
/* Once it serves: tells the command how its restart went. */
void restart_conclude(void);

/* All that a program does that is asked whether it can take over. Its input is the memory to hand over. */
int restart_probe_main(void);
