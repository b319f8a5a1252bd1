/* The rules that name a caller, and a cache of their results. */
#include "fs/gate/naming.h"

#include "fs/agent/programs.h"
#include "fs/gate/section.h"
#include "fs/util/text.h"

#include <pwd.h>
#include <stdio.h>

enum {
    SLOTS = 61,       /* each keeps a descriptor */
    KEPT = 1000,      /* ms until a change among the ancestors is noticed */
    BURST = 8,        /* a thread that stayed the same this often... */
    BURST_TRUST = 20, /* ...is not looked at again for so many ms, if it only reads */
    /* A read that is not put down to its agent is missed as stale, or fails to clear staleness. */
    READ_PATIENCE = 500,
    READ_RESPITE = 5000, /* reads wait for no section for so long after one waited in vain */
};

struct slot {
    struct mutex mutex; /* guards the slot */
    int status;         /* from process_open, so a reused id cannot match */
    unsigned confirmations;
    struct process process;
    uint64_t agents;
    int64_t named, confirmed;
    struct caller caller;
};

static struct lockdb *db;
static struct agent fixed;
static struct slot slots[SLOTS];
static _Atomic int64_t respite_until;

/* A copy of the tree's agents, so that most callers are named without a section. */
static struct {
    struct mutex mutex;
    GPtrArray *agents;
    uint64_t count;
} roster = {.mutex = MUTEX(RANK_LEAF)};

void naming_start(struct lockdb *store, const struct agent *agent)
{
    db = store;
    if (agent)
        fixed = *agent;
    for (size_t i = 0; i < SLOTS; i++)
        slots[i] = (struct slot){.mutex = MUTEX(RANK_NAMING), .status = -1};
}

static void fail(struct caller *caller, int error, const char *problem)
{
    caller->error = error;
    caller->problem = text_intern(problem);
}

static GPtrArray *current_agents(int64_t patience, struct caller *caller)
{
    {
        HOLD(&roster.mutex);
        if (roster.agents && roster.count == lockdb_counter(db, COUNT_AGENTS))
            return g_ptr_array_ref(roster.agents);
    }
    GPtrArray *agents = NULL;
    uint64_t count = 0;
    struct section section = {.patience = patience};
    while (section_next(&section)) {
        g_clear_pointer(&agents, g_ptr_array_unref);
        agents = lockdb_agents(db);
        count = lockdb_counter(db, COUNT_AGENTS);
    }
    /* Failing to remove the dead does not make the list of the living wrong. */
    int error = section.error;
    HOLD(&roster.mutex);
    if (!error) {
        g_clear_pointer(&roster.agents, g_ptr_array_unref);
        roster.agents = g_ptr_array_ref(agents);
        roster.count = count;
    } else if (!agents || agents->len == 0) {
        fail(caller, error, lockdb_why());
    }
    return agents;
}

/* Under the mutex, since ThreadSanitizer cannot see GLib count references. */
static void drop_agents(GPtrArray **agents)
{
    HOLD(&roster.mutex);
    g_clear_pointer(agents, g_ptr_array_unref);
}

static const struct agent_record *record_named(const GPtrArray *agents, const char *name)
{
    for (unsigned i = 0; i < agents->len; i++)
        if (same(((const struct agent_record *)agents->pdata[i])->agent.name, name))
            return agents->pdata[i];
    return NULL;
}

static struct agent guest_of(const struct process *process)
{
    g_autoptr(GString) status = process_file(process->pid, "status");
    long uid = process_field(status, "Uid");
    struct passwd entry, *user = NULL;
    char buffer[4096], name[LOCKDB_NAME_MAX + 1];
    getpwuid_r((uid_t)uid, &entry, buffer, sizeof buffer, &user);
    if (user && strlen(user->pw_name) <= 48 && is_agent_name(user->pw_name))
        snprintf(name, sizeof name, "%.48s-%d", user->pw_name, process->session);
    else
        snprintf(name, sizeof name, "%ld-%d", uid, process->session);
    struct process leader = {.pid = process->session};
    process_read(process->session, &leader);
    return lockdb_agent(db, AGENT_GUEST, name, process_life(&leader));
}

/* The agents that a caller could be, in the order of the rules. An id of 0 means that the rule does not
 * apply. */
struct candidates {
    struct agent given, program;
};

/* Answers from the copy where no name has to be taken. An id of 0 leaves the caller a guest. */
static const struct agent *settled_name(const GPtrArray *agents, const struct candidates *c)
{
    const struct agent_record *given = c->given.id ? record_named(agents, c->given.name) : NULL;
    if (!c->program.id)
        return !given || given->agent.id == c->given.id ? &c->given : NULL;
    /* A program that was once denied the name keeps its own, or it would meet its own locks. */
    const struct agent_record *own = record_named(agents, c->program.name);
    if (own && own->agent.id == c->program.id && (!c->given.id || own->denied == c->given.id))
        return &c->program;
    if (given && given->agent.id == c->given.id &&
        memcmp(&given->program, &c->program.life, sizeof(struct life)) == 0)
        return &c->given;
    return NULL;
}

static void try_names(const struct candidates *c, struct caller *caller)
{
    caller->agent = fixed;
    caller->error = 0;
    if (c->given.id && lockdb_join(db, &c->given, NULL) &&
        (!c->program.id || lockdb_bind(db, &c->given, &c->program.life))) {
        caller->agent = c->given;
    } else if (c->program.id && lockdb_join(db, &c->program, NULL)) {
        if (c->given.id)
            lockdb_deny(db, &c->program, c->given.id);
        caller->agent = c->program;
    } else if (c->program.id) {
        fail(caller, -EPERM, "another agent has this program's name. Start it with: axisfs run");
    }
}

static void take_name(const struct candidates *c, int64_t patience, struct caller *caller)
{
    struct section section = {.patience = patience};
    while (section_next(&section))
        try_names(c, caller);
    if (section.error)
        fail(caller, section.error, lockdb_why());
}

static void apply_rules(const struct lineage *lineage, const GPtrArray *agents, int64_t patience,
                        struct caller *caller)
{
    struct candidates candidates = {0};
    const char *variable = *lineage->variable ? lineage->variable : NULL;
    if (lineage->problem || (variable && !is_agent_name(variable))) {
        fail(caller, -EPERM, lineage->problem ?: "AXIS_AGENT_ID is not usable: " AGENT_NAME_RULE);
        return;
    }
    if (lineage->run)
        candidates.given = *lineage->run;
    else if (variable)
        candidates.given = lockdb_agent(db, AGENT_NAMED, variable, (struct life){0});
    if (lineage->program) {
        g_autofree char *name =
            g_strdup_printf("%s-%d", lineage->program->name, (int)lineage->program_life.pid);
        candidates.program = lockdb_agent(db, AGENT_PROGRAM, name, lineage->program_life);
    }
    const struct agent *settled = settled_name(agents, &candidates);
    if (settled)
        caller->agent = *settled;
    else
        take_name(&candidates, patience, caller);
}

static void tell_apart(const struct lineage *lineage, struct caller *caller)
{
    g_autofree char *id = subagent_of(&lineage->self, &caller->family);
    if (id && !caller_become(caller, id))
        fail(caller, -EPERM, "AXIS_SUBAGENT is not usable: " SUBAGENT_RULE);
    caller->tool_call = tool_call_of(lineage);
}

static void name_anew(pid_t thread, int64_t patience, struct caller *caller)
{
    *caller =
        (struct caller){.thread = thread, .pid = process_of_thread(thread), .agent = fixed, .family = fixed};
    __attribute__((cleanup(drop_agents))) GPtrArray *agents =
        fixed.id ? NULL : current_agents(patience, caller);
    struct lineage lineage;
    if (!lineage_trace(caller->pid, agents, &lineage)) {
        if (!fixed.id)
            fail(caller, -EPERM,
                 "the mount cannot see this process, so cannot name it. Mount in the same pid "
                 "namespace and with that namespace's /proc, or with --agent");
        return;
    }
    caller->life = process_life(&lineage.self);
    caller->command = lineage.command;
    caller->is_git = lineage.is_git;
    memcpy(caller->subcommand, lineage.subcommand, sizeof caller->subcommand);
    caller->is_difftool = same(lineage.subcommand, "difftool");
    const char *name = lineage.self.name;
    caller->puts_back =
        (lineage.is_git && !caller->is_difftool) || same(name, RESTORING) || same(name, DISCARDING);
    g_autofree char *subcommand = lineage.command.pid ? git_subcommand((pid_t)lineage.command.pid) : NULL;
    g_snprintf(caller->program, sizeof caller->program, subcommand ? "git %s" : "%s", subcommand ?: name);
    if (!fixed.id && !caller->error)
        apply_rules(&lineage, agents, patience, caller);
    if (!caller->agent.id)
        caller->agent = guest_of(&lineage.self);
    caller->family = caller->agent;
    caller->started = !caller->error && caller->agent.kind != AGENT_GUEST &&
                      (guard.own_view || (lineage.run && lineage.run->kind == AGENT_START));
    caller->own_view = guard.guards_git && caller->started;
    if (caller->started)
        tell_apart(&lineage, caller);
}

static bool still_holds(struct slot *slot, pid_t thread, bool reading)
{
    int64_t now = lockdb_now();
    if (slot->status < 0 || slot->caller.thread != thread || now >= slot->named + KEPT)
        return false;
    if (reading && slot->confirmations >= BURST && now < slot->confirmed + BURST_TRUST)
        return true;
    struct process process;
    const struct process *known = &slot->process;
    slot->confirmed = now;
    slot->confirmations++;
    return process_read_from(slot->status, &process) && process.image == known->image &&
           process.parent == known->parent && process.session == known->session &&
           same(process.name, known->name) && (fixed.id || slot->agents == lockdb_counter(db, COUNT_AGENTS));
}

static void identify(pid_t thread, bool reading, struct caller *caller)
{
    struct slot *slot = &slots[(unsigned)thread % SLOTS];
    int64_t patience = !reading ? LOCKDB_PATIENCE : lockdb_now() < respite_until ? 0 : READ_PATIENCE;
    /* Another thread in this slot may be waiting for a critical section. */
    if (!mutex_try(&slot->mutex)) {
        name_anew(thread, patience, caller);
        return;
    }
    if (!still_holds(slot, thread, reading)) {
        close_fd(&slot->status);
        slot->status = process_open(thread);
        slot->agents = lockdb_counter(db, COUNT_AGENTS);
        slot->named = lockdb_now();
        slot->confirmations = 0;
        bool seen = process_read_from(slot->status, &slot->process);
        name_anew(thread, patience, &slot->caller);
        if (!seen || slot->caller.error)
            slot->named -= KEPT;
    }
    *caller = slot->caller;
    mutex_unlock(&slot->mutex);
}

void caller_identify(pid_t thread, struct caller *caller)
{
    identify(thread, false, caller);
}

void caller_guess(pid_t thread, struct caller *caller)
{
    identify(thread, true, caller);
    if (caller->error == -ETIMEDOUT)
        respite_until = lockdb_now() + READ_RESPITE;
}
