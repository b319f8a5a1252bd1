/* Listing what is in the shared store. */
#include "lockdb/shared/link.h"

#include <string.h>

enum { LISTED_AT_ONCE = 5000 };

/* In the order of SELECT_CLAIMS. */
#define TEXTS_OF(claim)                                                                                      \
    {                                                                                                        \
        &(claim)->key, &(claim)->path, &(claim)->token, &(claim)->holder, &(claim)->intent,                  \
            &(claim)->branch, &(claim)->asker, &(claim)->tree, &(claim)->machine, &(claim)->place,           \
            &(claim)->base, &(claim)->parent, &(claim)->commit, &(claim)->blob                               \
    }

void shared_claim_free(struct shared_claim *claim)
{
    if (!claim)
        return;
    char **texts[] = TEXTS_OF(claim);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(*texts[i]);
    g_free(claim);
}

GPtrArray *shared_claims_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)shared_claim_free);
}

static struct shared_claim *claim_of(char **row)
{
    struct shared_claim *claim = g_new(struct shared_claim, 1);
    char **texts[] = TEXTS_OF(claim);
    /* The key stays as it is stored. */
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++, row++)
        *texts[i] = (i ? g_uri_unescape_string(*row, NULL) : NULL) ?: g_strdup(*row);
    claim->kind = (enum shared_kind)g_ascii_strtoll(*row++, NULL, 10);
    claim->state = (enum shared_state)g_ascii_strtoll(*row++, NULL, 10);
    claim->age = g_ascii_strtoll(*row++, NULL, 10);
    claim->age = MAX(claim->age, 0);
    claim->left = g_ascii_strtoll(*row, NULL, 10);
    return claim;
}

GPtrArray *statement_claims(struct statement *statement)
{
    GPtrArray *claims = shared_claims_new();
    for (unsigned i = 0; i < statement->rows->len; i++)
        g_ptr_array_add(claims, claim_of(statement->rows->pdata[i]));
    return claims;
}

static struct statement *last_of(const struct batch *batch)
{
    return batch->statements->pdata[batch->statements->len - 1];
}

int batch_read_claims(struct shared_link *link, const struct batch *batch, GPtrArray **claims)
{
    int error = batch_run(link, batch);
    *claims = error ? NULL : statement_claims(last_of(batch));
    return error;
}

static int read_rows(struct shared_link *link, const struct batch *batch, GPtrArray **rows)
{
    int error = batch_run(link, batch);
    *rows = error ? NULL : statement_rows(last_of(batch));
    return error;
}

int shared_own(struct shared_link *link, const struct shared_tree *tree, GPtrArray **claims)
{
    AUTO_BATCH batch = batch_new(tree->project);
    batch_add(&batch,
              SELECT_CLAIMS "t.project = ?3 AND t.clone = ?2 AND (c.tree = ?1 OR c.kind = " COMMITTED ")",
              "ttt", tree->id, tree->clone, tree->project);
    return batch_read_claims(link, &batch, claims);
}

int shared_others(struct shared_link *link, const struct shared_tree *tree, bool only_committed, char **after,
                  GPtrArray **claims)
{
    g_autofree char *top = shared_key(tree->project, ""), *start = g_steal_pointer(after);
    AUTO_BATCH batch = batch_new(tree->project);
    batch_add(&batch,
              SELECT_CLAIMS "c.key >= ?1 AND c.key < ?2 AND c.tree <> ?3 AND c.kind >= ?4"
                            " AND c.state <> " FORCED " AND " ENDS " > @now ORDER BY c.key LIMIT ?5",
              "kKtii", start ?: top, top, tree->id, (int64_t)(only_committed ? SHARED_COMMITTED : 0),
              (int64_t)LISTED_AT_ONCE);
    int error = batch_read_claims(link, &batch, claims);
    if (error || (*claims)->len < LISTED_AT_ONCE)
        return error;
    /* The last key may have more claims, so the next part starts with it. */
    *after = g_strdup(((struct shared_claim *)(*claims)->pdata[LISTED_AT_ONCE - 1])->key);
    unsigned kept = LISTED_AT_ONCE;
    while (kept && strcmp(((struct shared_claim *)(*claims)->pdata[kept - 1])->key, *after) == 0)
        kept--;
    if (kept)
        g_ptr_array_set_size(*claims, (int)kept);
    else
        g_clear_pointer(after, g_free);
    return 0;
}

int shared_trees(struct shared_link *link, const char *project, GPtrArray **rows)
{
    AUTO_BATCH batch = batch_new(project);
    batch_add(
        &batch,
        "SELECT id, clone, machine, place, branch, @now - seen, expires FROM axisfs.trees WHERE project = ?1"
        " ORDER BY machine, place",
        "t", project);
    return read_rows(link, &batch, rows);
}

int shared_projects(struct shared_link *link, GPtrArray **rows)
{
    AUTO_BATCH batch = batch_new("");
    batch_add(&batch, "SELECT name FROM axisfs.projects ORDER BY name", "");
    return read_rows(link, &batch, rows);
}

int shared_events(struct shared_link *link, const char *project, int64_t after, int64_t limit,
                  GPtrArray **rows)
{
    AUTO_BATCH batch = batch_new(project);
    batch_add(&batch,
              "SELECT e.id, @now - time, event, agent, path, holder, tree, machine || ':' || place"
              " FROM axisfs.events e LEFT JOIN axisfs.trees t ON t.id = e.tree"
              " WHERE e.project = ?1 AND e.id > ?2 ORDER BY e.id DESC LIMIT ?3",
              "tii", project, after, limit);
    return read_rows(link, &batch, rows);
}
