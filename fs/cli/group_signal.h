/* Finding out whether a signal went to our whole process group. Keep every signal blocked throughout. */
#pragma once

void group_signal_start(void);
void group_signal_stop(void);
/* Ask once for each signal received: 1 if the group got it, 0 if not, -1 if that is unknown. */
int group_signal_seen(int number);
