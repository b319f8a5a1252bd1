/*
 * Nothing in a signal says whether it was sent to one process or to its whole group, and only the first kind
 * must be passed on. So an idle second process stays in the group, and is asked whether it got the signal
 * too. The kernel signals a group's newest member first, so by then it has.
 */
#include "fs/cli/group_signal.h"

#include "fs/agent/process.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { PATIENCE = 2000 };

static pid_t probe;
static int line = -1;

/* Whoever signals `axisfs run` by name must not reach the probe as well. */
static void change_name(void)
{
    static const char name[] = "signal-probe";
    g_autoptr(GString) arguments = process_file(getpid(), "cmdline");
    prctl(PR_SET_NAME, name);
    if (arguments) {
        memset(program_invocation_name, 0, arguments->len);
        g_strlcpy(program_invocation_name, name, arguments->len);
    }
}

static _Noreturn void answer(int asker)
{
    change_name();
    (void)!chdir("/");
    for (unsigned char number; read(asker, &number, 1) == 1;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        bool seen = sigtimedwait(&one, NULL, &(struct timespec){0}) == number;
        (void)!write(asker, &seen, 1);
    }
    _exit(0);
}

void group_signal_start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    probe = fork();
    close(ends[probe == 0 ? 0 : 1]);
    if (probe == 0)
        answer(ends[1]);
    line = ends[0];
}

void group_signal_stop(void)
{
    /* Only while it has not been reaped is the pid still its own. */
    if (probe > 0 && waitpid(probe, NULL, WNOHANG) == 0 && kill(probe, SIGKILL) == 0)
        waitpid(probe, NULL, 0);
    close_fd(&line);
    probe = 0;
    line = -1;
}

int group_signal_seen(int number)
{
    bool seen;
    if (send(line, &(unsigned char){(unsigned char)number}, 1, MSG_NOSIGNAL) == 1 &&
        poll(&(struct pollfd){.fd = line, .events = POLLIN}, 1, PATIENCE) == 1 && read(line, &seen, 1) == 1)
        return seen;
    /* A late answer would be taken for the next one. */
    group_signal_stop();
    return -1;
}
