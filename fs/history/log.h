/*
 * The history's log. A change costs one append here, with the old content if that is small, and history.db
 * follows later (see history.h). Appends come from inside the critical section, so they are in the tree's
 * order.
 */
#pragma once

#include "fs/tree/tree.h"

enum record_type {
    RECORD_CHANGE,    /* the file at `path` is about to change, or was made */
    RECORD_MOVE,      /* `path` was renamed to `other` */
    RECORD_MOVE_MANY, /* likewise a directory, whose files `file` lists */
    RECORD_TAKE,      /* the agent has taken the file's work over */
    RECORD_TOUCH,     /* only its times have changed */
    RECORD_INTENT,    /* `other` is what the agent is doing */
    RECORD_SAVED,     /* a version that is nobody's change: of an exempt name, or from the undo */
    RECORD_UNDONE,    /* the command was undone whole */
};

/* What was at a path. These are stored, so new ones go last. */
enum found {
    FOUND_UNKNOWN, /* not looked at: the agent's own recent save, as a rule */
    FOUND_NOTHING,
    FOUND_COMMITTED, /* as in HEAD, with the id in `blob` */
    FOUND_CONTENT,
    FOUND_NOT_KEPT, /* too large, or unreadable */
    FOUND_MOVED,    /* only in history.db: the content is still in the tree, perhaps under another name */
};

enum record_flag {
    PUTS_BACK = 1,   /* git, restore or discard, whose content may be somebody else's work */
    PUBLIC = 2,      /* every user could read the file */
    ANY_SIZE = 4,    /* the limit on one file does not apply */
    FROM_EXEMPT = 8, /* of a move: the old name is nobody's work */
    IN_HEAD = 16,    /* nothing was found, though HEAD has the file */
    OWNED = 32,      /* of a saved version: it is the work of the path's owner */
};

enum { BLOB_ID_SIZE = 20, RECORD_CONTENT_MAX = 64 << 10 };

/* As stored, in the machine's byte order. */
struct record_head {
    uint32_t magic, size;
    uint64_t checksum;
    int64_t time;    /* Unix time in ms, as is `changed` */
    int64_t command; /* the id that its versions share */
    int64_t agent_id;
    int64_t changed, length; /* of the file that was found */
    uint64_t file;           /* names the content in the incoming directory; 0 if that follows here */
    uint64_t
        file_stamp; /* of that, if it is a hard link, which may yet change; or a checksum of what follows */
    uint32_t mode, uid, reader, stamp;
    uint8_t type, found;
    uint16_t flags;
    uint8_t blob[BLOB_ID_SIZE];
};

struct record {
    struct record_head head;
    const char *path, *other, *agent, *program; /* NULL is written as "" */
    const char *content;
    bool damage; /* log_next has met some, here or on its way here; it never clears this */
};

/* Touches nothing until the first call below. */
void log_start(const struct tree *tree);
/* Opens the history's directory, or one in it, making it if need be. Returns the descriptor. */
int log_directory(const char *name);
/* Opens a file there for writing, as the state's owner would have made it. */
int log_make_file(int directory, const char *name, int flags);

/* Sets the time, unless it is set. Call inside the critical section. */
int log_append(struct record *record);
/* Bytes on the disk that were waiting at the last append. */
int64_t log_backlog(void);
/* Stays the same while one command alone appends, as far as the last append could see. */
uint64_t log_turn(void);

/* ---- Content that is too large for the log. Each returns 0 and sets `file`, or a negative errno. ---- */

int incoming_link(int fd, uint64_t *file);
/* Of a file or a symlink. Also sets `length`. */
int incoming_copy(int fd, uint64_t *file, int64_t *length);
int incoming_write(const GString *bytes, uint64_t *file);
void incoming_drop(uint64_t file);

struct file_name {
    char text[20];
};
struct file_name incoming_name(uint64_t file);

/* ---- Reading, under the history's lock ---- */

int log_open(void);
/* Inside the critical section, it moves only with log_append. */
int64_t log_size(void);
/* Reads the record at or after `*offset` into `buffer`, and moves past it. False if none ends by `end`. */
bool log_next(int log, int64_t *offset, int64_t end, GByteArray *buffer, struct record *record);
/* Erases the first `size` bytes, leaving zeros. */
int log_erase(int log, int64_t size);
