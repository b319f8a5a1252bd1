/*
 * The process that a mount began as. It serves nothing: it starts a server, and another when that one dies.
 *
 * A server is a copy of it that shares its table of descriptors, so that /dev/fuse and every open file stay
 * open through a kill. A new program cannot share the table, so for a restart the supervisor itself becomes
 * the new program, between two servers. A server never outlives its supervisor.
 */
#pragma once

#include "fs/handover/memory.h"

#include <signal.h>

/* Tells a daemon that it was unmounted, though another mount namespace keeps a copy. */
#define SIGNAL_UNMOUNTED SIGUSR1
/* Tells it to look at `restart`. */
#define SIGNAL_RESTART SIGUSR2

enum phase { PHASE_MOUNTING, PHASE_TAKING_OVER, PHASE_SERVING, PHASE_HANDING_OVER, PHASE_ENDING };
enum restart { RESTART_NONE, RESTART_ASKED, RESTART_BEGUN, RESTART_REVERSED, RESTART_DONE, RESTART_FAILED };

/* In the head of the memory that is handed over. Programs of any format meet here, so fields are only added.
 */
struct supervision {
    _Atomic uint32_t phase, restart;
    int32_t requester;       /* the process whose program is to take over */
    int32_t program, former; /* descriptors of that program and of the one before it, or -1 */
    int32_t crashed, status; /* the last server that crashed, until that is logged; and how, as wait says */
    int32_t gives_up;        /* the next server is only to log that */
    uint64_t device;         /* of the mount */
    char why[1024];          /* a restart failed */
};

static inline struct supervision *supervision_in(struct handover_head *head)
{
    return (struct supervision *)head->supervision;
}

/* Set by supervisor_run. */
extern struct supervision *supervision;

/* Returns only in a server, once in each. Call with no other thread. */
void supervisor_run(struct handover_head *head, const char *mountpoint);
/* In a server's first thread, after each change of its user: a killed supervisor takes it along. */
void supervisor_follow(void);
pid_t supervisor_pid(void);
