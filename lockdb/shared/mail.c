/* What one tree wants of another. It is written on the claim, where it waits until that tree has read it. */
#include "lockdb/shared/link.h"

#define WITHIN "c.key >= ?1 AND c.key < ?2"

#define IN_FORCE WITHIN " AND c.state <> " FORCED " AND (c.kind <> " COMMITTED " OR c.ends > @now)"

int shared_recall(struct shared_link *link, const struct shared_tree *tree, const char *key, const char *by,
                  GPtrArray **recalled)
{
    AUTO_BATCH batch = batch_new(tree->project);
    /* Few enough to come before the commit. */
    struct statement *listing = batch_add(&batch, SELECT_CLAIMS IN_FORCE " LIMIT 100", "kK", key, key);
    batch_add(&batch,
              INSERT_EVENTS
              "SELECT ?3, @now, 'forced', ?4, c.path, c.holder, ?5 FROM axisfs.claims c WHERE " IN_FORCE,
              "kKttt", key, key, tree->project, by, tree->id);
    batch_add(&batch, "DELETE FROM axisfs.claims AS c WHERE " WITHIN " AND c.kind = " COMMITTED, "kK", key,
              key);
    batch_add(&batch, "UPDATE axisfs.claims AS c SET state = " RECALLED ", asker = ?3 WHERE " IN_FORCE, "kKt",
              key, key, by);
    link->operations->ring_trees(&batch, "SELECT DISTINCT c.tree FROM axisfs.claims c WHERE " WITHIN, key);
    batch.rings = true;
    batch_commit(&batch);
    int error = batch_run(link, &batch);
    *recalled = error ? NULL : statement_claims(listing);
    return error;
}

int shared_recalled(struct shared_link *link, const char *project, const char *key, GPtrArray **recalled)
{
    AUTO_BATCH batch = batch_new(project);
    batch_add(&batch, SELECT_CLAIMS WITHIN " AND c.state = " RECALLED " ORDER BY t.expires DESC LIMIT 1",
              "kK", key, key);
    return batch_read_claims(link, &batch, recalled);
}

int shared_force(struct shared_link *link, const char *project, const char *key)
{
    AUTO_BATCH batch = batch_new(project);
    batch_add(&batch,
              "UPDATE axisfs.claims AS c SET state = " FORCED " WHERE " WITHIN " AND c.state = " RECALLED,
              "kK", key, key);
    batch.rings = true;
    batch_commit(&batch);
    return batch_run(link, &batch);
}

int shared_report(struct shared_link *link, const struct shared_tree *tree,
                  const struct shared_claim *blocker, const char *agent, const char *path, bool waits)
{
    AUTO_BATCH batch = batch_new(tree->project);
    if (waits) {
        g_autofree char *waiter = g_strdup_printf("%s (in %s:%s)", agent, tree->machine, tree->place);
        batch_add(&batch,
                  "UPDATE axisfs.claims SET asker = ?3 WHERE key = ?1 AND token = ?2 AND state = " HELD
                  " AND kind <> " COMMITTED,
                  "ktt", blocker->key, blocker->token, waiter);
        link->operations->ring_trees(
            &batch, "SELECT DISTINCT c.tree FROM axisfs.claims c WHERE " WITHIN " AND c.asker <> ''",
            blocker->key);
    } else {
        batch_add(&batch, INSERT_EVENTS "VALUES (?1, @now, 'refused', ?2, ?3, ?4, ?5)", "ttttt",
                  tree->project, agent, path, blocker->holder, tree->id);
    }
    batch_commit(&batch);
    return batch_run(link, &batch);
}

int shared_mail(struct shared_link *link, const struct shared_tree *tree, GPtrArray **claims)
{
    AUTO_BATCH reading = batch_new(tree->project);
    batch_add(&reading, SELECT_CLAIMS "c.tree = ?1 AND c.asker <> ''", "t", tree->id);
    int error = batch_read_claims(link, &reading, claims);
    AUTO_BATCH clearing = batch_new(tree->project);
    for (unsigned i = 0; !error && i < (*claims)->len; i++) {
        const struct shared_claim *claim = (*claims)->pdata[i];
        if (claim->state == SHARED_HELD)
            batch_add(&clearing,
                      "UPDATE axisfs.claims SET asker = '' WHERE key = ?1 AND token = ?2 AND state = " HELD,
                      "kt", claim->key, claim->token);
    }
    batch_commit(&clearing);
    return error ?: clearing.committed > 1 ? batch_run(link, &clearing) : 0;
}
