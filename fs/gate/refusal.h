/* Why a change was refused. The refuse_ functions fill in the first refusal of a change, and return its
 * errno. */
#pragma once

#include "fs/gate/guard.h"

enum refusal_kind { REFUSAL_NONE, REFUSAL_HELD, REFUSAL_STALE, REFUSAL_SHARED, REFUSAL_OTHER };

/* Starts zeroed. */
struct refusal {
    enum refusal_kind kind;
    int error;
    char *path;        /* that was asked for */
    struct lock *lock; /* that is in the way */
    char *changer;     /* of a stale file, if known */
    char *why;         /* of any other kind */
    bool to_guest;
    bool to_started; /* the reader is a model, whose shell tool has a time limit */
    bool undoes;     /* the caller's git command */
    char *undone;    /* how that went */
};

/* These three log an event, and so need a critical section. */
/* For another tree's lock; or without a `holder`, for a shared store that is out of reach. */
int refuse_shared(struct refusal *refusal, const struct caller *caller, int error, const char *path,
                  const char *holder, const char *why);
int refuse_held(struct refusal *refusal, const struct caller *caller, const char *path,
                const struct lock *lock);
int refuse_stale(struct refusal *refusal, const struct caller *caller, const char *path);
int refuse_because(struct refusal *refusal, int error, const char *path, const char *why);
/* Has the caller's git command undone, if it is one. refuse_held does this by itself. */
void refusal_undoes(struct refusal *refusal, const struct caller *caller, const char *path);

/* Without logging it: what refuse_held would say. */
struct refusal refusal_held(const struct caller *refused, const char *path, const struct lock *lock);
void refusal_clear(struct refusal *refusal);
#define AUTO_REFUSAL __attribute__((cleanup(refusal_clear))) struct refusal

/* Outside the critical section: undoes what is to be undone, records the refusal if there is one, tells the
 * caller, and clears it. */
void refusal_deliver(struct refusal *refusal, const struct caller *caller);

/* ---- sentence.c ---- */

/* The path that the refusal is about, which may be a hard link of the one that was asked for. */
const char *refusal_subject(const struct refusal *refusal);
/* A path of the tree as a word for the shell, which means that file from any directory. */
char *quoted_path(const char *path);
char *refusal_sentence(const struct refusal *refusal);
/* "axisfs: SENTENCE\n", escaped. */
char *refusal_line(const char *sentence);
