#include "fs/gate/refusal.h"

#include "fs/gate/recent.h"
#include "fs/git/repository.h"

enum {
    RETRY = 3000, /* ms within which the same refusal is a retry */
    REMEMBERED = 256,
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards these two */
static struct {
    uint64_t what;
    int64_t when;
} told[REMEMBERED], stale[REMEMBERED];

void refusal_clear(struct refusal *refusal)
{
    g_free(refusal->path);
    lock_free(refusal->lock);
    g_free(refusal->changer);
    g_free(refusal->why);
    g_free(refusal->undone);
    *refusal = (struct refusal){0};
}

int refuse_because(struct refusal *refusal, int error, const char *path, const char *why)
{
    if (!refusal->kind)
        *refusal = (struct refusal){REFUSAL_OTHER, error, g_strdup(path ?: ""), .why = g_strdup(why)};
    return error;
}

void refusal_undoes(struct refusal *refusal, const struct caller *caller, const char *path)
{
    refusal->undoes |=
        guard.journal && caller->command.pid && (caller->is_git || (path && is_git_path(path)));
}

struct refusal refusal_held(const struct caller *refused, const char *path, const struct lock *lock)
{
    return (struct refusal){REFUSAL_HELD,
                            -EBUSY,
                            g_strdup(path ?: lock->path),
                            lock_copy(lock),
                            .to_guest = refused->agent.kind == AGENT_GUEST,
                            .to_started = refused->started};
}

int refuse_held(struct refusal *refusal, const struct caller *caller, const char *path,
                const struct lock *lock)
{
    g_assert(!refusal->kind);
    *refusal = refusal_held(caller, path, lock);
    lockdb_log(guard.db, &(struct event){.event = "refused",
                                         .agent = caller->agent.name,
                                         .path = refusal_subject(refusal),
                                         .holder = lock->holder});
    refusal_undoes(refusal, caller, path);
    return -EBUSY;
}

int refuse_shared(struct refusal *refusal, const struct caller *caller, int error, const char *path,
                  const char *holder, const char *why)
{
    if (!refusal->kind)
        *refusal = (struct refusal){REFUSAL_SHARED, error, g_strdup(path), .why = g_strdup(why)};
    if (holder)
        lockdb_log(
            guard.db,
            &(struct event){.event = "refused", .agent = caller->agent.name, .path = path, .holder = holder});
    return error;
}

static uint64_t hash_of(pid_t pid, const char *text)
{
    return lockdb_hash(lockdb_hash(LOCKDB_HASH_SEED, &pid, sizeof pid), text, strlen(text));
}

/* The kernel answers ESTALE by trying once more, which is not a second refusal. */
static bool is_kernel_retry(pid_t thread, const char *path)
{
    uint64_t what = hash_of(thread, path);
    HOLD(&mutex);
    unsigned slot = what % REMEMBERED;
    bool retry = stale[slot].what == what && lockdb_now() < stale[slot].when + RETRY;
    stale[slot].what = retry ? 0 : what;
    stale[slot].when = lockdb_now();
    return retry;
}

int refuse_stale(struct refusal *refusal, const struct caller *caller, const char *path)
{
    g_assert(!refusal->kind);
    if (is_kernel_retry(caller->thread, path))
        return -ESTALE;
    *refusal = (struct refusal){REFUSAL_STALE, -ESTALE, g_strdup(path),
                                .changer = lockdb_last_holder(guard.db, path), .to_started = caller->started};
    if (same(refusal->changer, caller->agent.name) || same(refusal->changer, caller->family.name))
        g_clear_pointer(&refusal->changer, g_free);
    lockdb_log(guard.db, &(struct event){.event = "refused",
                                         .agent = caller->agent.name,
                                         .path = path,
                                         .holder = refusal->changer,
                                         .detail = "it changed after it was read"});
    return -ESTALE;
}

static bool was_just_told(const struct caller *caller, const struct refusal *refusal)
{
    uint64_t what = hash_of(caller->pid ^ refusal->error, refusal_subject(refusal)) ^
                    (uint64_t)(refusal->lock ? refusal->lock->holder_id : 0);
    HOLD(&mutex);
    unsigned slot = what % REMEMBERED;
    bool retry = told[slot].what == what && lockdb_now() < told[slot].when + RETRY;
    told[slot].what = what;
    told[slot].when = lockdb_now();
    return retry;
}

void refusal_deliver(struct refusal *refusal, const struct caller *caller)
{
    if (guard.journal && caller->command.pid && guard.journal->is_cut_off(caller)) {
        refuse_because(refusal, -EBUSY, NULL, "this git command has met another agent's file");
        refusal->undoes = true;
    }
    if (guard.journal && refusal->undoes)
        refusal->undone = guard.journal->roll_back(caller);
    if (refusal->kind) {
        g_autofree char *advice = guard.view && caller->own_view ? guard.view->advise(caller, refusal) : NULL;
        g_autofree char *sentence = was_just_told(caller, refusal) ? NULL : refusal_sentence(refusal);
        g_autofree char *first = sentence ? refusal_line(sentence) : NULL;
        g_autofree char *second = refusal->undone ? refusal_line(refusal->undone) : NULL;
        g_autofree char *third = advice ? refusal_line(advice) : NULL;
        g_autofree char *all = g_strconcat(first ?: "", second ?: "", third, NULL);
        /* git silences some children, such as the one that applies an autostash. */
        bool is_child = refusal->undone && caller->pid != caller->command.pid;
        recent_add(caller->agent.name, refusal);
        if (*all && !(is_child && tell((pid_t)caller->command.pid, all, guard.tree->root)))
            tell(caller->thread, all, guard.tree->root);
    }
    if (guard.journal && caller->command.pid)
        guard.journal->stop(caller);
}
