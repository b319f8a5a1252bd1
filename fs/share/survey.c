/*
 * Bringing a member's claims in line with its locks, work and commits. A grant is forgotten only if it had no
 * lock, git then found no work, and no change has used it since. By then its commit has a claim of its own.
 */
#include "fs/git/exempt.h"
#include "fs/git/repository.h"
#include "fs/share/parts.h"

/* In ms. */
enum { COVER_STAYS = 500, HEAD_START = 2500 };

struct survey {
    const struct member *member;
    struct position position;
    struct findings *findings;
    unsigned errands, left;
    int64_t start, epoch;
    GPtrArray *grants;
    GHashTable *granted;  /* label -> one of `grants` */
    GHashTable *locks;    /* label -> struct lock */
    GPtrArray *needless;  /* of `grants` */
    GHashTable *unsteady; /* the keys of work that a later survey is to claim */
};

static char *label_of(int kind, const char *key)
{
    return g_strdup_printf("%d%s", kind, key);
}

static void *find(GHashTable *table, int kind, const char *key)
{
    g_autofree char *label = label_of(kind, key);
    return g_hash_table_lookup(table, label);
}

static bool load_grants(struct survey *survey)
{
    g_hash_table_remove_all(survey->granted);
    g_ptr_array_set_size(survey->grants, 0);
    struct section section = SECTION;
    while (section_next(&section)) {
        survey->epoch = lockdb_lease(guard.db, survey->member->id).epoch;
        section.again = lockdb_grants(guard.db, survey->member->id, survey->grants);
    }
    for (unsigned i = 0; i < survey->grants->len; i++) {
        struct grant *grant = survey->grants->pdata[i];
        g_hash_table_insert(survey->granted, label_of(grant->kind, grant->key), grant);
    }
    return !section.error;
}

static bool is_asked_for(const struct lock *lock)
{
    return lock->flags & (LOCK_PINNED | LOCK_UNUSED);
}

static int kind_of(const struct lock *lock)
{
    return lock->flags & LOCK_DIRECTORY ? SHARED_RESERVED : SHARED_WORK;
}

static bool add_locks(GPtrArray *page, void *data)
{
    struct survey *survey = data;
    const struct member *member = survey->member;
    g_autofree char *directory = NULL, *root = NULL;
    for (unsigned i = 0; i < page->len; i++) {
        const struct lock *lock = page->pdata[i];
        g_autofree char *above =
            lock->flags & LOCK_DIRECTORY ? g_strdup(lock->path) : path_parent(lock->path);
        if (!same(above, directory)) {
            g_free(root);
            g_free(directory);
            root = is_repository(above) ? g_strdup(above) : repository_around(above);
            directory = g_steal_pointer(&above);
        }
        /* After the mount, nobody would end a lock that protects no work. */
        bool counts = !(survey->errands & TEND_LAST) || is_asked_for(lock) || lock->open;
        if (!counts || !same(root, member->root) || is_git_path(lock->path) ||
            is_left_out(member, lock->path, lock->flags & LOCK_DIRECTORY))
            continue;
        /* Nothing announces that its holder has died, or that it has expired. */
        survey->left |= is_asked_for(lock) ? TEND_LOCKS : 0;
        g_autofree char *key = member_key(member, lock->path);
        char *label = label_of(kind_of(lock), key);
        g_hash_table_insert(survey->locks, label, g_steal_pointer(&page->pdata[i]));
    }
    return true;
}

static bool is_work(const struct survey *survey, const struct grant *grant)
{
    GHashTable *work = survey->findings->work;
    return grant->kind == SHARED_WORK && work && g_hash_table_contains(work, grant->key);
}

static bool needs_git(const struct survey *survey)
{
    if ((survey->errands & TEND_WORK) || !same(survey->findings->head, survey->position.head))
        return true;
    for (unsigned i = 0; i < survey->grants->len; i++) {
        const struct grant *grant = survey->grants->pdata[i];
        if (!find(survey->locks, grant->kind, grant->key) &&
            (!is_work(survey, grant) || grant->used >= survey->findings->time))
            return true;
    }
    return false;
}

static bool is_covered(const struct survey *survey, const char *key)
{
    for (const char *slash = strchr(key, '/'); slash && slash[1]; slash = strchr(slash + 1, '/')) {
        g_autofree char *above = g_strndup(key, (size_t)(slash - key) + 1);
        if (find(survey->granted, SHARED_COVER, above))
            return true;
    }
    return false;
}

/* Locks and work that predate the sharing, and work that git or a directory's rename has left. */
static GPtrArray *find_ungranted(struct survey *survey)
{
    GPtrArray *found = g_ptr_array_new_with_free_func((GDestroyNotify)grant_free);
    GHashTableIter place;
    g_hash_table_iter_init(&place, survey->locks);
    for (void *label, *data; g_hash_table_iter_next(&place, &label, &data);) {
        const struct lock *lock = data;
        if (is_asked_for(lock) && !g_hash_table_contains(survey->granted, label))
            g_ptr_array_add(found,
                            grant_new(survey->member, lock->path, kind_of(lock), lock->holder, lock->intent));
    }
    g_hash_table_iter_init(&place, survey->findings->work);
    for (void *key, *data; g_hash_table_iter_next(&place, &key, &data);) {
        struct work_item *item = data;
        const struct lock *lock = find(survey->locks, SHARED_WORK, key);
        if (item->passed || find(survey->granted, SHARED_WORK, key))
            continue;
        if (item->steady || is_covered(survey, key)) {
            g_ptr_array_add(found, grant_new(survey->member, item->path, SHARED_WORK,
                                             lock ? lock->holder : NULL, lock ? lock->intent : NULL));
            continue;
        }
        g_hash_table_add(survey->unsteady, key);
        survey->left |= TEND_WORK | (lockdb_now() < item->seen + SHARED_PATIENCE ? TEND_CHANGE : 0);
    }
    return found;
}

static void add_grant(const struct survey *survey, struct grant *grant)
{
    const struct member *member = survey->member;
    g_autofree char *path = path_join(member->root, grant->path);
    struct work_item *item = g_hash_table_lookup(survey->findings->work, grant->key);
    if (item && !find(survey->locks, grant->kind, grant->key) && is_exempt(path)) {
        item->passed = true;
    } else if (!lockdb_grant_since(guard.db, member->id, grant->key, grant->kind)) {
        grant->base = grant->base ?: g_strdup(survey->position.head);
        grant->flags = GRANT_CHANGED;
        lockdb_grant_note(guard.db, member->id, grant);
    }
}

static bool add_grants(struct survey *survey)
{
    g_autoptr(GPtrArray) grants = find_ungranted(survey);
    name_owners(survey->member, grants);
    unsigned next = 0;
    struct section section = SECTION;
    while (grants->len && section_next(&section)) {
        for (unsigned last = MIN(next + SHARED_AT_ONCE, grants->len); next < last; next++)
            add_grant(survey, grants->pdata[next]);
        section.again = next < grants->len;
    }
    return !section.error && (grants->len == 0 || load_grants(survey));
}

static struct asking *asking_for(const struct survey *survey, const struct grant *grant,
                                 const struct lock *lock)
{
    bool forced = grant->flags & GRANT_FORCED, current = grant->epoch && grant->epoch == survey->epoch;
    bool renamed =
        lock && (!same(lock->holder, grant->holder) || !same(lock->intent ?: "", grant->intent ?: ""));
    bool retries = survey->errands & (TEND_CLASHES | TEND_COMMITS);
    if (!grant->flags || (current ? !renamed : (forced || grant->clash) && !retries))
        return NULL;
    struct grant copy = {g_strdup(grant->key),
                         g_strdup(grant->path),
                         grant->kind,
                         g_strdup(lock ? lock->holder : grant->holder),
                         g_strdup(lock ? lock->intent : grant->intent),
                         .epoch = grant->epoch,
                         .since = grant->since};
    return asking_new(g_memdup2(&copy, sizeof copy), !forced);
}

/* Claims what is needed and not granted, and sets aside what is not needed. */
static bool claim_needed(struct survey *survey, bool *clashes)
{
    g_autoptr(GPtrArray) askings = g_ptr_array_new_with_free_func((GDestroyNotify)asking_free);
    for (unsigned i = 0; i < survey->grants->len; i++) {
        struct grant *grant = survey->grants->pdata[i];
        const struct lock *lock = find(survey->locks, grant->kind, grant->key);
        bool needed = lock || is_work(survey, grant);
        struct asking *asking = needed ? asking_for(survey, grant, lock) : NULL;
        if (asking)
            g_ptr_array_add(askings, asking);
        else if (needed)
            *clashes |= grant->clash != NULL;
        else if (survey->findings->time >= survey->start &&
                 grant->used < survey->start - (grant->kind == SHARED_COVER ? COVER_STAYS : 0))
            g_ptr_array_add(survey->needless, grant);
        else
            survey->left |= TEND_CHANGE;
    }
    g_autofree char *why = NULL;
    int error = ask_for(survey->member, (struct asking **)askings->pdata, askings->len, 0, &why);
    for (unsigned i = 0; i < askings->len; i++)
        *clashes |= asking_blocker(askings->pdata[i]) != NULL;
    return !error;
}

static bool forget_needless(struct survey *survey)
{
    const GPtrArray *needless = survey->needless;
    unsigned next = 0;
    struct section section = SECTION;
    while (needless->len && section_next(&section)) {
        for (unsigned last = MIN(next + LOCKDB_PAGE, needless->len); next < last; next++)
            if (!lockdb_grant_forget(guard.db, survey->member->id, needless->pdata[next], survey->start))
                survey->left |= TEND_CHANGE;
        section.again = next < needless->len;
    }
    return !section.error;
}

static bool is_leased_here(const struct survey *survey, const struct shared_claim *claim)
{
    return claim->kind != SHARED_COMMITTED && same(claim->tree, survey->member->id);
}

/* The claims were read before this looks, so one that is asked for after it has another token. */
static bool find_left_over(const struct survey *survey, const GPtrArray *claims, GPtrArray *ended)
{
    unsigned next = 0;
    struct section section = SECTION;
    while (claims->len && section_next(&section)) {
        for (unsigned last = MIN(next + LOCKDB_PAGE, claims->len); next < last; next++) {
            struct shared_claim *claim = claims->pdata[next];
            if (is_leased_here(survey, claim) &&
                !lockdb_grant_since(guard.db, survey->member->id, claim->key, (int)claim->kind))
                g_ptr_array_add(ended, claim);
        }
        section.again = next < claims->len;
    }
    return !section.error;
}

/* As when the server was restored from a backup. */
static void revoke_missing(struct survey *survey, const GPtrArray *claims)
{
    for (unsigned i = 0; i < claims->len; i++) {
        const struct shared_claim *claim = claims->pdata[i];
        g_autofree char *label = label_of((int)claim->kind, claim->key);
        if (is_leased_here(survey, claim))
            g_hash_table_remove(survey->granted, label);
    }
    GHashTableIter place;
    g_hash_table_iter_init(&place, survey->granted);
    for (void *data; g_hash_table_iter_next(&place, NULL, &data);) {
        const struct grant *grant = data;
        struct section section = SECTION;
        while (grant->epoch && grant->epoch == survey->epoch && section_next(&section)) {
            lockdb_grant_revoke(guard.db, survey->member->id, grant->key, grant->kind, 0);
            survey->left |= TEND_CHANGE;
        }
    }
}

/* Only the worktree that made a commit can tell whether that has become work, so it gets time to. */
static bool is_left_to_its_tree(struct survey *survey, GHashTable *before, const struct shared_claim *claim)
{
    if (same(claim->tree, survey->member->id))
        return false;
    const int64_t *seen = before ? g_hash_table_lookup(before, claim->token) : NULL;
    int64_t since = seen ? *seen : survey->start;
    g_hash_table_insert(survey->findings->lost, g_strdup(claim->token), g_memdup2(&since, sizeof since));
    return survey->start < since + HEAD_START;
}

/* `git reset` turns a commit back into work, and the commit's claim has to last until that has its own. */
static void spare_undone(struct survey *survey, const struct position *position, GPtrArray *ended)
{
    bool moved = !same(survey->findings->head, position->head);
    g_autoptr(GHashTable) before = survey->findings->lost;
    survey->findings->lost = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (unsigned i = ended->len; i-- > 0;) {
        const struct shared_claim *claim = ended->pdata[i];
        if (is_left_to_its_tree(survey, before, claim) || moved ||
            g_hash_table_contains(survey->unsteady, claim->key)) {
            g_ptr_array_remove_index_fast(ended, i);
            survey->left |= TEND_COMMITS;
        }
    }
}

static bool settle_with_store(struct survey *survey)
{
    const struct member *member = survey->member;
    const struct choice *choice = member->choice;
    g_autoptr(GPtrArray) claims = NULL, committed = shared_claims_new(), ended = g_ptr_array_new();
    g_autofree char *why = NULL, *faulty = NULL;
    struct shared_link *link;
    if (link_take(choice, 0, &link, &why))
        return false;
    int error = survey->position.announced ? 0 : MIN(renew_lease(member, link), 0);
    if (link_give(choice, link, error ?: shared_own(link, &survey->position.tree, &claims), &why) || !claims)
        return false;
    revoke_missing(survey, claims);
    /* HEAD may have moved before git looked at the work. */
    AUTO_POSITION position = position_afresh(member);
    bool all = survey->errands & TEND_COMMITS;
    if (!review_commits(member, &position, all ? survey->grants : survey->needless, claims, all, committed,
                        ended))
        return false;
    spare_undone(survey, &position, ended);
    int64_t hold = committed->len ? sharing_unmerged_hold(&faulty) : 0;
    if (committed->len &&
        (link_take(choice, 0, &link, &why) ||
         link_give(choice, link, shared_commit(link, choice->project, committed, hold), &why)))
        return false;
    if (!forget_needless(survey) || !find_left_over(survey, claims, ended))
        return false;
    return ended->len == 0 ||
           (link_take(choice, 0, &link, &why) == 0 &&
            link_give(choice, link, shared_release(link, choice->project, ended), &why) == 0);
}

static bool carry_out(struct survey *survey, bool *clashes)
{
    const struct member *member = survey->member;
    if (!load_grants(survey) || section_each_page(member->root, 0, add_locks, survey) ||
        (needs_git(survey) && !find_work(member, &survey->position, survey->findings)))
        return false;
    if (!add_grants(survey) || !claim_needed(survey, clashes))
        return false;
    return (survey->needless->len == 0 && !(survey->errands & (TEND_COMMITS | TEND_AUDIT))) ||
           settle_with_store(survey);
}

unsigned survey(const struct member *member, struct findings *findings, unsigned errands, bool *clashes)
{
    g_autoptr(GPtrArray) grants = g_ptr_array_new_with_free_func((GDestroyNotify)grant_free),
                         needless = g_ptr_array_new();
    g_autoptr(GHashTable)
        granted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        locks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)lock_free),
        unsteady = g_hash_table_new(g_str_hash, g_str_equal);
    AUTO_POSITION position = position_prepare(member);
    struct survey survey = {member,
                            position,
                            findings,
                            errands,
                            .start = lockdb_now(),
                            .grants = grants,
                            .granted = granted,
                            .locks = locks,
                            .needless = needless,
                            .unsteady = unsteady};
    /* After a failure, what there was to do is left for later. */
    return carry_out(&survey, clashes) ? survey.left : (errands & TEND_ALL) | TEND_AUDIT;
}
