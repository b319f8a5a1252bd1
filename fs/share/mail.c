/* Forcing another tree's claim, telling it of refusals and waits, and being on the other end of that. */
#include "fs/share/parts.h"

/* In ms. */
enum { CONFIRMATION = 2000, RETRY = 3000 };
enum { MOST_REPORTS = 64 };

static void end_claim(const struct member *member, const struct shared_claim *claim, const struct lock *lock)
{
    lockdb_grant_revoke(guard.db, member->id, claim->key, (int)claim->kind, GRANT_FORCED);
    if (lock && claim->kind != SHARED_COVER)
        lockdb_force(guard.db, lock, claim->asker);
}

/* True once no change can rely on a forced claim. */
static bool act_on(const struct member *member, const struct shared_claim *claim)
{
    g_autofree char *path = path_join(member->root, claim->path);
    struct section section = SECTION;
    while (section_next(&section)) {
        g_autoptr(GPtrArray) locks = lockdb_locks(guard.db, &(struct lock_target){.path = path}, NULL, 1);
        const struct lock *lock = locks->len ? locks->pdata[0] : NULL;
        if (claim->state != SHARED_HELD) {
            end_claim(member, claim, lock);
            lockdb_fence_all(guard.db);
        } else if (lock) {
            lockdb_notice_waiter(guard.db, lock, claim->asker);
        }
    }
    lockdb_yield(guard.db);
    return claim->state != SHARED_HELD && !section.error;
}

int read_mail(const struct member *member, struct shared_link *link)
{
    AUTO_POSITION position = position_of(member);
    g_autoptr(GPtrArray) claims = NULL, ended = g_ptr_array_new();
    int error = shared_mail(link, &position.tree, &claims);
    for (unsigned i = 0; !error && i < claims->len; i++)
        if (act_on(member, claims->pdata[i]))
            g_ptr_array_add(ended, claims->pdata[i]);
    if (ended->len)
        tend_later(TEND_LOCKS);
    return error ?: shared_release(link, member->choice->project, ended);
}

static void log_forced(const struct member *member, const struct caller *caller, const GPtrArray *claims)
{
    unsigned next = 0;
    struct section section = SECTION;
    while (claims->len && section_next(&section)) {
        for (unsigned last = MIN(next + LOCKDB_PAGE, claims->len); next < last; next++) {
            const struct shared_claim *claim = claims->pdata[next];
            g_autofree char *path = path_join(member->root, claim->path);
            if (!same(claim->tree, member->id))
                lockdb_log(guard.db, &(struct event){.event = "forced",
                                                     .agent = caller->agent.name,
                                                     .path = path,
                                                     .holder = claim->holder});
        }
        section.again = next < claims->len;
    }
}

/* A claim stays in the way until its tree has stopped writing, or has had its time to. */
static int await_confirmation(struct shared_link *link, const char *project, const char *key, char **why)
{
    for (int64_t pause = 2, deadline = lockdb_now() + CONFIRMATION;; pause = MIN(2 * pause, 200)) {
        g_autoptr(GPtrArray) left = NULL;
        int error = shared_recalled(link, project, key, &left);
        if (error || left->len == 0)
            return error;
        const struct shared_claim *claim = left->pdata[0];
        if (claim->left > 0 && lockdb_now() < deadline) {
            g_usleep((gulong)pause * 1000);
            continue;
        }
        if (claim->left > 0)
            explain(why, 0,
                    "warning: %s:%s has not confirmed this. If it is mounted and out of reach, %s can go on "
                    "writing until it is back or its lease ends",
                    claim->machine, claim->place, claim->holder);
        return shared_force(link, project, key);
    }
}

/* Forcing a path leaves a reservation above it alone. */
static char *reservation_above(const struct member *member, const struct caller *caller, const char *path)
{
    g_autoptr(Asking) asking =
        asking_new(grant_new(member, path, SHARED_WORK, caller->agent.name, NULL), false);
    g_autofree char *why = NULL;
    const struct shared_claim *claim = ask_for(member, &asking, 1, 0, &why) ? NULL : asking_blocker(asking);
    return claim && claim->kind == SHARED_RESERVED
               ? g_strdup_printf("%s stays locked while %s in %s:%s has reserved %s/", path, claim->holder,
                                 claim->machine, claim->place, *claim->path ? claim->path : ".")
               : NULL;
}

int sharing_force(const struct caller *caller, const char *path, char **why)
{
    AUTO_MEMBER member = member_around(choice_now(), path);
    struct shared_link *link;
    int error = member.root ? link_take(member.choice, 0, &link, why) : 0;
    if (!member.root || error)
        return error;
    AUTO_POSITION position = position_of(&member);
    g_autofree char *key = member_key(&member, path), *warning = NULL;
    g_autoptr(GPtrArray) claims = NULL;
    error = shared_recall(link, &position.tree, key, caller->agent.name, &claims);
    if (!error && claims->len) {
        log_forced(&member, caller, claims);
        error = read_mail(&member, link) ?: await_confirmation(link, member.choice->project, key, &warning);
    }
    note_news();
    error = link_give(member.choice, link, error, why);
    if (!error)
        *why = g_steal_pointer(&warning) ?: reservation_above(&member, caller, path);
    return error;
}

struct report {
    char *agent, *path;
    struct shared_claim *claim;
    bool waits;
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards this group */
static GQueue reports = G_QUEUE_INIT;
static uint64_t last_report;
static int64_t last_time;

void sharing_report(const char *agent, const struct obstacle *obstacle, bool waits)
{
    const struct shared_claim *claim = obstacle->claim;
    g_autofree char *text = g_strjoin("\n", agent, obstacle->path, claim->token, waits ? "waits" : "", NULL);
    uint64_t hash = lockdb_hash(LOCKDB_HASH_SEED, text, strlen(text));
    HOLD(&mutex);
    if (!guard.sharing || reports.length >= MOST_REPORTS ||
        (hash == last_report && lockdb_now() < last_time + RETRY))
        return;
    last_report = hash;
    last_time = lockdb_now();
    struct shared_claim copy = {g_strdup(claim->key), .token = g_strdup(claim->token),
                                .holder = g_strdup(claim->holder)};
    struct report report = {g_strdup(agent), g_strdup(obstacle->path), g_memdup2(&copy, sizeof copy), waits};
    g_queue_push_tail(&reports, g_memdup2(&report, sizeof report));
    listener_wake(false);
}

static struct report *next_report(void)
{
    HOLD(&mutex);
    return g_queue_pop_head(&reports);
}

int send_report(const struct choice *choice, struct shared_link *link)
{
    struct report *report = next_report();
    if (!report)
        return 0;
    AUTO_MEMBER member = member_around(choice, report->path);
    AUTO_POSITION position = member.root ? position_of(&member) : (struct position){0};
    int error = member.root ? shared_report(link, &position.tree, report->claim, report->agent,
                                            path_within(report->path, member.root), report->waits)
                            : 0;
    g_free(report->agent);
    g_free(report->path);
    shared_claim_free(report->claim);
    g_free(report);
    /* One at a time, so that no renewal waits for many. */
    listener_wake(false);
    return error;
}
