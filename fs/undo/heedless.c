/*
 * git commands that would exit 0 although they were undone, and so are ended by a signal. A few only warn
 * when they cannot remove a file, and heed no later error or meet none. None heeds a hook that runs
 * afterwards.
 */
#include "fs/agent/process.h"
#include "fs/undo/undo.h"

#include <fnmatch.h>
#include <signal.h>

static bool has_source(char **arguments)
{
    for (char **argument = arguments; *argument && !same(*argument, "--"); argument++)
        if (fnmatch("@(--so*|-*([SWqm])s*)", *argument, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

void undo_stop_heedless(pid_t git)
{
    static const char *const with_value[] = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", NULL};
    /* git runs an alias as another process, under the command's real name. */
    g_auto(GStrv) arguments = process_strings(git, "cmdline");
    char **command = arguments + (*arguments != NULL);
    while (*command && **command == '-')
        command += g_strv_contains(with_value, *command) && command[1] ? 2 : 1;
    /* It is waiting for our answer, so the pid is still its own. */
    if (same(*command, "apply") || same(*command, "sparse-checkout") ||
        (same(*command, "restore") && has_source(command)))
        kill(git, SIGTERM);
}

static bool is_late_hook(pid_t pid)
{
    /* Any argument, since a hook manager gets the hook's name as one. */
    g_auto(GStrv) arguments = process_strings(pid, "cmdline");
    for (char **argument = arguments; *argument; argument++)
        if (fnmatch("?(*[/=])post-@(commit|merge|rewrite|applypatch|index-change)", *argument,
                    FNM_EXTMATCH) == 0)
            return true;
    return false;
}

void undo_stop_above_hook(pid_t refused, const struct life *command)
{
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(pid_t));
    struct process process;
    bool in_hook = false;
    if (!process_read(refused, &process))
        return;
    g_array_append_val(chain, refused);
    while (process.pid != command->pid) {
        in_hook |= is_late_hook(process.pid);
        if (process_climb(&process) != CLIMBED)
            return;
        g_array_append_val(chain, process.pid);
    }
    /* All of them: what outlived the command would go on, and might amend the wrong commit. */
    for (unsigned i = chain->len; in_hook && i-- > 0;)
        kill(g_array_index(chain, pid_t, i), SIGTERM);
}
