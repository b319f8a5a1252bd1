/* What a new process does about its parent. Both are safe after a fork. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Has this process killed when the thread that made it ends. False if the parent has ended already. */
bool child_follow(pid_t parent);
/* Gives every signal its default action. */
void child_reset_signals(void);
