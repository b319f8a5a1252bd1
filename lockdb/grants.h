/*
 * What a tree has asked of the store that several trees share (shared/shared.h), and what that has granted.
 * With it a further change needs no round trip, and every mount of the tree, now or later, knows the same.
 *
 * A grant is noted before the store is asked, and forgotten before its claim is given back. So a claim that
 * has no grant is left over, and no change relies on it. All calls need a critical section.
 */
#pragma once

#include "lockdb/lockdb.h"

struct lease {
    int64_t epoch; /* 0 if there has been none */
    int64_t until; /* the lockdb_uptime() at which changes have to stop */
};

struct lease lockdb_lease(struct lockdb *db, const char *tree);
/* `asked` is the lockdb_uptime() before the renewal was sent. */
void lockdb_lease_renew(struct lockdb *db, const char *tree, int64_t asked, struct lease lease);

enum grant_flag {
    GRANT_CHANGED = 1, /* the tree may have changed the file, which a refused request has not */
    GRANT_FORCED = 2,  /* its work is not claimed again until the next change */
};

struct grant {
    char *key, *path;
    int kind; /* an enum shared_kind */
    char *holder, *intent;
    char *base;  /* HEAD's commit when it was first noted */
    char *clash; /* who has the file instead, or NULL */
    unsigned flags;
    int64_t epoch; /* in which it was granted, or 0 */
    int64_t since; /* Unix time in µs. It also tells this grant from a later one of its key */
    int64_t used;  /* no change has relied on it after this lockdb_now() */
};

void grant_free(struct grant *grant);

enum grant_use { USE_NONE, USE_OWN, USE_ABOVE };
/* Whether the key, or a directory above it, is granted in that epoch. If so, it counts as used. */
enum grant_use lockdb_grant_use(struct lockdb *db, const char *tree, int64_t epoch, const char *key,
                                bool directory);
/* Adds a grant, or adds its flags, holder, use and any epoch to the one that is there. */
void lockdb_grant_note(struct lockdb *db, const char *tree, const struct grant *grant);
/* The `since` of a grant, or 0 if there is none. */
int64_t lockdb_grant_since(struct lockdb *db, const char *tree, const char *key, int kind);
/* Stores the `epoch` and the holder, unless the grant has gone or was forced. With no epoch, it stores the
 * `clash`, or forgets a grant that was only asked for. */
void lockdb_grant_answer(struct lockdb *db, const char *tree, const struct grant *grant);
/* Forgets a grant, unless a change has used it since `unused_since`. */
bool lockdb_grant_forget(struct lockdb *db, const char *tree, const struct grant *grant,
                         int64_t unused_since);
/* Takes the epoch away, and adds `flags`. */
void lockdb_grant_revoke(struct lockdb *db, const char *tree, const char *key, int kind, unsigned flags);
/* Adds the next page of a tree's grants to `grants`. False after the last. */
bool lockdb_grants(struct lockdb *db, const char *tree, GPtrArray *grants);
char *lockdb_grant_clash(struct lockdb *db, const char *tree, const char *key);
/* Forgets a page of the grants of trees that are not in `kept`, a list of ids. False after the last. */
bool lockdb_grants_prune(struct lockdb *db, const char *kept);
