/* libpq, loaded when it is first needed: with the libraries behind it, it would slow every command's start.
 */
#pragma once

#include <glib.h>
#include <libpq-fe.h>
#include <stdbool.h>
#include <stdint.h>

/* clang-format off */
#define LIBPQ_FUNCTIONS(each)                                                                                \
    each(clear) each(cmdTuples) each(connectdbParams) each(conninfoFree) each(conninfoParse)                 \
    each(consumeInput) each(errorMessage) each(escapeLiteral) each(finish) each(flush) each(freemem)         \
    each(getResult) each(getvalue) each(isBusy) each(nfields) each(notifies) each(ntuples)                   \
    each(resultErrorField) each(resultStatus) each(sendQuery) each(setNoticeProcessor) each(setnonblocking)  \
    each(socket) each(status)
/* clang-format on */

/* pq.finish is PQfinish, and so on, once libpq_load has succeeded. */
extern struct libpq {
#define DECLARE(name) typeof(PQ##name) *(name);
    LIBPQ_FUNCTIONS(DECLARE)
#undef DECLARE
} pq;

bool libpq_load(void);
/* The connection, which may have failed; or NULL if lockdb_now() has passed `deadline`. */
PGconn *libpq_connect(const char *uri, int64_t deadline);
