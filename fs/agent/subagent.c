/* Which subagent a process is. */
#include "fs/agent/caller.h"
#include "fs/agent/programs.h"
#include "fs/util/text.h"

static char *variable_of(pid_t pid)
{
    g_auto(GStrv) environment = process_strings(pid, "environ");
    return g_strdup(subagent_in(environment));
}

static bool is_agents_own(const struct process *process, const struct agent *agent)
{
    return process->pid == agent->life.pid && process->start == agent->life.start;
}

/* Ancestors count too, so that a tool which clears the environment stays its subagent's. */
static enum climb find_nearest(struct process process, const struct agent *agent, char **id)
{
    enum climb climb = CLIMBED;
    while (climb == CLIMBED && !is_agents_own(&process, agent) && !(*id = variable_of(process.pid)))
        climb = process_climb(&process);
    return climb;
}

char *subagent_of(const struct process *process, const struct agent *agent)
{
    g_autofree char *id = NULL;
    struct process self = *process;
    /* Ancestors that end during the walk would hide those above them. */
    for (int attempt = 0; attempt < 64 && find_nearest(self, agent, &id) == CUT_OFF; attempt++)
        if (!process_read(process->pid, &self))
            break;
    if (!id || !*id)
        return NULL;
    /* An agent that another's subagent has started inherits that one's id. */
    g_autofree char *inherited = agent->life.start ? variable_of((pid_t)agent->life.pid) : NULL;
    return same(id, inherited) ? NULL : g_steal_pointer(&id);
}

bool caller_become(struct caller *caller, const char *id)
{
    /* With a slash, a's b/c and a/b's c would have one name. */
    if (!is_agent_name(id) || strchr(id, '/'))
        return false;
    caller->agent = agent_subagent(&caller->family, id);
    return true;
}
