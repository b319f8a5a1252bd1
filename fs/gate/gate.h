/*
 * The one gate that every change passes.
 *
 *     gate_enter    starts the section; then the caller resolves the ends
 *     gate_admit    refuses, or claims; then the caller changes the file
 *     gate_finish   brings the locks in line with the result
 *     gate_leave    ends the section and explains a refusal; always follows gate_enter
 */
#pragma once

#include "fs/gate/guard.h"
#include "fs/undo/undo.h"

enum operation {
    OP_WRITE,     /* open for writing, or write through a handle */
    OP_OVERWRITE, /* O_TRUNC, or truncate by name */
    OP_ATTRIBUTES,
    OP_CREATE,
    OP_UNLINK,
    OP_MKDIR,
    OP_RMDIR,
    OP_RENAME,
    OP_EXCHANGE,
    OP_LINK,
    OP_NONE, /* turned out to change nothing that can be locked */
};

struct end {
    char *path; /* NULL for a file that has no name */
    bool lost;  /* `path` is the name that the file had */
    int parent; /* with `name`, where the operation names an entry; else -1 */
    const char *name;
    int fd; /* O_PATH; negative if nothing is there */
    struct stat file;

    /* The gate's own. */
    uint64_t inode;
    bool lockable, claims, placeholder;
    enum undo_interest undo;
    enum claim_result claim;
};

#define NO_END ((struct end){.parent = -1, .fd = -1})

static inline bool is_directory(const struct end *end)
{
    return end->fd >= 0 && S_ISDIR(end->file.st_mode);
}

struct refusal {
    int error;
    int64_t holder;
    char *path;
    char *line, *second_line;
};

struct change {
    enum operation operation;
    const struct caller *caller;
    struct end ends[2]; /* the source comes first; gate_leave releases them */
    mode_t empty_mode;  /* set if the change only makes or opens a file: the mode that a new one gets */

    /* The gate's own. */
    int64_t time; /* no later than the claim */
    bool entered, admitted;
    struct refusal refusal;
};

int gate_enter(struct change *change);
int gate_admit(struct change *change);
/* Takes the result of the change, and returns what to answer. */
int gate_finish(struct change *change, int result);
void gate_leave(struct change *change);

/* ---- writer.c: a handle that is open for writing ---- */

struct writer;

/* Between gate_finish and gate_leave of the open. `fd` must outlive the writer. */
int writer_new(const struct change *change, int fd, struct writer **made);
void writer_free(struct writer *writer);
int64_t writer_agent(const struct writer *writer);
/*
 * Runs `apply` while no other agent can hold the file, and returns its result. `thread` is told of a
 * refusal. `disowned` says that the writer's own agent removed the file's name.
 */
ssize_t writer_write(struct writer *writer, pid_t thread, bool disowned, ssize_t (*apply)(int fd, void *data),
                     void *data);
/* Whether writer_flush has anything to check. */
bool writer_stages(const struct writer *writer);
/* Refuses the close of a new index or branch that would take in another agent's file. Waits for git. */
int writer_flush(struct writer *writer, pid_t thread);
