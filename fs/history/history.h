/*
 * Owners and kept versions: history.db, made from the log (see log.h) by whoever needs it to be up to date.
 *
 *     history_lock(patience);  history_take_in(end, ...);  ask...;  error = history_unlock();
 *
 * All in between is one transaction. Errors stick as they do in lockdb, and history_why explains them. The
 * lock is the tree's, and ranks above the critical section, which never waits for it.
 */
#pragma once

#include "fs/history/log.h"

#define HISTORY_HASH G_CHECKSUM_SHA256
enum { HASH_SIZE = 32 };

struct history_limits {
    int64_t age; /* ms */
    int64_t size, file_size;
};

void history_start(const struct tree *tree);
/* Only a lock that was taken is unlocked. */
int history_lock(int64_t patience);
int history_unlock(void);
const char *history_why(void);

/* Whether anything was ever kept in this tree. Needs no lock. */
bool history_exists(void);

/* ---- settings.c. Needs no lock. ---- */

/* Asks git, unless nothing can have changed. Only then may it wait. */
void settings_refresh(void);
/* Nothing expires while the settings are unknown or faulty. */
struct history_limits settings_limits(void);
/* Whether a file of this size is kept. Refreshes before it says no, since the limit may have been raised. */
bool settings_admit(int64_t size);
/* What is wrong with them, or NULL. */
char *settings_problem(void);

/* ---- ingest.c and owners.c ---- */

/* The size of the log. Call inside the critical section too, so that no change is half done. */
int64_t history_log_end(void);
void history_take_in(int64_t end, const struct history_limits *limits);

struct given_back {
    char *path;
    int64_t from;   /* the agent whose git or restore has put somebody else's work back there */
    uint64_t stamp; /* of that content; 0 if the work is a removal */
};

/* Looks at the files that have changed and are not open for writing. Returns struct given_back. */
GArray *history_review(bool (*is_open)(int fd));

/* ---- limits.c ---- */

void history_enforce(const struct history_limits *limits);
/* Syncs the database and erases what it has taken from the log. False if it could not. */
bool history_compact(void);
/* Inside the critical section too. */
void history_cut_log(void);
/* Erases the versions at and beneath a path that `user` owns. Returns how many. */
unsigned history_forget(const char *path, uid_t user);

/* ---- owners.c ---- */

struct work {
    char *path, *owner, *intent;
    int64_t base;     /* the version that the owner found; or one of these two */
    int64_t first;    /* likewise, the one that the first owner did */
    int64_t serial;   /* of its last change */
    bool unreviewed;  /* the file is open for writing, or has only just changed */
    struct stat file; /* its mode is 0 if there is none */
};

enum { BASE_NOTHING = 0, BASE_UNKNOWN = -1 };

/* Up to `limit` files that have an owner, as struct work, from after the path `after` on. Some may be as in
 * HEAD. One that was last changed behind the mount has a NULL owner. */
GPtrArray *history_work(const char *after, unsigned limit);
/* The same of one path: a list of one, or none. */
GPtrArray *history_work_at(const char *path);
GPtrArray *history_work_of(const char *owner);
bool history_has_work(const char *owner);
/* Moves whenever the owner's work does. 0 while some of it is unreviewed. */
uint64_t history_state_of(const char *owner);
/* Ends an ownership, unless the file has changed again. */
void history_disown(const struct work *work);
/* Whose work the command has replaced at this path, or is replacing. May be NULL. */
char *history_victim(int64_t command, const char *path);

bool history_others_have_work(const char *agent);
/* Visits each owner, with the first of its paths. */
void history_count_work(void (*visit)(const char *owner, unsigned files, const char *first, void *data),
                        void *data);

/* ---- versions.c ---- */

struct version {
    int64_t id, command, time, size, base;
    char *path, *owner, *agent, *program;
    char *at; /* where renames have taken the file; of FOUND_MOVED, the content is there */
    enum found found;
    bool repeats; /* its command had replaced an earlier version of the path */
    bool public;
    mode_t mode;
    uid_t uid, reader;
    uint8_t hash[HASH_SIZE]; /* of FOUND_COMMITTED: git's id */
    char *hash_text;
};

void version_free(struct version *version);
typedef struct version Version;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Version, version_free)

/* NULL if it has expired. */
struct version *history_version(int64_t id);
/* What the agent found under another name, and renamed to this path. May be NULL. */
struct version *history_origin(const char *path, const char *agent);
/* Listed versions, oldest first: up to `limit` that follow version `after`, at and beneath `path`. */
GPtrArray *history_versions(const char *path, int64_t after, unsigned limit);
GPtrArray *history_versions_of(int64_t command, const char *path);
/* Whether the file has the bytes that it had when its stale-read stamp was `stamp`. */
bool history_same_bytes(const char *path, uint32_t stamp);
/* Whether a user could have read it. */
bool version_is_for(const struct version *version, uid_t user);

/* ---- contents.c ---- */

/* Up to `size` bytes from `offset` on, or NULL. */
GBytes *history_read(const struct version *version, int64_t offset, size_t size);

struct history_health {
    int64_t versions, bytes;
    int64_t next;  /* where the check goes on; starts at 0, and is 0 again at its end */
    int64_t lost;  /* when damage to the log was found, if no check has said so yet */
    char *damaged; /* the path of a version whose content is not what it was */
};

/* Checks some more of the history. */
void history_check(struct history_health *health);
/* Whether the directory of this name in .git/axis-saved is in the history, or has been. */
bool history_has_imported(const char *name);
void history_note_import(const char *name);
