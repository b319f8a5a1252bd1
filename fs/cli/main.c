/* Choosing the command, and its options. */
#include "fs/cli/background.h"
#include "fs/cli/commands.h"
#include "fs/cli/options.h"
#include "fs/mount/cache/notifier.h"
#include "fs/mount/daemon/daemon.h"
#include "fs/mount/daemon/restart.h"
#include "fs/mount/session/program.h"
#include "fs/util/text.h"

#include <stdio.h>
#include <stdlib.h>

static const struct command {
    const char *name;
    int (*run)(char **arguments);
    const char *usage, *summary;
} commands[] = {
    {"start", command_start, "[--agent NAME] [--intent TEXT] [--] PROGRAM [ARGUMENT...]",
     "Start an agent that uses git as if it were alone, mounting the tree if need be"},
    {"run", command_run, "[--agent NAME] [--intent TEXT] -- COMMAND...",
     "Run a command as one agent, mounting the tree if need be"},
    {"mount", command_mount,
     "[--agent NAME] [--ttl 30m] [--fold-names] [--own-view] [--foreground] [-o FUSE_OPTION] REPO "
     "[MOUNTPOINT]",
     "Mount a repository, over its own path unless MOUNTPOINT is given"},
    {"unmount", command_unmount, "MOUNTPOINT", "End a mount"},
    {"mounts", command_mounts, "[--json]", "List your mounts, and the processes that serve them"},
    {"restart", command_restart, "[MOUNTPOINT]",
     "Hand a mount over to this axisfs, unnoticed by those who work in it"},
    {"status", command_status, "[--json] [PATH...]", "List the uncommitted work, by owner"},
    {"diff", command_diff, "[--agent NAME | --all] [PATH...]", "Print one agent's work as a patch"},
    {"commit", command_commit, "[--agent NAME] [--branch BRANCH] -m MESSAGE [PATH...]",
     "Commit one agent's work, and nothing else"},
    {"discard", command_discard, "[--agent NAME] [PATH...]", "Put one agent's files back as it found them"},
    {"history", command_history, "[--json] [--forget] [PATH...]",
     "List the uncommitted versions that were replaced"},
    {"restore", command_restore, "[--to DIRECTORY] ID [PATH...]", "Bring back what a command replaced"},
    {"locks", command_locks, "[--json] [PATH...]", "List who holds what"},
    {"lock", command_lock, "[--intent TEXT] [--wait DURATION] PATH...",
     "Lock files or reserve directories, all or none"},
    {"unlock", command_unlock, "[--force] (--all | --holder NAME | PATH...)", "Release locks"},
    {"wait", command_wait, "[--timeout 5m] PATH...", "Wait until no other agent holds these paths"},
    {"log", command_log, "[--json] [--follow]", "Show who took, was refused, released or forced what"},
    {"agents", command_agents, "[--json]", "List the live agents"},
    {"watch", command_watch, "", "Show agents, their files and the latest refusals, live"},
    {"share", command_share, "[worktrees | off | [--new] [--project NAME] postgresql://USER@HOST/DATABASE]",
     "Share locks with other worktrees, or with clones on other machines"},
    {"doctor", command_doctor, "", "Check this machine and this tree, with a cure for each problem"},
    {"hook", command_hook, "claude|codex|copilot|cursor|gemini|opencode [--print-config]",
     "Answer an agent program's tool event, so that its model sees refusals"},
};

static const struct command *chosen;

void usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char message[1024];
    g_vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    say("%s. See: axisfs %s%s--help", message, chosen ? chosen->name : "", chosen ? " " : "");
    /* Not exit: the caller's cleanups never run, and nothing has been printed that needs flushing. */
    _exit(STATUS_USAGE);
}

GStrv parse_options(char **arguments, const GOptionEntry *options, unsigned fewest, unsigned most)
{
    gboolean help = false;
    GStrv rest = NULL;
    const GOptionEntry common[] = {{"help", 'h', 0, G_OPTION_ARG_NONE, &help, "Show this help", NULL},
                                   {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &rest, NULL, NULL},
                                   {0}};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    /* What follows run's COMMAND is that command's. */
    g_option_context_set_strict_posix(context, chosen->run == command_run || chosen->run == command_start);
    if (options)
        g_option_context_add_main_entries(context, options, NULL);
    g_option_context_add_main_entries(context, common, NULL);
    g_auto(GStrv) copy = g_strdupv(arguments);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse_strv(context, &copy, &error))
        usage_error("%s", error->message);
    g_autofree char *usage = g_strchomp(g_strjoin(" ", "axisfs", chosen->name, chosen->usage, NULL));
    if (help) {
        g_autofree char *text = g_option_context_get_help(context, true, NULL);
        printf("Usage: %s\n\n%s.\n\n%s\n", usage, chosen->summary,
               strstr(g_strchomp(text), "Options:") ?: "");
        _exit(fflush(stdout) ? STATUS_ERROR : STATUS_DONE);
    }
    unsigned count = rest ? g_strv_length(rest) : 0;
    if (count < fewest || count > most)
        usage_error("too %s arguments: %s", count < fewest ? "few" : "many", usage);
    return rest ?: g_new0(char *, 1);
}

int64_t duration_option(const char *option, const char *text, int64_t otherwise)
{
    int64_t milliseconds = text ? parse_duration(text) : otherwise;
    if (milliseconds < 0)
        usage_error("%s: \"%.100s\" is not a duration such as 500ms, 30s, 10m or 2h", option, text);
    return milliseconds;
}

void check_agent_option(const char *name)
{
    if (name && !is_agent_name(name))
        usage_error("bad name \"%.100s\": " AGENT_NAME_RULE, name);
}

void check_intent_option(const char *intent)
{
    if (intent && strlen(intent) > LOCKDB_INTENT_MAX)
        usage_error("the intent is longer than the limit of %d bytes", LOCKDB_INTENT_MAX);
}

static void print_help(FILE *stream)
{
    fputs("Usage: axisfs COMMAND [OPTION...]\n\n"
          "Lets several coding agents work in one checkout. An agent's first change to a file locks it.\n\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\nStart each agent with, for example: axisfs start claude\n"
          "A command's options: axisfs COMMAND --help. The version: axisfs --version\n"
          "Exit status: 0 done, 1 error, 2 wrong usage, 75 held by another agent.\n",
          stream);
}

static int dispatch(char **arguments)
{
    if (same(*arguments, "help") && arguments[1])
        return dispatch((char *[]){arguments[1], "--help", NULL});
    if (!*arguments || same(*arguments, "--help") || same(*arguments, "-h") || same(*arguments, "help")) {
        print_help(*arguments ? stdout : stderr);
        return *arguments ? STATUS_DONE : STATUS_USAGE;
    }
    if (same(*arguments, "--version")) {
        puts("axisfs " AXISFS_VERSION);
        return STATUS_DONE;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (same(*arguments, commands[i].name))
            chosen = &commands[i];
    if (!chosen)
        usage_error("there is no command \"%.100s\"", *arguments);
    return chosen->run(arguments);
}

int main(int count, char **arguments)
{
    /* With a standard stream closed, the next file opened would get its messages. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return STATUS_ERROR;
    if (count == 1 && same(*arguments, NOTIFIER_NAME))
        notifier_main();
    if (count == 2 && same(*arguments, DAEMON_NAME))
        return background_main(arguments[1]);
    if (count == 3 && same(*arguments, DAEMON_NAME))
        return daemon_resume(arguments[1], (int)strtol(arguments[2], NULL, 10));
    if (count == 1 && same(*arguments, PROBE_NAME))
        return restart_probe_main();
    int status = dispatch(arguments + (count > 0));
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("cannot write the output: %s", g_strerror(errno));
    return STATUS_ERROR;
}
