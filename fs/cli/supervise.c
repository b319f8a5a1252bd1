/*
 * `run` cannot exec its command: an agent is known by its ancestors, and orphans keep theirs only beneath a
 * subreaper. So it stays, and passes on signals, stops and the exit status.
 */
#include "fs/cli/supervise.h"

#include "fs/cli/group_signal.h"
#include "fs/util/child.h"
#include "fs/util/text.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

static _Noreturn void execute(char **command, pid_t parent, const sigset_t *mask, void (*on_child)(int))
{
    /* SIGKILL cannot be passed on, and the command must not go on without its name. */
    if (!child_follow(parent))
        _exit(CANNOT_EXECUTE);
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    int error = errno;
    say("cannot run %s: %s", command[0], error == ENOENT ? "no such program" : g_strerror(error));
    _exit(error == ENOENT ? NOT_FOUND : CANNOT_EXECUTE);
}

static void suffer(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

static void pass_on(const siginfo_t *sent, pid_t child)
{
    int number = sent->si_signo, to_group = group_signal_seen(number);
    /* The terminal signals the whole group, but its hangup goes to the session's leader alone. */
    if (to_group < 0)
        to_group =
            sent->si_code == SI_KERNEL && !(getsid(0) == getpid() && (number == SIGHUP || number == SIGCONT));
    pid_t group = getpgid(child);
    /* A command that made a group of its own would, in our place, have led ours already. */
    if (to_group && group == child && getpgrp() == getpid())
        kill(-group, number);
    else if (!to_group && sent->si_pid != child)
        kill(child, number);
}

/* The shell that started us sees a stop only if we stop. */
static void stop_alike(pid_t child, int number)
{
    AUTO_FD terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    pid_t group = getpgid(child), foreground = tcgetpgrp(terminal);
    /* SIGSTOP away from the terminal is a debugger's, which will continue only the command. */
    if (number == SIGSTOP && foreground != group && foreground != getpgrp())
        return;
    suffer(number);
    /* `fg` gives the terminal to our group. An interactive shell has left that, and expects it back. */
    if (group != getpgrp() && tcgetpgrp(terminal) == getpgrp())
        tcsetpgrp(terminal, group);
}

/* Reaps orphans too. True once the command has ended. */
static bool reap(pid_t child, int *status)
{
    for (pid_t pid; (pid = waitpid(-1, status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid == child && !WIFSTOPPED(*status))
            return true;
        if (pid == child)
            stop_alike(child, WSTOPSIG(*status));
    }
    return false;
}

/* The other end of a pipe must see it close when the command closes it. */
static void let_go_of_streams(void)
{
    closefrom(0);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        (void)!open("/dev/null", O_RDWR);
}

int supervise(char **command)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t self = getpid(), child = fork();
    if (child == 0)
        execute(command, self, &before, on_child);
    if (child < 0) {
        say("cannot start %s: %s", command[0], g_strerror(errno));
        return W_EXITCODE(CANNOT_EXECUTE, 0);
    }
    let_go_of_streams();
    group_signal_start();

    int status = 0;
    for (bool ended = false; !ended;) {
        siginfo_t sent;
        int number = sigwaitinfo(&all, &sent);
        if (number == SIGCHLD)
            ended = reap(child, &status);
        else if (number > 0)
            pass_on(&sent, child);
    }
    group_signal_stop();
    return status;
}

int end_alike(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    suffer(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}
