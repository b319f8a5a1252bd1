/*
 * The one gate that every change to the tree passes.
 *
 *     do {
 *         gate_enter     starts the critical section; then the caller resolves the ends
 *         gate_admit     refuses, or claims; then the caller changes the file
 *         gate_finish    brings the locks in line with the result; always follows gate_admit
 *     } while (gate_leave);  ends the section and explains a refusal; always follows gate_enter
 *
 * Whatever is slow is a detour: it is done once the section has ended, and then the change starts over.
 */
#pragma once

#include "fs/gate/refusal.h"
#include "fs/git/head.h"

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
    OP_PUT_BACK,  /* the undo brings back a file */
    OP_TAKE_BACK, /* it removes what a command made, or brings back a directory */
    OP_NONE,      /* turned out to change nothing that can be locked */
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
    bool writes; /* afterwards, the content is the caller's */
    enum journal_interest journal;
    enum claim_result claim;
};

#define NO_END ((struct end){.parent = -1, .fd = -1})

static inline bool is_directory(const struct end *end)
{
    return end->fd >= 0 && S_ISDIR(end->file.st_mode);
}

/* Values of `from`, for a change that overwrites no byte. */
#define NOT_WORK ((off_t)-1)   /* it changes only what git does not record, such as times */
#define PAST_THE_END INT64_MAX /* it appends, or changes the mode */

/* What a detour has found out about an end, for the history. */
struct studied {
    uint64_t stamp;        /* of the file then; 0 before the detour */
    bool wanted, compares; /* the detour is to look at this end, and compare it with `head` */
    struct head_entry head;
    bool committed;
    uint64_t copy; /* of the file, or the list of a directory, as in struct record_head */
    int64_t length;
    int error;
    unsigned tries;
};

struct change {
    enum operation operation;
    const struct caller *caller;
    mode_t empty_mode; /* set if the change only makes or opens a file: the mode that a new one gets */
    bool by_handle;    /* the write itself follows outside the section, and tells the journal */
    bool continues;    /* that handle's earlier writes are in the history */
    off_t from;        /* of a change in place: the first byte that it may overwrite or cut off */
    bool undoing;      /* the undo's: it takes no lock, and its refusal is nobody's news */
    bool unlocks;      /* and gives up the caller's lock, unless that was asked for */
    void *data;        /* for detours */

    struct end ends[2]; /* the source comes first; gate_enter clears them, and gate_leave releases them */

    /* The gate's own. */
    int64_t time; /* no later than the claim */
    bool entered, admitted, waited, compared, caught_up, read_settings, viewed;
    bool recorded; /* a killed process has told the history of its result */
    int behind;    /* why the history could not catch up */
    struct sharing_state *sharing;
    struct studied studied[2];
    const struct end *destroys; /* where uncommitted work goes that may be somebody else's */
    unsigned copies, index_reads;
    void (*detour)(struct change *change);
    struct refusal refusal;
};

int gate_enter(struct change *change);
/* Resolves an end by its path in the tree. `path` must outlive it. */
int gate_resolve(struct end *end, const char *path);
int gate_admit(struct change *change);
/* Takes the result of the change, and returns what to answer. */
int gate_finish(struct change *change, int result);
/* Has gate_leave call `detour`, with the ends still open, and start over. Returns -ERESTART. */
int gate_detour(struct change *change, void (*detour)(struct change *change));
/* True if the change has to start over. */
bool gate_leave(struct change *change);
