/* The gate's part of the history: what a change is about to destroy, and whose work it makes. */
#pragma once

#include "fs/gate/gate.h"
#include "fs/history/history.h"

/* ---- keep.c: for the gate ---- */

/* Once the ends are claimed. Keeps what the change destroys, or refuses it, or asks for a detour. */
int keep_before(struct change *change);
/* After the change has succeeded. */
void keep_after(struct change *change);
/* After the last pass through the gate, outside the section. */
void keep_leave(struct change *change);

/* ---- record.c ---- */

/* What the versions of one command share. */
int64_t command_id(const struct caller *caller);
/* As people type it. */
struct id_text {
    char text[16];
};
struct id_text id_text(int64_t command);

struct record record_by(const struct caller *caller, enum record_type type, const char *path);
/* Describes the file that was found, which `fd` names. */
void record_describe(struct record *record, int fd, const struct stat *file);
/* Inside the critical section. */
int record_append(struct record *record);
/* Outside it. The second adds a copy of the file. */
int record_in_section(struct record *record);
int record_with_copy(struct record *record, int fd);
/* Inside it: the caller has locked a free file by name, or has said what an agent is doing. */
void keep_take_over(const struct caller *caller, const char *path);
void keep_intent(const char *agent, const char *intent);

/* ---- saves.c: a small memory, whose loss only makes more be kept ---- */

/* Says that `file` describes what the caller has written. No section needed. */
void keep_note_write(const struct caller *caller, const struct stat *file);
bool is_by_agent(const struct caller *caller, const struct stat *file);
bool is_by_process(const struct caller *caller, const struct stat *file);
void forget_write(const struct stat *file);

/* The agent's saves of one path. Guarded by the critical section. */
struct saves {
    uint64_t key;
    int64_t kept;  /* when one of its own was last kept */
    uint64_t head; /* head_stamp when the file was last compared with HEAD */
};
struct saves *saves_of(const struct agent *agent, const char *path);

/* ---- directory.c. Outside the critical section. ---- */

/* Lists the files of a directory that is about to move, in `studied`. */
void list_moving(const struct change *change, const struct end *end, struct studied *studied);
/* Keeps the work in a linked worktree or a submodule. */
int keep_work_tree(const struct caller *caller, const char *root);

/* ---- loss.c. Outside the critical section. ---- */

/* Tells the caller if it has destroyed another owner's work at this path. */
void tell_of_loss(const struct caller *caller, const char *path, int64_t size);
