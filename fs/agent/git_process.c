/* Telling what a git process is doing, from its command line. */
#include "fs/agent/caller.h"
#include "fs/util/path.h"

bool is_git(const struct process *process)
{
    if (!same(process->name, "git") && !g_str_has_prefix(process->name, "git-"))
        return false;
    /* A script has its own name but its interpreter's program. What it writes is not git's to undo. */
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", process->pid);
    g_autofree char *program = g_file_read_link(link, NULL);
    return !program || g_str_has_prefix(path_name(program), "git");
}

/* The subcommand and what follows it. */
static GStrv git_words(pid_t git)
{
    static const char *const with_value[] = {"-C",          "-c",           "--git-dir",     "--work-tree",
                                             "--namespace", "--config-env", "--attr-source", NULL};
    GStrv arguments = process_strings(git, "cmdline");
    if (*arguments && g_str_has_prefix(path_name(*arguments), "git-")) {
        g_autofree char *program = *arguments;
        *arguments = g_strdup(path_name(program) + strlen("git-"));
        return arguments;
    }
    char **command = arguments + (*arguments != NULL);
    while (*command && **command == '-')
        command += g_strv_contains(with_value, *command) && command[1] ? 2 : 1;
    GStrv words = g_strdupv(command);
    g_strfreev(arguments);
    return words;
}

char *git_subcommand(pid_t git)
{
    g_auto(GStrv) words = git_words(git);
    return g_strdup(*words ?: "");
}

GStrv git_arguments(pid_t git)
{
    g_auto(GStrv) words = git_words(git);
    return g_strdupv(words + (*words != NULL));
}

/* Such a hook is given a file as an editor is. It, or the manager that it execs, has the hook's name. */
static bool names_a_message_hook(char **arguments)
{
    for (; arguments[0] && arguments[1]; arguments++)
        if (g_str_has_suffix(*arguments, "commit-msg") || g_str_has_suffix(*arguments, "applypatch-msg"))
            return true;
    return false;
}

bool git_hands_over(const struct process *git, const struct process *child)
{
    static const char *const interactive[] = {"difftool", "mergetool", "gui", "citool", NULL};
    g_autofree char *subcommand = git_subcommand(git->pid);
    if (g_strv_contains(interactive, subcommand))
        return true;
    /* git gives its editor the absolute path of a file in the git directory, as the last argument. */
    g_auto(GStrv) arguments = process_strings(child->pid, "cmdline");
    unsigned count = g_strv_length(arguments);
    const char *file =
        count > 1 && *arguments[count - 1] == '/' ? strstr(arguments[count - 1], "/.git/") : NULL;
    return file && !strstr(file, "/hooks/") && !names_a_message_hook(arguments) && !is_git(child);
}
