/* A real store in a scratch directory, and short ways to ask it things. Each helper is one whole section. */
#pragma once

#include "lockdb/lockdb.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define HOUR (3600 * INT64_C(1000))

extern char *scratch;
extern struct lockdb *db;
/* Two agents that have joined `db`. An agent lives until its pid is `dead_pid`. */
extern struct agent alice, bob;
extern int64_t dead_pid;

int scratch_make(void **state);
int scratch_remove(void **state);
int store_make(void **state);
int store_remove(void **state);
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_make, scratch_remove)
#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, store_make, store_remove)

/* Fills in where the state is. */
int store_try(struct lockdb_options options, struct lockdb **opened);
/* Closes `db`, and opens it with these options. */
void store_reopen(struct lockdb_options options);

void enter(void);
void leave(void);
struct agent join(enum agent_kind kind, const char *name, int64_t pid);
enum claim_result claim(const struct agent *agent, const char *path, uint64_t inode, unsigned flags);

/* These return text that lasts until the program ends. */
/* Whose lock keeps `agent` from the target, or "nobody". */
const char *blocker(const struct agent *agent, const char *path, uint64_t inode, unsigned reach);
/* Every lock, as "path:holder path:holder". */
const char *all_locks(void);
/* Every event, as "event agent path; event agent path". */
const char *history(void);

/* Compares a string that the caller would have to free. */
#define assert_text(made, expected)                                                                          \
    do {                                                                                                     \
        g_autofree char *made_text = (made);                                                                 \
        assert_string_equal(made_text ?: "(null)", expected);                                                \
    } while (0)
