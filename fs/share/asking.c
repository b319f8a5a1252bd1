/* Asking the shared store for claims, and noting what it grants. */
#include "fs/share/parts.h"

enum { MOST_ROUNDS = 16 };

struct grant *grant_new(const struct member *member, const char *path, enum shared_kind kind,
                        const char *holder, const char *intent)
{
    struct grant grant = {member_key(member, path), g_strdup(path_within(path, member->root)), (int)kind,
                          .holder = g_strdup(holder), .intent = g_strdup(intent)};
    return g_memdup2(&grant, sizeof grant);
}

struct asking *asking_new(struct grant *grant, bool takes)
{
    struct asking asking = {grant,
                            {grant->key, grant->path, (enum shared_kind)grant->kind, grant->holder,
                             grant->intent, .takes = takes},
                            NULL,
                            NULL};
    return g_memdup2(&asking, sizeof asking);
}

void asking_free(struct asking *asking)
{
    grant_free(asking->grant);
    g_clear_pointer(&asking->request.blockers, g_ptr_array_unref);
    g_free(asking->blob);
    if (asking->merged)
        g_string_free(asking->merged, true);
    g_free(asking);
}

struct shared_claim *asking_blocker(const struct asking *asking)
{
    const GPtrArray *blockers = asking->request.blockers;
    return blockers && blockers->len ? blockers->pdata[0] : NULL;
}

/* What the store needs to know of HEAD. The list of all that it has merged is too long to send many times. */
static void prepare(const struct member *member, const struct position *position, struct asking *asking,
                    bool alone)
{
    struct grant *grant = asking->grant;
    grant->base = grant->base ?: g_strdup(position->head);
    /* It rarely matters, and a claim that fails in a hurry is made again. */
    if (grant->kind == SHARED_WORK && !asking->request.hurries)
        asking->request.blob = asking->blob = blob_in_head(member, grant->path);
    asking->merged = alone ? position_merged(member, position) : g_string_new(NULL);
    asking->request.merged = asking->merged->str;
}

struct lease running_lease(const struct member *member)
{
    struct lease lease = lockdb_lease(guard.db, member->id);
    return lockdb_uptime() < lease.until ? lease : (struct lease){0};
}

/* The epoch in which to ask, or 0 to renew the lease on the way. */
static int64_t epoch_to_use(const struct member *member, const struct position *position, struct lease lease)
{
    return position->announced && lockdb_uptime() + member->choice->ttl / 4 < lease.until ? lease.epoch : 0;
}

/* Counted from before the request left, less a margin for the clock's rate and for handles that are writing.
 * So the tree stops before the store can give its files away. */
static void note_lease(const struct member *member, const struct position *position, int64_t epoch,
                       int64_t asked)
{
    int64_t ttl = member->choice->ttl;
    lockdb_lease_renew(guard.db, member->id, asked,
                       (struct lease){epoch, asked + ttl - ttl / 10 - 2L * LOCKDB_RENEWAL});
    position_note_announced(member, position);
}

int renew_lease(const struct member *member, struct shared_link *link)
{
    AUTO_POSITION position = position_of(member);
    int64_t epoch = 0, before = 0, asked = lockdb_uptime();
    int error = shared_claim(link, &position.tree, NULL, 0, &epoch);
    struct section section = SECTION;
    while (!error && section_next(&section)) {
        before = lockdb_lease(guard.db, member->id).epoch;
        note_lease(member, &position, epoch, asked);
    }
    return error ?: epoch != before;
}

bool ask_at_once(const struct member *member, const struct position *position, struct lease lease,
                 struct asking *asking)
{
    const struct choice *choice = member->choice;
    int64_t epoch = is_local(choice) ? epoch_to_use(member, position, lease) : 0;
    struct shared_link *link;
    g_autofree char *why = NULL;
    if (!epoch || link_take(choice, SHARED_NO_WAIT, &link, &why))
        return false;
    struct shared_request *request = &asking->request;
    request->hurries = true;
    prepare(member, position, asking, true);
    if (link_give(choice, link, shared_claim(link, &position->tree, &request, 1, &epoch), &why) ||
        !request->granted)
        return false;
    struct grant *grant = asking->grant;
    grant->epoch = epoch;
    grant->flags = GRANT_CHANGED;
    grant->used = lockdb_now() + 2L * LOCKDB_RENEWAL;
    lockdb_grant_note(guard.db, member->id, grant);
    return true;
}

struct round {
    const struct member *member;
    const struct position *position;
    struct asking *open[SHARED_AT_ONCE];
    bool noted_here[SHARED_AT_ONCE];
    unsigned count;
    int64_t deadline, epoch;
    bool renews;
};

static int note_asked(struct round *round, char **why)
{
    const struct member *member = round->member;
    struct section section = SECTION;
    while (section_next(&section)) {
        round->epoch = round->renews ? 0 : epoch_to_use(member, round->position, running_lease(member));
        for (unsigned i = 0; i < round->count; i++) {
            struct grant *grant = round->open[i]->grant;
            if (!round->noted_here[i])
                continue;
            grant->used = round->deadline;
            lockdb_grant_note(guard.db, member->id, grant);
            grant->since = lockdb_grant_since(guard.db, member->id, grant->key, grant->kind);
        }
    }
    return section.error ? explain(why, section.error, "%s", lockdb_why()) : 0;
}

/* True if the answer is not the last word. */
static bool needs_another_round(struct round *round, struct asking *asking)
{
    struct shared_request *request = &asking->request;
    const struct shared_claim *first = asking_blocker(asking);
    if (request->granted || (!first && !request->takes))
        return false;
    /* A renewal ends the leases that have run out, and learns whether this tree's has. */
    if (!first || (first->kind != SHARED_COMMITTED && first->left < 0))
        return round->renews = true;
    if (first->kind != SHARED_COMMITTED)
        return false;
    drop_merged(round->member, round->position, request->blockers, asking->merged, round->deadline);
    request->merged = asking->merged->str;
    return request->blockers->len == 0;
}

static void note_answer(const struct round *round, const struct asking *asking)
{
    const struct shared_claim *blocker = asking_blocker(asking);
    struct grant answer = *asking->grant;
    g_autofree char *clash =
        blocker && answer.epoch != round->epoch
            ? g_strdup_printf("%s in %s:%s", blocker->holder, blocker->machine, blocker->place)
            : NULL;
    answer.epoch = asking->request.granted ? round->epoch : 0;
    answer.clash = clash;
    if (answer.since)
        lockdb_grant_answer(guard.db, round->member->id, &answer);
}

static int play(struct round *round, char **why)
{
    const struct choice *choice = round->member->choice;
    struct shared_link *link;
    int error = link_take(choice, round->deadline, &link, why);
    if (error)
        return error;
    struct shared_request *requests[SHARED_AT_ONCE];
    for (unsigned i = 0; i < round->count; i++)
        requests[i] = &round->open[i]->request;
    error = note_asked(round, why);
    bool renews = !round->epoch, again[SHARED_AT_ONCE];
    int64_t asked = lockdb_uptime();
    int result =
        error ? 0 : shared_claim(link, &round->position->tree, requests, round->count, &round->epoch);
    result = link_give(choice, link, result, why);
    if (error || result) {
        tend_later(TEND_LOST);
        return error ?: result;
    }
    round->renews = false;
    for (unsigned i = 0; i < round->count; i++)
        again[i] = needs_another_round(round, round->open[i]);
    struct section section = SECTION;
    while (section_next(&section)) {
        if (renews && lockdb_lease(guard.db, round->member->id).epoch != round->epoch)
            tend_later(TEND_ALL);
        if (renews)
            note_lease(round->member, round->position, round->epoch, asked);
        for (unsigned i = 0; i < round->count; i++)
            if (!again[i])
                note_answer(round, round->open[i]);
    }
    unsigned left = 0;
    for (unsigned i = 0; i < round->count; i++) {
        round->noted_here[left] = round->noted_here[i];
        round->open[left] = round->open[i];
        left += again[i];
    }
    round->count = left;
    return section.error ? explain(why, section.error, "%s", lockdb_why()) : 0;
}

int ask_for(const struct member *member, struct asking **askings, unsigned count, int64_t deadline,
            char **why)
{
    AUTO_POSITION position = position_of(member);
    int error = 0;
    for (unsigned next = 0; !error && next < count;) {
        struct round round = {member, &position, .deadline = deadline ?: lockdb_now() + SHARED_PATIENCE};
        for (; next < count && round.count < SHARED_AT_ONCE; next++, round.count++) {
            prepare(member, &position, askings[next], count == 1);
            round.open[round.count] = askings[next];
            round.noted_here[round.count] = askings[next]->request.takes && !askings[next]->grant->since;
        }
        for (int played = 0; !error && round.count; played++)
            error = played < MOST_ROUNDS && lockdb_now() < round.deadline
                        ? play(&round, why)
                        : explain(why, -ENOLINK, "the shared locks on %s keep changing. Try again",
                                  round.open[0]->grant->path);
    }
    return error;
}
