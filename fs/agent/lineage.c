/* Walking a caller's ancestors. */
#include "fs/agent/caller.h"
#include "fs/agent/programs.h"

static const struct agent *run_of(const GPtrArray *agents, const struct process *process)
{
    struct life life = process_life(process);
    for (unsigned i = 0; agents && i < agents->len; i++) {
        const struct agent *agent = &((const struct agent_record *)agents->pdata[i])->agent;
        if (is_launched(agent->kind) && memcmp(&agent->life, &life, sizeof life) == 0)
            return agent;
    }
    return NULL;
}

static char *variable_of(pid_t pid)
{
    g_auto(GStrv) environment = process_strings(pid, "environ");
    return g_strdup(g_environ_getenv(environment, "AXIS_AGENT_ID") ?: "");
}

/* An agent that git started is not part of that git command. */
static bool is_part_of(const struct lineage *lineage, const struct process *git)
{
    if (lineage->program || git->pid == lineage->self.pid)
        return !lineage->program;
    g_autofree char *own = variable_of(lineage->self.pid);
    g_autofree char *gits = variable_of(git->pid);
    return !*own || same(own, gits);
}

/*
 * False once the nearest program and its wrappers are behind. `copy` is the last process of the program that
 * was more than a fork, or has pid 0.
 */
static bool look_for_program(struct lineage *lineage, const struct process *process, struct process *copy,
                             const GPtrArray *agents)
{
    g_auto(GStrv) arguments = process_strings(process->pid, "cmdline");
    const struct program *program = program_of(arguments);
    if (!program || (lineage->program && program != lineage->program))
        return !lineage->program;
    /* A wrapper's subshell. */
    if (copy->pid && process->forked)
        return true;
    if (copy->pid && agents && !wraps(process, copy, agents))
        return false;
    if (!process->forked)
        *copy = *process;
    lineage->program = program;
    lineage->program_life = process_life(process);
    if (program->shared_server && g_strv_contains((const char *const *)arguments, program->shared_server))
        lineage->problem = program->shared_server_cure;
    return true;
}

static enum climb trace_ancestors(struct lineage *lineage, const GPtrArray *agents)
{
    struct process process = lineage->self, copy = {0}, child = process;
    bool looking = true, handed_over = false;
    enum climb climb = CLIMBED;
    while (climb == CLIMBED && !(lineage->run = run_of(agents, &process))) {
        looking = looking && look_for_program(lineage, &process, &copy, agents);
        /* A shell with job control gives each command that is typed into it a process group. */
        handed_over |= lineage->command.pid && process.group != child.group;
        if (!handed_over && is_git(&process) && is_part_of(lineage, &process)) {
            handed_over = lineage->command.pid && git_hands_over(&process, &child);
            if (!handed_over)
                lineage->command = process_life(&process);
        }
        child = process;
        climb = looking || agents ? process_climb(&process) : AT_THE_TOP;
    }
    return climb;
}

static enum climb find_variable(struct lineage *lineage)
{
    struct process process = lineage->self;
    enum climb climb = CLIMBED;
    while (climb == CLIMBED && !*lineage->variable) {
        g_autofree char *name = variable_of(process.pid);
        g_strlcpy(lineage->variable, name, sizeof lineage->variable);
        if (!*lineage->variable)
            climb = process_climb(&process);
    }
    return climb;
}

bool lineage_trace(pid_t pid, const GPtrArray *agents, struct lineage *lineage)
{
    /* Ancestors that end during the walk would hide those above them. Each new attempt has fewer. */
    for (int attempt = 0; attempt < 64; attempt++) {
        *lineage = (struct lineage){0};
        if (!process_read(pid, &lineage->self))
            return false;
        lineage->is_git = is_git(&lineage->self);
        g_autofree char *subcommand = lineage->is_git ? git_subcommand(pid) : NULL;
        g_strlcpy(lineage->subcommand, subcommand ?: "", sizeof lineage->subcommand);
        if (trace_ancestors(lineage, agents) != CUT_OFF &&
            (lineage->run || !agents || find_variable(lineage) != CUT_OFF))
            return true;
    }
    return false;
}
