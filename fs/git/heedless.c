/*
 * A few git commands only warn when they cannot remove a file, and heed no later error or meet none.
 * They would exit 0 although they were undone, so they are ended by a signal.
 */
#include "fs/agent/process.h"
#include "fs/git/undo.h"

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
