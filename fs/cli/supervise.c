/*
 * `run` cannot exec its command: an agent is known by its ancestors, and orphans keep theirs only beneath a
 * subreaper. So it stays, and passes on signals, stops and the exit status.
 */
#include "fs/cli/cli.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

static _Noreturn void execute(char **command, pid_t parent, const sigset_t *mask, void (*on_child)(int))
{
    /* SIGKILL cannot be passed on, and the command must not go on without its name. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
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

/* The terminal signals the whole process group, and so does a command that stops itself. */
static bool child_got_it_too(const siginfo_t *sent, pid_t child)
{
    /* A hangup, though, goes to the session's leader alone. */
    if (sent->si_code == SI_KERNEL)
        return !(getsid(0) == getpid() && (sent->si_signo == SIGHUP || sent->si_signo == SIGCONT));
    return sent->si_pid == child;
}

/* Reaps orphans too. True once the command has ended. */
static bool reap(pid_t child, int *status)
{
    for (pid_t pid; (pid = waitpid(-1, status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid == child && !WIFSTOPPED(*status))
            return true;
        /* The shell that started us sees a stop only if we stop. SIGSTOP is a debugger's, undone by pid. */
        if (pid == child && (WSTOPSIG(*status) != SIGSTOP || tcgetpgrp(STDIN_FILENO) == getpgrp()))
            suffer(WSTOPSIG(*status));
    }
    return false;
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
    /* A reader must see the end of a pipe when the command closes it. */
    close(STDOUT_FILENO);
    (void)!open("/dev/null", O_WRONLY);

    int status = 0;
    for (siginfo_t sent;;) {
        int number = sigwaitinfo(&all, &sent);
        if (number == SIGCHLD && reap(child, &status))
            return status;
        if (number > 0 && number != SIGCHLD && !child_got_it_too(&sent, child))
            kill(child, number);
    }
}

int end_alike(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    suffer(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}
