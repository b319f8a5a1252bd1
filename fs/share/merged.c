/* Whether HEAD has another tree's commit, or its content. What git cannot tell counts as not merged. */
#include "fs/share/parts.h"

/* In s. A commit's date is by the clock of whoever made it. */
enum { SKEW = 3600 };

struct question {
    const struct member *member;
    const struct position *position;
    int64_t deadline;
};

static enum verdict_on_id verdict_on(const struct question *question, const char *id)
{
    return position_verdict(question->member, question->position, id);
}

static void find_commits(const struct question *question, const GPtrArray *claims)
{
    g_autoptr(GHashTable) open = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < claims->len; i++) {
        const struct shared_claim *claim = claims->pdata[i];
        if (claim->kind == SHARED_COMMITTED && !verdict_on(question, claim->commit))
            g_hash_table_add(open, claim->commit);
        if (claim->kind == SHARED_COMMITTED && is_object_id(claim->parent) &&
            !verdict_on(question, claim->parent))
            g_hash_table_add(open, claim->parent);
    }
    g_autoptr(GHashTable) within = commits_within(open, question->position->head, question->deadline);
    GHashTableIter place;
    g_hash_table_iter_init(&place, open);
    for (void *commit; within && g_hash_table_iter_next(&place, &commit, NULL);)
        position_note_verdict(question->member, question->position, commit,
                              g_hash_table_contains(within, commit));
}

static char *version_name(const char *path, const char *blob)
{
    return g_strconcat(blob, path, NULL);
}

/* As after a squash or a rebase. The same content from before the commit does not count. */
static void find_contents(const struct question *question, const GPtrArray *of_commit)
{
    const struct shared_claim *first = of_commit->pdata[0];
    int64_t age = 0;
    for (unsigned i = 0; i < of_commit->len; i++)
        age = MAX(age, ((const struct shared_claim *)of_commit->pdata[i])->age);
    /* Only where HEAD lacks the parent does a date have to tell what came before. */
    g_autofree char *since = verdict_on(question, first->parent) == ID_MERGED
                                 ? g_strdup("")
                                 : g_strdup_printf("--since=@%" G_GINT64_FORMAT,
                                                   g_get_real_time() / G_USEC_PER_SEC - age / 1000 - SKEW);
    g_autofree char *parent = is_object_id(first->parent) ? g_strconcat("^", first->parent, NULL) : NULL,
                    *base = is_object_id(first->base) ? g_strconcat("^", first->base, NULL) : NULL;
    bool one = of_commit->len == 1 && path_is_plain(first->path);
    g_autoptr(GPtrArray) changes =
        changes_in((const char *const[]){since, question->position->head, parent ?: "", base ?: "", "--",
                                         one ? first->path : "", NULL},
                   question->deadline);
    g_autoptr(GHashTable) versions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; changes && i < changes->len; i++) {
        const struct change_of_file *change = changes->pdata[i];
        g_hash_table_add(versions, version_name(change->path, change->blob));
    }
    for (unsigned i = 0; changes && i < of_commit->len; i++) {
        const struct shared_claim *claim = of_commit->pdata[i];
        g_autofree char *name = version_name(claim->path, claim->blob);
        position_note_verdict(question->member, question->position, claim->token,
                              g_hash_table_contains(versions, name));
    }
}

static void find_all_contents(const struct question *question, const GPtrArray *claims)
{
    g_autoptr(GHashTable) by_commit =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (unsigned i = 0; i < claims->len; i++) {
        struct shared_claim *claim = claims->pdata[i];
        if (claim->kind != SHARED_COMMITTED || verdict_on(question, claim->commit) == ID_MERGED ||
            verdict_on(question, claim->token))
            continue;
        g_autofree char *blob = blob_in_head(question->member, claim->path);
        if (same(blob, claim->blob)) {
            position_note_verdict(question->member, question->position, claim->token, true);
            continue;
        }
        if (!g_hash_table_contains(by_commit, claim->commit))
            g_hash_table_insert(by_commit, claim->commit, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_commit, claim->commit), claim);
    }
    GHashTableIter place;
    g_hash_table_iter_init(&place, by_commit);
    for (void *group; lockdb_now() < question->deadline && g_hash_table_iter_next(&place, NULL, &group);)
        find_contents(question, group);
}

static const char *merged_as(const struct question *question, const struct shared_claim *claim)
{
    if (claim->kind != SHARED_COMMITTED)
        return NULL;
    return verdict_on(question, claim->commit) == ID_MERGED  ? claim->commit
           : verdict_on(question, claim->token) == ID_MERGED ? claim->token
                                                             : NULL;
}

void drop_merged(const struct member *member, const struct position *position, GPtrArray *claims,
                 GString *list, int64_t deadline)
{
    struct question question = {member, position, deadline};
    if (!*position->head)
        return;
    find_commits(&question, claims);
    find_all_contents(&question, claims);
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned kept = 0;
    for (unsigned i = 0; i < claims->len; i++) {
        struct shared_claim *claim = claims->pdata[i];
        const char *id = merged_as(&question, claim);
        if (id && list && g_hash_table_add(listed, (char *)id))
            shared_merged_add(list, id);
        if (!id) {
            claims->pdata[i] = claims->pdata[kept];
            claims->pdata[kept++] = claim;
        }
    }
    g_ptr_array_set_size(claims, (int)kept);
}
