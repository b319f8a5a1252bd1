/* The gate's second check. */
#include "fs/git/exempt.h"
#include "fs/git/head.h"
#include "fs/git/index.h"
#include "fs/git/repository.h"
#include "fs/share/parts.h"

enum { MOST_DETOURS = 8 };
/* After so many new files in a new directory, with no such pause in ms, all of it is claimed at once. */
enum { BURST = 16, PAUSE = 2000, MOST_BURSTS = 8 };

struct sharing_state {
    int64_t deadline;
    unsigned detours;
    unsigned passed; /* a bit for each end that needs no grant */

    /* What the detour is to ask for. */
    unsigned end;
    char *root, *path, *intent;
    enum shared_kind kind;
    bool optional; /* a cover that only saves round trips */

    /* Why the change is to be refused. */
    int error;
    char *why, *holder;
};

static void forget_question(struct sharing_state *state)
{
    g_clear_pointer(&state->root, g_free);
    g_clear_pointer(&state->path, g_free);
    g_clear_pointer(&state->intent, g_free);
}

static void state_free(struct sharing_state *state)
{
    forget_question(state);
    g_free(state->why);
    g_free(state->holder);
    g_free(state);
}

/* A file that git has left in conflict has to be edited, whoever else is at it. */
static bool is_in_conflict(const struct member *member, const char *path)
{
    AUTO_FD directory = repository_open(member->root);
    AUTO_FD file = open_beneath(directory, "index", O_RDONLY | O_NONBLOCK, 0);
    g_autoptr(GitIndex) index = file < 0 ? NULL : index_parse(file, directory, 0);
    return index && index_has_conflict(index, path_within(path, member->root));
}

static void ask(struct change *change)
{
    struct sharing_state *state = change->sharing;
    const struct caller *caller = change->caller;
    AUTO_MEMBER member = member_at(choice_read(), state->root);
    if (!member.root)
        return;
    AUTO_POSITION position G_GNUC_UNUSED = position_prepare(&member);
    if (is_left_out(&member, state->path, state->kind != SHARED_WORK)) {
        state->passed |= 1U << state->end;
        return;
    }
    g_autoptr(Asking) asking =
        asking_new(grant_new(&member, state->path, state->kind, caller->agent.name, state->intent), true);
    g_autofree char *why = NULL;
    int error = ask_for(&member, &asking, 1, state->deadline, &why);
    struct obstacle obstacle = {state->path, error || state->optional ? NULL : asking_blocker(asking)};
    tend_later(TEND_CHANGE);
    if (!error && !obstacle.claim)
        return;
    if (state->kind == SHARED_WORK && is_in_conflict(&member, state->path)) {
        state->passed |= 1U << state->end;
        tend_later(TEND_WORK);
        return;
    }
    state->error = error ?: -EBUSY;
    state->why = error ? g_steal_pointer(&why) : sharing_sentence(caller, &obstacle);
    if (!error) {
        state->holder = g_strdup(obstacle.claim->holder);
        sharing_report(caller->agent.name, &obstacle, false);
    }
}

static int refuse(struct change *change, const char *path)
{
    const struct sharing_state *state = change->sharing;
    refusal_undoes(&change->refusal, change->caller, path);
    return refuse_shared(&change->refusal, change->caller, state->error, path, state->holder, state->why);
}

/* The outermost directory around the path that HEAD lacks, or NULL. */
static char *new_directory(const struct member *member, const struct position *position, const char *path)
{
    char *found = NULL;
    for (g_autofree char *above = path_parent(path); !same(above, member->root);) {
        struct head_entry entry = {0};
        head_find(member->root, above, &entry);
        if (entry.mode || (found && !position->readable))
            break;
        g_free(found);
        found = above;
        above = path_parent(found);
    }
    return found;
}

/* If another tree has files in the new directory too, smaller parts of it are tried, ever more rarely. */
static char *cover_for(const struct member *member, const struct position *position, const char *path)
{
    static struct burst {
        uint64_t directory;
        int64_t until;
        unsigned files;
    } bursts[MOST_BURSTS]; /* guarded by the critical section */
    g_autofree char *directory = new_directory(member, position, path);
    if (!directory)
        return NULL;
    uint64_t hash = lockdb_hash(LOCKDB_HASH_SEED, directory, strlen(directory));
    struct burst *burst = &bursts[hash % MOST_BURSTS];
    bool goes_on = burst->directory == hash && lockdb_now() < burst->until;
    *burst = (struct burst){hash, lockdb_now() + PAUSE, goes_on ? burst->files + 1 : 1};
    if (burst->files < BURST || (burst->files & (burst->files - 1)))
        return NULL;
    return burst->files == BURST ? g_steal_pointer(&directory) : path_parent(path);
}

static int obtain(struct change *change, struct end *end, const struct member *member, struct lease lease,
                  enum shared_kind kind)
{
    const struct agent *agent = &change->caller->agent;
    AUTO_POSITION position = position_of(member);
    if (position.prepared && is_left_out(member, end->path, kind != SHARED_WORK))
        return 0;
    g_autofree char *intent = lockdb_agent_intent(guard.db, agent->id);
    g_autoptr(Asking) asking = asking_new(grant_new(member, end->path, kind, agent->name, intent), true);
    if (position.prepared && ask_at_once(member, &position, lease, asking))
        return 0;

    struct sharing_state *state = change->sharing = change->sharing ?: g_new0(struct sharing_state, 1);
    if (state->detours++ >= MOST_DETOURS) {
        state->error = -ENOLINK;
        state->why = g_strdup("the shared lock did not last until this change could be made. Mount with a "
                              "longer --ttl, or to work alone, run: axisfs share off");
        return refuse(change, end->path);
    }
    bool may_cover = change->operation == OP_CREATE && !is_local(member->choice) && !state->deadline;
    char *cover = may_cover ? cover_for(member, &position, end->path) : NULL;
    forget_question(state);
    state->deadline = state->deadline ?: lockdb_now() + SHARED_PATIENCE;
    state->end = (unsigned)(end - change->ends);
    state->root = g_strdup(member->root);
    state->path = cover ?: g_strdup(end->path);
    state->intent = g_steal_pointer(&intent);
    state->kind = cover ? SHARED_COVER : kind;
    state->optional = cover;
    return gate_detour(change, ask);
}

/* So that the tender claims the file, or its commit if that comes first. */
static void note_change(const struct change *change, const struct member *member, const char *path)
{
    const struct agent *agent = &change->caller->agent;
    g_autofree char *intent = lockdb_agent_intent(guard.db, agent->id);
    AUTO_POSITION position = position_of(member);
    struct grant *grant = grant_new(member, path, SHARED_WORK, agent->name, intent);
    grant->base = g_steal_pointer(&position.head);
    grant->flags = GRANT_CHANGED;
    grant->used = lockdb_now() + 2L * LOCKDB_RENEWAL;
    lockdb_grant_note(guard.db, member->id, grant);
    grant_free(grant);
}

static bool is_git_doing(const struct caller *caller, const char *const *subcommands)
{
    return caller->is_git && g_strv_contains(subcommands, caller->subcommand);
}

/* git brings in what is committed, and the tender claims whatever it leaves as work. `discard` ends work. */
static bool is_checked(const struct change *change)
{
    const struct caller *caller = change->caller;
    return !change->undoing && !same(caller->program, DISCARDING) &&
           (!caller->is_git || is_git_doing(caller, (const char *const[]){"mv", "rm", NULL}));
}

static bool moves_directory(const struct change *change, const struct end *end)
{
    bool renames = change->operation == OP_RENAME || change->operation == OP_EXCHANGE;
    return renames && (is_directory(change->ends) || is_directory(end)) && !exempt_directory(end->path);
}

static int check(struct change *change, struct end *end)
{
    const struct choice *choice = choice_now();
    const struct sharing_state *state = change->sharing;
    if (!choice || !end->path || end->lost || (state && state->passed & 1U << (end - change->ends)))
        return 0;
    bool directory = moves_directory(change, end);
    AUTO_MEMBER member = member_at(choice, end->lockable || directory ? exempt_repository(end->path) : NULL);
    if (!member.root)
        return 0;
    if (!is_checked(change)) {
        if (!directory &&
            is_git_doing(change->caller, (const char *const[]){"am", "apply", "cherry-pick", "restore",
                                                               "revert", "stash", NULL}))
            note_change(change, &member, end->path);
        tend_later(TEND_WORK);
        return 0;
    }
    if (state && state->error && state->end == end - change->ends)
        return refuse(change, end->path);
    /* These two change files under other names as well. */
    tend_later(directory || (end->fd >= 0 && end->file.st_nlink > 1) ? TEND_WORK : TEND_CHANGE);
    g_autofree char *key = member_key(&member, end->path);
    struct lease lease = running_lease(&member);
    enum grant_use use =
        lease.epoch ? lockdb_grant_use(guard.db, member.id, lease.epoch, key, directory) : USE_NONE;
    if (use == USE_ABOVE && !directory)
        note_change(change, &member, end->path);
    /* A section that has failed commits nothing. */
    if (use != USE_NONE || lockdb_status(guard.db))
        return 0;
    return obtain(change, end, &member, lease, directory ? SHARED_COVER : SHARED_WORK);
}

const struct sharing_hooks gate_hooks = {.check = check, .free = state_free};
