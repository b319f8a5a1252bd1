/*
 * Memory that outlives the serving process, for its successor to go on from.
 *
 * It is cut into pieces. Fill one in and then commit it: a successor finds the committed pieces as they were
 * at the instant of the kill, and no others. It has them at other addresses, so one piece names another by a
 * handover_ref, and whoever loads a piece sets its pointers anew.
 *
 * In a process that serves no mount, and when the memory cannot grow, pieces come from the heap.
 */
#pragma once

#include "fs/util/base.h"

/* Raise it with any change to what a piece holds. HANDED_OVER is there to remind of that. */
enum { HANDOVER_FORMAT = 4 };
#ifdef __x86_64__
#define HANDED_OVER(type, size)                                                                              \
    _Static_assert(sizeof(type) == (size), #type " changed: raise HANDOVER_FORMAT")
#else
#define HANDED_OVER(type, size) _Static_assert(sizeof(type) > 0, "sizes are written down for one machine")
#endif

enum piece {
    PIECE_FREE,
    PIECE_FACT,
    PIECE_SESSION,
    PIECE_NOTIFIER,
    PIECE_PROGRESS,
    PIECE_NODE,
    PIECE_EVENTS,
    PIECE_NOTICE,
    PIECE_WALKS,
    PIECE_HANDLE,
    PIECE_LOCK_OWNER,
    PIECE_READS,
    PIECE_REFUSAL,
    PIECE_JOURNAL,
    PIECE_JOURNAL_ENTRY,
    PIECE_JOURNAL_NOTE,
    PIECE_GIT_PROCESS,
    /* These belong to another piece. handover_sweep frees those that nobody has claimed. */
    PIECE_PART,
    PIECE_WRITER,
    PIECES,
};

/* The start of the memory. Every format has these fields, and `supervision` in this place. */
struct handover_head {
    uint32_t format;
    _Atomic uint32_t incomplete; /* some piece is on the heap, so nobody can take over */
    uint64_t used, generation;
    char supervision[4096 - 24];
};

/* ---- In the supervisor. These return the head, or NULL with errno set. ---- */

struct handover_head *handover_create(void);
/* Whatever its format. */
struct handover_head *handover_attach(int fd);
/* -1 in a process that serves no mount. */
int handover_fd(void);

/* ---- As a serving process begins, before any thread ---- */

/* Finds what the predecessor has left. Returns the number of predecessors. */
uint64_t handover_load(void);
/* One of the pieces of a kind that handover_load found, in no order; NULL past the last, and after
 * handover_sweep. */
void *handover_found(enum piece kind, size_t place);
#define FOR_EACH_FOUND(type, name, kind)                                                                     \
    for (size_t name##_place = 0; handover_found(kind, name##_place); name##_place++)                        \
        for (__typeof__(type) *(name) = handover_found(kind, name##_place); (name); (name) = NULL)
/* The one piece of a kind: the predecessor's, or a new and committed one. */
void *handover_single(enum piece kind, size_t size);
/* Like handover_at, and keeps the piece from handover_sweep. */
void *handover_claim(uint64_t ref);
void handover_sweep(void);

/* ---- From any thread, whatever it holds ---- */

/* Zeroed. */
void *handover_new(size_t size);
/* Returns the piece. */
void *handover_commit(void *piece, enum piece kind);
void handover_free(void *piece);
/* 0 stands for NULL. */
uint64_t handover_ref(const void *piece);
void *handover_at(uint64_t ref);

/* A kill falls between two instructions. This keeps the compiler from moving a store across. */
static inline void handover_fence(void)
{
    __asm__ volatile("" ::: "memory");
}

/* Makes `*ref` name a new PIECE_PART, or none, and frees the one that it named. */
void handover_replace(uint64_t *ref, void *part);

/* A string of bytes, which is a PIECE_PART. */
struct handover_bytes {
    size_t size, room;
    char at[];
};

/* `*ref` may be 0. */
void handover_append(uint64_t *ref, const void *bytes, size_t size);
/* Empty for 0. */
const struct handover_bytes *handover_bytes_at(uint64_t ref);
