/* Which of an agent's shell commands a process belongs to. */
#include "fs/agent/caller.h"
#include "fs/agent/programs.h"

/* Whether the process is the one that runs the agent's commands. */
static bool runs_commands(const struct lineage *lineage, const struct process *process)
{
    if (lineage->program) {
        g_auto(GStrv) arguments = process_strings(process->pid, "cmdline");
        return program_of(arguments) == lineage->program;
    }
    return lineage->run ? process->parent == lineage->run->life.pid : process->pid == process->session;
}

uint64_t tool_call_of(const struct lineage *lineage)
{
    struct process process = lineage->self, child = {0};
    while (!runs_commands(lineage, &process)) {
        child = process;
        if (process_climb(&process) != CLIMBED)
            return 0;
    }
    /* A shell that stays open gives each command a process group. */
    int64_t parts[] = {child.pid, child.start, lineage->self.group};
    return child.pid ? lockdb_hash(LOCKDB_HASH_SEED, parts, sizeof parts) | 1 : 0;
}
