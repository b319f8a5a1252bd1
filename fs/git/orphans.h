/*
 * The gits that a killed server has left running. One may be about to change the stash, so a successor asks
 * git nothing until they have ended.
 */
#pragma once

void orphans_start(void);
/* Waits for them, for some seconds at most. Returns what a new git has to get as its standard input. */
int orphans_await(void);
