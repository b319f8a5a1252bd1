/* A file that was committed stays claimed, for as long as some branch has that commit. */
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/share/parts.h"

struct review {
    const struct member *member;
    const struct position *position;
    GHashTable *logs;   /* the range -> key -> its newest struct change_of_file there */
    GPtrArray *changes; /* what those point into */
    GHashTable *stored; /* the names of the committed claims that there are, or will be */
    GPtrArray *committed, *ended;
};

/* Key -> the newest change in `tip`, and since `since` unless that is "", that `base` lacks. Or NULL. */
static GHashTable *newest_changes(struct review *review, const char *tip, const char *base, const char *since)
{
    g_autofree char *not_base = is_object_id(base) ? g_strconcat("^", base, NULL) : g_strdup("");
    g_autofree char *range = g_strjoin(" ", tip, not_base, since, NULL);
    GHashTable *newest = g_hash_table_lookup(review->logs, range);
    if (newest)
        return newest;
    GPtrArray *changes = !*tip || same(tip, base)
                             ? g_ptr_array_new()
                             : changes_in((const char *const[]){since, tip, not_base, "--", NULL}, 0);
    if (!changes)
        return NULL;
    newest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = changes->len; i-- > 0;) {
        struct change_of_file *change = changes->pdata[i];
        g_hash_table_insert(newest, shared_key(review->member->choice->project, change->path), change);
    }
    g_ptr_array_add(review->changes, changes);
    g_hash_table_insert(review->logs, g_steal_pointer(&range), newest);
    return newest;
}

static char *name_of(const char *tree, const char *commit, const char *key)
{
    return g_strconcat(tree, commit, key, NULL);
}

/* `like` gives the tree, the holder, the intent, the base and the age. */
static void add_committed(struct review *review, const struct shared_claim *like, const char *key,
                          const struct change_of_file *change, const char *branch)
{
    g_autofree char *path = path_join(review->member->root, change->path);
    if (is_left_out(review->member, path, false) ||
        !g_hash_table_add(review->stored, name_of(like->tree, change->commit, key)))
        return;
    struct shared_claim claim = {g_strdup(key),
                                 g_strdup(change->path),
                                 SHARED_COMMITTED,
                                 .holder = g_strdup(like->holder),
                                 .intent = g_strdup(like->intent),
                                 .branch = g_strdup(branch),
                                 .tree = g_strdup(like->tree),
                                 .age = like->age,
                                 .base = g_strdup(like->base),
                                 .parent = g_strdup(change->parent),
                                 .commit = g_strdup(change->commit),
                                 .blob = g_strdup(change->blob)};
    g_ptr_array_add(review->committed, g_memdup2(&claim, sizeof claim));
}

/* `branch` is NULL where each change knows its own. */
static void add_changes(struct review *review, const struct grant *grant, GHashTable *newest,
                        const char *branch)
{
    struct shared_claim like = {.tree = (char *)review->member->id,
                                .holder = grant->holder,
                                .intent = grant->intent,
                                .base = grant->base,
                                .age = MAX(g_get_real_time() - grant->since, 0) / 1000};
    const struct change_of_file *own = g_hash_table_lookup(newest, grant->key);
    if (own)
        add_committed(review, &like, grant->key, own, branch ?: own->source);
    GHashTableIter place;
    g_hash_table_iter_init(&place, newest);
    for (void *key, *change; grant->kind == SHARED_COVER && g_hash_table_iter_next(&place, &key, &change);)
        if (g_str_has_prefix(key, grant->key))
            add_committed(review, &like, key, change, branch ?: ((struct change_of_file *)change)->source);
}

/* Unix time in microseconds. git writes this file when HEAD leaves its branch, and not for a commit. */
static int64_t last_switch(const struct member *member)
{
    AUTO_FD directory = repository_open(member->root);
    struct stat file = {0};
    fstatat(directory, "HEAD", &file, AT_SYMLINK_NOFOLLOW);
    return file.st_mtim.tv_sec * G_USEC_PER_SEC + file.st_mtim.tv_nsec / 1000;
}

/* The tree may have committed and gone on to another branch, or have committed straight onto one. */
static bool review_grants(struct review *review, const GPtrArray *grants)
{
    int64_t switched = last_switch(review->member);
    g_autoptr(GHashTable) oldest = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < grants->len; i++) {
        struct grant *grant = grants->pdata[i];
        const struct grant *other = g_hash_table_lookup(oldest, grant->base);
        if (!other || grant->since < other->since)
            g_hash_table_insert(oldest, grant->base, grant);
    }
    for (unsigned i = 0; i < grants->len; i++) {
        const struct grant *grant = grants->pdata[i], *first = g_hash_table_lookup(oldest, grant->base);
        if (grant->flags != GRANT_CHANGED || grant->kind == SHARED_RESERVED)
            continue;
        g_autofree char *since = g_strdup_printf("--since=@%" G_GINT64_FORMAT, first->since / G_USEC_PER_SEC);
        /* Dates can be set by hand, so they count only where HEAD may have gone to older commits. */
        GHashTable *in_head =
            newest_changes(review, review->position->head, grant->base, switched > first->since ? since : "");
        /* In a clash, another worktree's branch may have changed the file. */
        GHashTable *elsewhere = newest_changes(review, grant->clash ? "" : "--branches", grant->base, since);
        if (!in_head || !elsewhere)
            return false;
        add_changes(review, grant, in_head, review->position->branch);
        add_changes(review, grant, elsewhere, NULL);
    }
    return true;
}

/* After an amend, a rebase or a reset, another commit may have the change. */
static bool replace_lost(struct review *review, struct shared_claim *claim, bool has_branch)
{
    const struct position *position = review->position;
    g_autofree char *ref = g_strconcat("refs/heads/", claim->branch, NULL);
    const char *head = same(claim->tree, review->member->id) ? position->head : "";
    GHashTable *newest = newest_changes(review, has_branch ? ref : head, claim->base, "");
    const struct change_of_file *change = newest ? g_hash_table_lookup(newest, claim->key) : NULL;
    bool stays = has_branch || same(claim->branch, position->branch);
    /* Where HEAD has gone elsewhere, only the content says that it is the same change. */
    if (change && (stays || same(change->blob, claim->blob)))
        add_committed(review, claim, claim->key, change, stays ? claim->branch : position->branch);
    g_ptr_array_add(review->ended, claim);
    return newest;
}

#define SHORT_NAMES "for-each-ref", "--format=%(refname:lstrip=2)"

/* The commit's branch was renamed, deleted or reset. `others` is commit -> a branch that has it. */
static void follow_branch(struct review *review, struct shared_claim *claim, GHashTable *others)
{
    if (!g_hash_table_contains(others, claim->commit))
        g_hash_table_insert(others, claim->commit,
                            git_line(GIT_BENEATH(0, NULL, SHORT_NAMES, "--count=1", "--contains",
                                                 claim->commit, "refs/heads", "refs/remotes")));
    const char *branch = g_hash_table_lookup(others, claim->commit);
    if (!branch || !*branch)
        return;
    g_autofree char *name = name_of(claim->tree, claim->commit, claim->key);
    g_hash_table_remove(review->stored, name);
    add_committed(review, claim, claim->key,
                  &(struct change_of_file){claim->path, claim->blob, claim->commit, claim->parent, NULL},
                  branch);
    g_ptr_array_add(review->ended, claim);
}

static bool review_claims(struct review *review, const GPtrArray *claims)
{
    g_autoptr(GHashTable) commits = g_hash_table_new(g_str_hash, g_str_equal),
                          others = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (unsigned i = 0; i < claims->len; i++)
        if (((struct shared_claim *)claims->pdata[i])->kind == SHARED_COMMITTED)
            g_hash_table_add(commits, ((struct shared_claim *)claims->pdata[i])->commit);
    if (g_hash_table_size(commits) == 0)
        return true;
    const struct position *position = review->position;
    g_autofree char *own = g_strconcat("refs/heads/", position->branch, NULL);
    g_autoptr(GHashTable) kept = commits_within(commits, NULL, 0), on_own = commits_within(commits, own, 0);
    g_autoptr(GString) names = GIT_BENEATH(0, NULL, SHORT_NAMES, "refs/heads", "refs/remotes");
    g_auto(GStrv) branches = names ? g_strsplit(names->str, "\n", -1) : NULL;
    bool known = kept && on_own && branches;
    for (unsigned i = 0; known && i < claims->len; i++) {
        struct shared_claim *claim = claims->pdata[i];
        if (claim->kind != SHARED_COMMITTED)
            continue;
        bool has_branch = g_strv_contains((const char *const *)branches, claim->branch);
        bool lost = !g_hash_table_contains(kept, claim->commit),
             left = has_branch && same(claim->branch, position->branch) &&
                    !g_hash_table_contains(on_own, claim->commit);
        if (claim->left <= 0) {
            g_ptr_array_add(review->ended, claim);
            continue;
        }
        if (!lost && (left || !has_branch))
            follow_branch(review, claim, others);
        if (lost || left)
            known = replace_lost(review, claim, has_branch);
    }
    return known;
}

bool review_commits(const struct member *member, const struct position *position, const GPtrArray *grants,
                    const GPtrArray *claims, bool checks_all, GPtrArray *committed, GPtrArray *ended)
{
    g_autoptr(GHashTable) logs =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref),
                          stored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    struct review review = {member, position, logs, changes, stored, committed, ended};
    for (unsigned i = 0; i < claims->len; i++) {
        const struct shared_claim *claim = claims->pdata[i];
        if (claim->kind == SHARED_COMMITTED)
            g_hash_table_add(stored, name_of(claim->tree, claim->commit, claim->key));
    }
    return (!checks_all || review_claims(&review, claims)) && review_grants(&review, grants);
}
