/* Finding out whether a signal went to our whole process group. Keep every signal blocked throughout. */
#pragma once

void witness_start(void);
void witness_stop(void);
/* Ask once for each signal received: 1 if the group got it, 0 if not, -1 if that is unknown. */
int witness_saw(int number);
