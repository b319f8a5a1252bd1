/* What the files of the history share. Nothing outside includes this. All of it needs history_lock. */
#pragma once

#include "fs/history/history.h"

#include <sqlite3.h>

extern struct store {
    const struct tree *tree;
    int directory, log;
    sqlite3 *sql;
    int error;
    int64_t erased;   /* the size of the log when all of it was */
    GPtrArray *spent; /* paths in `directory` to remove after the commit */
} store;

/* ---- store.c ---- */

/* Both return the sticky error. */
int store_check(int result);
int store_fails(int error, const char *doing);
/* `types` has a letter a parameter: i int64_t, t text or NULL, p path or NULL, k path as a key, K the end of
 * the keys beneath that, h hash or NULL, b GBytes or NULL. Prefer the macros. */
sqlite3_stmt *statement(const char *text, const char *types, ...);
bool row_follows(sqlite3_stmt *query);
void statement_reset(sqlite3_stmt **query);
#define ROWS __attribute__((cleanup(statement_reset))) sqlite3_stmt
/* Runs a statement, and returns the number in its first row, or 0. */
#define SQL(...) first_number(statement(__VA_ARGS__))
int64_t first_number(sqlite3_stmt *query);
char *column_text(sqlite3_stmt *query, int column);
/* Commits and syncs, and goes on in a new transaction. False if a reader kept some of it in the -wal file. */
bool store_sync(void);
void store_commit(void);

int64_t meta_get(const char *key);
void meta_set(const char *key, int64_t value);

/* ---- contents.c ---- */

/* Stores a record's content, and sets `hash`. False if that is gone. */
bool content_add(const struct record *record, uint8_t *hash);
/* Removes it unless a version has it. */
void content_release(const uint8_t *hash);
/* Whether an open file, described by `file`, has the version's bytes. */
bool content_matches(const struct version *version, int fd, const struct stat *file);
/* Removes files that a crash has left unreferenced. */
void contents_sweep(void);

/* ---- versions.c ---- */

#define SELECT_VERSIONS                                                                                      \
    "SELECT id, command, time, size, base, path, owner, agent, program, at, found, repeats, public, mode, "  \
    "uid, reader, hash, lower(hex(iif(found = 2, substr(hash, 1, 20), hash))) FROM versions "
GPtrArray *versions_read(sqlite3_stmt *query);

/* ---- owners.c ---- */

/* A row of the table of owners. */
struct owner {
    char name[LOCKDB_NAME_MAX + 1]; /* empty if the work is nobody's */
    bool known;                     /* there is a row */
    int64_t base, first;
    int64_t same; /* the version whose bytes the file was found to have again, or BASE_UNKNOWN */
    int64_t time; /* of the last change through a mount */
    int64_t agent_id;
    unsigned review; /* enum review; 0 once it is done */
};

enum review {
    REVIEW_SAME = 1,
    REVIEW_PUT_BACK = 2,
    REVIEW_REMOVAL = 4,
    REVIEW_LOCKED = 8 /* gives nothing back */
};

/* `changed` is when the file last changed, if known. */
struct owner owner_get(const char *path, int64_t changed);
void owner_set(const char *path, const struct owner *owner);
/* The file's times are about to be set, which is not a change behind the mount. */
void owner_touch(const char *path, int64_t changed, int64_t time);
/* If the file is as in `version`, makes it the work of that version's owner again. */
void owner_from(struct owner *owner, const struct version *version);
