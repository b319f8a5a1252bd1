/* The shared store's tables. */
#include "lockdb/shared/link.h"

#include <errno.h>

/* Each takes the store to the next format. Released ones never change. */
static const char *const migrations[] = {
    "CREATE TABLE axisfs.format(version INTEGER NOT NULL);"
    "INSERT INTO axisfs.format VALUES (0);"
    "CREATE TABLE axisfs.projects(name TEXT PRIMARY KEY);"
    "CREATE TABLE axisfs.trees(id TEXT PRIMARY KEY, project TEXT NOT NULL, clone TEXT NOT NULL,"
    "  machine TEXT NOT NULL, place TEXT NOT NULL, branch TEXT NOT NULL, epoch BIGINT NOT NULL,"
    "  seen BIGINT NOT NULL, expires BIGINT NOT NULL);"
    "CREATE INDEX {index}trees_by_project ON {table}trees(project);"
    /* Only a committed claim has a branch of its own, and the columns from `base` on. */
    "CREATE TABLE axisfs.claims(key TEXT {bytewise} NOT NULL, tree TEXT NOT NULL, kind INTEGER NOT NULL,"
    "  branch TEXT NOT NULL DEFAULT '', path TEXT NOT NULL, token TEXT NOT NULL, holder TEXT NOT NULL,"
    "  intent TEXT NOT NULL, since BIGINT NOT NULL, state INTEGER NOT NULL DEFAULT 0,"
    "  asker TEXT NOT NULL DEFAULT '', base TEXT NOT NULL DEFAULT '', parent TEXT NOT NULL DEFAULT '',"
    "  commit_id TEXT NOT NULL DEFAULT '', blob_id TEXT NOT NULL DEFAULT '', ends BIGINT NOT NULL DEFAULT 0,"
    "  PRIMARY KEY(key, tree, kind, branch)) {clustered};"
    "{server}CREATE INDEX claims_by_tree ON axisfs.claims(tree);\n"
    "CREATE TABLE axisfs.events(id {counter} PRIMARY KEY, project TEXT NOT NULL, time BIGINT NOT NULL,"
    "  event TEXT NOT NULL, agent TEXT NOT NULL, path TEXT NOT NULL, holder TEXT NOT NULL,"
    "  tree TEXT NOT NULL);"
    "{server}CREATE INDEX events_by_project ON axisfs.events(project, id);\n"
    "{file}CREATE TABLE axisfs.clock(boot BIGINT NOT NULL, start BIGINT NOT NULL);\n",
};

G_STATIC_ASSERT(G_N_ELEMENTS(migrations) == SHARED_FORMAT);

/* In a file each index costs a claim another page, and there are few trees and one project. */
static const char *const words[][3] = {
    {"{index}", "axisfs.", ""},
    {"{table}", "", "axisfs."},
    {"{bytewise}", "", "COLLATE \"C\""},
    {"{clustered}", "WITHOUT ROWID", ""},
    {"{counter}", "INTEGER", "BIGINT GENERATED ALWAYS AS IDENTITY"},
    {"{server}", "--", ""},
    {"{file}", "", "--"},
};

char *schema_step(enum dialect dialect, int format)
{
    GString *script = g_string_new(migrations[format]);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        g_string_replace(script, words[i][0], words[i][1 + dialect], 0);
    g_string_append_printf(script, "UPDATE axisfs.format SET version = %d;", format + 1);
    return g_string_free(script, false);
}

int schema_check_format(const struct shared_link *link, int64_t format)
{
    if (format > SHARED_FORMAT)
        return shared_fail(-EPROTO,
                           "%s has format version %d, from a newer axisfs than this one. Upgrade axisfs",
                           link->shown, (int)format);
    if (format < SHARED_FORMAT)
        return shared_fail(-EPROTONOSUPPORT,
                           "%s has an earlier format. To upgrade it, run axisfs share with its URI",
                           link->shown);
    return 0;
}
