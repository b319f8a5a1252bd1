/*
 * What each agent has read, to stop it from writing that back over a later change. The memory is fixed,
 * so the oldest reads are forgotten. Guests are not followed.
 */
#pragma once

#include "fs/gate/guard.h"

/* From here on, the memory is one that is handed over. Call before any thread starts. */
void stale_start(void);

void stale_note_read(const struct caller *caller, const char *path, const struct stat *file);
/* The file has been rewritten with the bytes that the agent read. */
void stale_note_same(const struct agent *agent, const char *path, const struct stat *file);

/* Whether the file differs from what the agent read there, other than by its own doing. Call before a change.
 */
bool stale_check(const struct agent *agent, const char *path, int fd);
/* The same, but it decides nothing: the stamp of what the agent read, if the file has just been found to have
 * another. Else 0. */
uint32_t stale_suspect(const struct agent *agent, const char *path, int fd);
uint32_t stale_stamp(const struct stat *file);
/* The name is made anew, so what was read there no longer matters. */
void stale_forget(const struct agent *agent, const char *path);
/* Call after each change to the file that `fd` names. Describes it in `file`, or returns false. */
bool stale_note_change(const struct caller *caller, int fd, const char *name, struct stat *file);
/* The agent has moved a directory to this path, so the names beneath it mean other files by its own doing. */
void stale_note_move(const struct agent *agent, const char *directory);

/* Around a write outside a critical section, during which the file is in a state that nobody has noted. */
void stale_write_begin(uint64_t inode_number);
void stale_write_end(uint64_t inode_number);
