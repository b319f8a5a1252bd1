/* The rules of the shared store: leases, and who may have a claim. */
#include "lockdb/shared/link.h"

#include <errno.h>
#include <string.h>

enum { DAY = 24 * 3600 * 1000, ID_SIZE = 16 };

void shared_merged_add(GString *list, const char *id)
{
    g_string_append_printf(list, " %.*s", ID_SIZE, id);
}

static void make_token(char *token)
{
    g_snprintf(token, ID_SIZE + 1, "%08x%08x", g_random_int(), g_random_int());
}

#define RUN_OUT "project = ?1 AND expires > 0 AND expires < @now"

/* Returns the statement that reads the epoch. */
static const struct statement *add_renewal(struct batch *batch, const struct shared_tree *tree)
{
    /* A first epoch is random, so that none comes back if the store is made anew. */
    batch_add(batch,
              "INSERT INTO axisfs.trees VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, @now, @now + ?8)"
              " ON CONFLICT (id) DO UPDATE SET place = ?5, branch = ?6, seen = @now,"
              " expires = CASE WHEN trees.expires > @now + ?8 THEN trees.expires ELSE @now + ?8 END",
              "ttttttii", tree->id, tree->project, tree->clone, tree->machine, tree->place, tree->branch,
              ((int64_t)g_random_int() << 24) + 1, tree->ttl);
    batch_add(batch,
              "DELETE FROM axisfs.claims WHERE kind <> " COMMITTED
              " AND tree IN (SELECT id FROM axisfs.trees WHERE " RUN_OUT ")",
              "t", tree->project);
    batch_add(batch, "UPDATE axisfs.trees SET epoch = epoch + 1, expires = 0 WHERE " RUN_OUT, "t",
              tree->project);
    return batch_add(batch, "SELECT epoch FROM axisfs.trees WHERE id = ?1", "t", tree->id);
}

int shared_enrol(struct shared_link *link, const struct shared_tree *tree)
{
    AUTO_BATCH batch = batch_new(tree->project);
    batch_add(&batch, "INSERT INTO axisfs.projects VALUES (?1) ON CONFLICT DO NOTHING", "t", tree->project);
    add_renewal(&batch, tree);
    static const char *const trials[] = {
        "INSERT INTO axisfs.claims SELECT * FROM axisfs.claims WHERE false",
        "UPDATE axisfs.claims SET state = state WHERE false",
        (INSERT_EVENTS "SELECT '', 0, '', '', '', '', '' WHERE false"),
        "DELETE FROM axisfs.events WHERE id < 0",
        "DELETE FROM axisfs.trees WHERE false",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(trials); i++)
        batch_add(&batch, trials[i], "");
    batch_commit(&batch);
    return batch_run(link, &batch);
}

/* These take the key, its end, the tree, the blob and what is merged. KEYS stands for the keys above. */
#define BENEATH "c.key >= ?1 AND c.key < ?2"
#define ABOVE "c.key IN (NULL KEYS)"
#define IN_THE_WAY(where)                                                                                    \
    "(" where ") AND c.tree <> ?3 AND c.state <> " FORCED " AND (c.kind <> " COMMITTED                       \
    " OR c.ends > @now AND NOT (c.key = ?1 AND c.blob_id = ?4"                                               \
    " OR ?5 LIKE '% ' || substr(c.commit_id, 1, 16) || '%' OR ?5 LIKE '% ' || c.token || '%'))"
#define ANY_IN_THE_WAY IN_THE_WAY(BENEATH " OR " ABOVE)
/* Asked apart, since an OR costs SQLite a temporary table. */
#define FREE_BENEATH "NOT EXISTS (SELECT 1 FROM axisfs.claims c WHERE " IN_THE_WAY(BENEATH) ")"
#define FREE_ABOVE "NOT EXISTS (SELECT 1 FROM axisfs.claims c WHERE " IN_THE_WAY(ABOVE) ")"

static struct statement *with_keys_above(struct statement *statement, const char *key)
{
    g_autoptr(GString) above = g_string_new(NULL);
    for (const char *slash = strchr(key, '/'); slash && slash[1]; slash = strchr(slash + 1, '/')) {
        statement_add(statement, key, (size_t)(slash - key) + 1);
        g_string_append_printf(above, ", ?%u", statement->values->len);
    }
    GString *text = g_string_new(statement->text);
    g_string_replace(text, "KEYS", above->str, 1);
    g_free(statement->text);
    statement->text = g_string_free(text, false);
    return statement;
}

/* The check and the claim are one statement. */
static const struct statement *add_taking(struct batch *batch, const struct shared_tree *tree,
                                          const struct shared_request *request, int64_t epoch)
{
    char token[ID_SIZE + 1];
    make_token(token);
    struct statement *taking = batch_add(
        batch,
        "INSERT INTO axisfs.claims(key, tree, kind, path, token, holder, intent, since)"
        " SELECT ?1, id, ?6, ?7, ?8, ?9, ?10, @now FROM axisfs.trees WHERE id = ?3 AND ?11 IN (0, epoch)"
        " AND " FREE_BENEATH " AND " FREE_ABOVE
        " ON CONFLICT (key, tree, kind, branch) DO UPDATE SET token = ?8, holder = ?9, intent = ?10,"
        " state = " HELD ", asker = ''",
        "kKtttitttti", request->key, request->key, tree->id, request->blob, request->merged,
        (int64_t)request->kind, request->path, token, request->holder, request->intent, epoch);
    batch_add(batch,
              INSERT_EVENTS "SELECT ?1, @now, 'locked', holder, path, '', tree FROM axisfs.claims"
                            " WHERE key = ?2 AND tree = ?3 AND token = ?4",
              "tktt", tree->project, request->key, tree->id, token);
    return with_keys_above(taking, request->key);
}

static struct statement *add_looking(struct batch *batch, const struct shared_tree *tree,
                                     const struct shared_request *request, const struct statement *taking)
{
    struct statement *looking =
        batch_add(batch, SELECT_CLAIMS ANY_IN_THE_WAY " ORDER BY c.kind, c.ends DESC LIMIT 1000", "kKttt",
                  request->key, request->key, tree->id, request->blob, request->merged);
    looking->unless = taking;
    return with_keys_above(looking, request->key);
}

int shared_claim(struct shared_link *link, const struct shared_tree *tree, struct shared_request **requests,
                 unsigned count, int64_t *epoch)
{
    g_assert(count <= SHARED_AT_ONCE);
    AUTO_BATCH batch = batch_new(tree->project);
    const struct statement *renewal = *epoch ? NULL : add_renewal(&batch, tree), *takings[SHARED_AT_ONCE];
    struct statement *lookings[SHARED_AT_ONCE];
    for (unsigned i = 0; i < count; i++)
        takings[i] = requests[i]->takes ? add_taking(&batch, tree, requests[i], *epoch) : NULL;
    if (batch.statements->len > 1)
        batch_commit(&batch);
    for (unsigned i = 0; i < count; i++)
        lookings[i] = requests[i]->hurries ? NULL : add_looking(&batch, tree, requests[i], takings[i]);
    int error = batch_run(link, &batch);
    if (!error && renewal && !(*epoch = statement_number(renewal)))
        error = shared_fail(-EPROTO, "%s has not renewed the lease", link->shown);
    for (unsigned i = 0; !error && i < count; i++) {
        struct shared_request *request = requests[i];
        request->granted = takings[i] && takings[i]->changed;
        g_clear_pointer(&request->blockers, g_ptr_array_unref);
        request->blockers = request->granted || !lookings[i] ? NULL : statement_claims(lookings[i]);
    }
    return error;
}

static int for_each_claim(struct shared_link *link, const char *project, const GPtrArray *claims,
                          void (*add)(struct batch *batch, const struct shared_claim *claim, int64_t hold),
                          int64_t hold)
{
    int error = 0;
    for (unsigned next = 0; !error && next < claims->len;) {
        AUTO_BATCH batch = batch_new(project);
        for (unsigned last = MIN(next + SHARED_AT_ONCE, claims->len); next < last; next++)
            add(&batch, claims->pdata[next], hold);
        batch.rings = true;
        batch_commit(&batch);
        error = batch_run(link, &batch);
    }
    return error;
}

/* The first base stays, so that an earlier commit holds again if this one is dropped. */
static void add_commit(struct batch *batch, const struct shared_claim *claim, int64_t hold)
{
    char token[ID_SIZE + 1];
    make_token(token);
    batch_add(
        batch,
        "INSERT INTO axisfs.claims(key, tree, kind, branch, path, token, holder, intent, since, base,"
        " parent, commit_id, blob_id, ends) VALUES (?1, ?2, " COMMITTED
        ", ?3, ?4, ?5, ?6, ?7, @now - ?8, ?9, ?10, ?11, ?12, @now + ?13)"
        " ON CONFLICT (key, tree, kind, branch) DO UPDATE SET path = ?4, token = ?5, holder = ?6,"
        " intent = ?7, since = @now - ?8, parent = ?10, commit_id = ?11, blob_id = ?12, ends = @now + ?13",
        "kttttttitttti", claim->key, claim->tree, claim->branch, claim->path, token, claim->holder,
        claim->intent, claim->age, claim->base, claim->parent, claim->commit, claim->blob, hold);
}

int shared_commit(struct shared_link *link, const char *project, const GPtrArray *claims, int64_t hold)
{
    return for_each_claim(link, project, claims, add_commit, hold);
}

#define THAT_CLAIM " FROM axisfs.claims WHERE key = ?1 AND tree = ?2 AND token = ?3"

static void add_release(struct batch *batch, const struct shared_claim *claim, int64_t hold G_GNUC_UNUSED)
{
    /* A file that stays claimed, as when it is committed, has not been released. */
    batch_add(batch,
              INSERT_EVENTS "SELECT ?4, @now, 'released', holder, path, '', tree" THAT_CLAIM
                            " AND state = " HELD " AND NOT EXISTS (SELECT 1 FROM axisfs.claims c"
                            " WHERE c.key = ?1 AND c.tree = ?2 AND c.token <> ?3)",
              "kttt", claim->key, claim->tree, claim->token, batch->project);
    batch_add(batch, "DELETE" THAT_CLAIM, "ktt", claim->key, claim->tree, claim->token);
}

int shared_release(struct shared_link *link, const char *project, const GPtrArray *claims)
{
    return for_each_claim(link, project, claims, add_release, 0);
}

#define HAS_NO_CLAIMS "NOT EXISTS (SELECT 1 FROM axisfs.claims WHERE tree = trees.id)"

int shared_leave(struct shared_link *link, const char *project, const char *tree, bool keeps_commits)
{
    AUTO_BATCH batch = batch_new(project);
    batch_add(&batch, "DELETE FROM axisfs.claims WHERE tree = ?1 AND kind <> ?2", "ti", tree,
              (int64_t)(keeps_commits ? SHARED_COMMITTED : -1));
    batch_add(&batch, "UPDATE axisfs.trees SET epoch = epoch + 1, expires = 0 WHERE id = ?1", "t", tree);
    batch_add(&batch, "DELETE FROM axisfs.trees WHERE id = ?1 AND " HAS_NO_CLAIMS, "t", tree);
    batch.rings = true;
    batch_commit(&batch);
    return batch_run(link, &batch);
}

int shared_tidy(struct shared_link *link, const char *project)
{
    AUTO_BATCH batch = batch_new(project);
    /* The newest event stays, or SQLite would give its number again. */
    batch_add(&batch,
              "DELETE FROM axisfs.events WHERE time < @now - ?2 AND id < (SELECT max(id) FROM axisfs.events)"
              " AND id IN (SELECT id FROM axisfs.events WHERE project = ?1 ORDER BY id LIMIT 2000)",
              "ti", project, (int64_t)DAY);
    batch_add(&batch,
              "DELETE FROM axisfs.claims WHERE ends < @now"
              " AND tree IN (SELECT id FROM axisfs.trees WHERE project = ?1 AND expires = 0)",
              "t", project);
    batch_add(&batch,
              "DELETE FROM axisfs.trees WHERE project = ?1 AND expires = 0 AND seen < @now - ?2"
              " AND " HAS_NO_CLAIMS,
              "ti", project, (int64_t)30 * DAY);
    batch_commit(&batch);
    return batch_run(link, &batch);
}
