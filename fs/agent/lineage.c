/* Walking a caller's ancestors. */
#include "fs/agent/naming.h"
#include "fs/agent/programs.h"

static const struct agent *run_of(const GPtrArray *agents, const struct process *process)
{
    struct life life = process_life(process);
    for (unsigned i = 0; agents && i < agents->len; i++) {
        const struct agent *agent = &((const struct agent_record *)agents->pdata[i])->agent;
        if (agent->kind == AGENT_RUN && memcmp(&agent->life, &life, sizeof life) == 0)
            return agent;
    }
    return NULL;
}

static bool is_git(const struct process *process)
{
    return same(process->name, "git") || g_str_has_prefix(process->name, "git-");
}

/* False once the nearest program and its wrappers are behind. */
static bool look_for_program(struct lineage *lineage, const struct process *process)
{
    g_auto(GStrv) arguments = process_strings(process->pid, "cmdline");
    const struct program *program = program_of(arguments);
    if (lineage->program && program != lineage->program)
        return false;
    if (program) {
        lineage->program = program;
        lineage->program_life = process_life(process);
        if (program->shared_server && g_strv_contains((const char *const *)arguments, program->shared_server))
            lineage->problem = program->shared_server_cure;
    }
    return true;
}

bool lineage_trace(pid_t pid, const GPtrArray *agents, struct lineage *lineage)
{
    *lineage = (struct lineage){0};
    if (!process_read(pid, &lineage->self))
        return false;
    lineage->is_git = is_git(&lineage->self);
    struct process process = lineage->self;
    bool looking = true;
    do {
        lineage->run = run_of(agents, &process);
        if (lineage->run)
            break;
        looking = looking && look_for_program(lineage, &process);
        /* An agent that git started is not part of that git command. */
        if (!lineage->program && is_git(&process))
            lineage->command = process_life(&process);
    } while ((looking || agents) && process_climb(&process));
    return true;
}

char *lineage_variable(const struct lineage *lineage)
{
    struct process process = lineage->self;
    do {
        g_auto(GStrv) environment = process_strings(process.pid, "environ");
        const char *name = g_environ_getenv(environment, "AXIS_AGENT_ID");
        if (name && *name)
            return g_strdup(name);
    } while (process_climb(&process));
    return NULL;
}
