#include "fs/mount/daemon/supervisor.h"

#include "fs/mount/session/program.h"
#include "fs/util/child.h"
#include "fs/util/path.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* So many crashes within so many seconds end the mount, as do so many in a row before anything is served. */
enum { MOST_CRASHES = 3, WITHIN = 10 };

struct supervision *supervision;
static pid_t self;

pid_t supervisor_pid(void)
{
    return self;
}

void supervisor_follow(void)
{
    if (!child_follow(self))
        _exit(EXIT_FAILURE);
}

/* Returns its status. `ending` is the last signal that asked the daemon to end, which each server has to get.
 */
static int await_server(pid_t server, const sigset_t *signals, int *ending)
{
    int status = 0;
    for (int number = *ending; waitpid(server, &status, WNOHANG) == 0; number = sigwaitinfo(signals, NULL)) {
        if (number <= 0 || number == SIGCHLD)
            continue;
        kill(server, number);
        *ending = number == SIGNAL_RESTART ? *ending : number;
    }
    return status;
}

static void note_crash(pid_t server, int status)
{
    static int64_t times[MOST_CRASHES];
    static unsigned count, in_a_row;
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    int64_t time = times[count++ % MOST_CRASHES] = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    in_a_row = supervision->phase == PHASE_SERVING ? 0 : in_a_row + 1;
    supervision->crashed = server;
    supervision->status = status;
    supervision->gives_up = in_a_row >= MOST_CRASHES ||
                            (count >= MOST_CRASHES && time < times[count % MOST_CRASHES] + WITHIN * 1000L);
}

/* Returns if that fails. The next server marks the descriptors close-on-exec again. */
static void become(int program, const char *mountpoint)
{
    g_auto(GStrv) descriptors = list_directory(AT_FDCWD, "/proc/self/fd");
    for (char **name = descriptors; *name; name++)
        fcntl((int)strtol(*name, NULL, 10), F_SETFD, 0);
    g_autofree char *memory = g_strdup_printf("%d", handover_fd());
    fexecve(program, (char *[]){DAEMON_NAME, (char *)mountpoint, memory, NULL}, environ);
    g_strlcpy(supervision->why, g_strerror(errno), sizeof supervision->why);
    supervision->restart = RESTART_REVERSED;
}

static void choose_next(pid_t server, int status, const char *mountpoint, int ending)
{
    bool hands_over = supervision->phase == PHASE_HANDING_OVER;
    bool goes_back = supervision->phase == PHASE_TAKING_OVER && supervision->restart == RESTART_BEGUN;
    if (!hands_over && !goes_back)
        note_crash(server, status);
    supervision->phase = PHASE_TAKING_OVER;
    if (!hands_over && !goes_back)
        return;
    supervision->restart = goes_back ? RESTART_REVERSED : RESTART_BEGUN;
    /* Blocked, and so kept for the next program. */
    kill(self, ending);
    become(goes_back ? supervision->former : supervision->program, mountpoint);
}

void supervisor_run(struct handover_head *head, const char *mountpoint)
{
    static const int heard[] = {SIGINT, SIGTERM, SIGHUP, SIGNAL_UNMOUNTED, SIGNAL_RESTART, SIGCHLD};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(heard); i++)
        sigaddset(&signals, heard[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    supervision = supervision_in(head);
    self = getpid();
    for (int ending = 0;;) {
        pid_t server = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
        if (server == 0)
            break;
        int status = server < 0 ? -1 : await_server(server, &signals, &ending);
        if (supervision->phase == PHASE_MOUNTING || supervision->phase == PHASE_ENDING ||
            supervision->gives_up || head->incomplete)
            _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
        choose_next(server, status, mountpoint, ending);
    }
    supervisor_follow();
}
