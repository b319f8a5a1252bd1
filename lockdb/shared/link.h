/* What the files of the shared store have in common. Nothing outside includes this. */
#pragma once

#include "lockdb/shared/shared.h"

/*
 * A statement is SQL that both stores take, with values as ?1, ?2 and so on, and @now for the store's clock
 * in ms. Text is stored percent-encoded, so that any bytes fit a database of any encoding.
 */
struct statement {
    char *text;
    GString *types;    /* a letter a value: i for a number, t for text */
    GPtrArray *values; /* numbers as text too */
    /* Its result is not needed if that one has changed a row. */
    const struct statement *unless;

    GPtrArray *rows; /* of GStrv, still encoded */
    bool changed;
};

/*
 * The first statement reads the format, and no other runs unless that is this one. Those before batch_commit
 * are one transaction, beside which no other of the project runs. What may give many rows comes after it, so
 * that a client that stops reading holds up nobody.
 */
struct batch {
    const char *project;
    GPtrArray *statements;
    unsigned committed; /* how many come before batch_commit; 0 if it only reads */
    bool rings;         /* others hear NEWS_RELEASE if it commits */
};

struct link_operations {
    int (*run)(struct shared_link *link, const struct batch *batch);
    /* Adds to the transaction that the trees which a query selects have NEWS_MAIL. */
    void (*ring_trees)(struct batch *batch, const char *query, const char *key);
    bool (*is_open)(struct shared_link *link);
    int (*listen)(struct shared_link *link, const char *project);
    int (*hear)(struct shared_link *link, const GPtrArray *trees);
    void (*close)(struct shared_link *link);
};

struct shared_link {
    const struct link_operations *operations;
    char *shown;
    int64_t deadline;
};

/* ---- batch.c ---- */

int shared_fail(int error, const char *format, ...) G_GNUC_PRINTF(2, 3);
int64_t link_deadline(const struct shared_link *link);

struct batch batch_new(const char *project);
void batch_clear(struct batch *batch);
#define AUTO_BATCH __attribute__((cleanup(batch_clear))) struct batch
/* `types` has a letter a value: i int64_t, t text or NULL, k a key, K the end of the keys beneath one. */
struct statement *batch_add(struct batch *batch, const char *text, const char *types, ...);
void batch_commit(struct batch *batch);
/* Adds a value that is encoded already. */
void statement_add(struct statement *statement, const char *value, size_t size);
int batch_run(struct shared_link *link, const struct batch *batch);
/* The first cell as a number, or 0. */
int64_t statement_number(const struct statement *statement);
/* Takes the rows, decoded. */
GPtrArray *statement_rows(struct statement *statement);

/* ---- schema.c ---- */

enum dialect { DIALECT_SQLITE, DIALECT_POSTGRES };
enum { SHARED_FORMAT = 1 };

/* The statements that bring a store from `format`, which is 0 without tables, to the next. */
char *schema_step(enum dialect dialect, int format);
/* Fails for any format but this one. */
int schema_check_format(const struct shared_link *link, int64_t format);

/* ---- reading.c ---- */

/* The values of enum shared_kind and enum shared_state that the statements name. */
#define COMMITTED "3"
#define HELD "0"
#define RECALLED "1"
#define FORCED "2"

#define ENDS "CASE c.kind WHEN " COMMITTED " THEN c.ends ELSE t.expires END"
#define SELECT_CLAIMS                                                                                        \
    "SELECT c.key, c.path, c.token, c.holder, c.intent,"                                                     \
    " CASE c.kind WHEN " COMMITTED " THEN c.branch ELSE t.branch END, c.asker, c.tree, t.machine, t.place,"  \
    " c.base, c.parent, c.commit_id, c.blob_id, c.kind, c.state, @now - c.since, " ENDS " - @now"            \
    " FROM axisfs.claims c JOIN axisfs.trees t ON t.id = c.tree WHERE "
#define INSERT_EVENTS "INSERT INTO axisfs.events(project, time, event, agent, path, holder, tree) "

/* Runs the batch, and gives the rows of its last statement, which starts with SELECT_CLAIMS. */
int batch_read_claims(struct shared_link *link, const struct batch *batch, GPtrArray **claims);
GPtrArray *statement_claims(struct statement *statement);
