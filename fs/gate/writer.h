/* A handle that is open for writing. Its writes happen outside the critical section, behind a fence. */
#pragma once

#include "fs/gate/gate.h"

struct writer;

/* Between gate_finish and gate_leave of the open. `fd` must outlive the writer. */
int writer_new(const struct change *change, int fd, struct writer **made);
void writer_free(struct writer *writer);
int64_t writer_agent(const struct writer *writer);
/*
 * Runs `apply` while no other agent can hold the file, and returns its result. `thread` is told of a
 * refusal. `disowned` says that the writer's own agent removed the file's name. `from` is as in struct
 * change.
 */
ssize_t writer_write(struct writer *writer, pid_t thread, bool disowned, off_t from,
                     ssize_t (*apply)(int fd, void *data), void *data);
/* Whether writer_flush has anything to check. */
bool writer_stages(const struct writer *writer);
/* Refuses the close of a new index or branch that would take in another agent's file. Waits for git. */
int writer_flush(struct writer *writer, pid_t thread);

/* In a successor: notes the writes that were under way. Call once the undo's journals are loaded. */
void writers_load(void);
/* Announces a predecessor's writer, which is a PIECE_WRITER, before lockdb_let_go. */
void writer_resume(const struct writer *writer);
