#include "fs/mount/daemon/restart.h"

#include "fs/agent/process.h"
#include "fs/gate/section.h"
#include "fs/mount/daemon/loop.h"
#include "fs/mount/daemon/supervisor.h"
#include "fs/mount/session/program.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <poll.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

enum { PROBE_PATIENCE = 10000 /* ms */ };

static _Atomic bool considering;

static bool maps_from(dev_t device)
{
    g_autoptr(GString) maps = process_file(getpid(), "maps");
    g_autofree char *column = g_strdup_printf(" %02x:%02x ", major(device), minor(device));
    return maps && strstr(maps->str, column);
}

int restart_probe_main(void)
{
    struct handover_head *head = handover_attach(STDIN_FILENO);
    if (!head)
        return EXIT_FAILURE;
    struct supervision *state = supervision_in(head);
    if (head->format != HANDOVER_FORMAT)
        g_snprintf(state->why, sizeof state->why,
                   "the mount hands over in format %u, and it reads only format %d", head->format,
                   HANDOVER_FORMAT);
    else if (head->incomplete)
        g_strlcpy(state->why, "the mount could not keep all that a successor needs, as under a low ulimit -f",
                  sizeof state->why);
    else if (maps_from((dev_t)state->device))
        g_strlcpy(state->why,
                  "it or a library of its lies inside that mount, where it could not be loaded meanwhile",
                  sizeof state->why);
    else
        return EXIT_SUCCESS;
    return EXIT_FAILURE;
}

/* Here, and not in the command, since the daemon's environment may lack what the program needs to start. */
static bool can_take_over(int program)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, handover_fd(), STDIN_FILENO);
    pid_t child;
    int error =
        posix_spawn(&child, fd_path(program).text, &files, NULL, (char *[]){PROBE_NAME, NULL}, environ);
    posix_spawn_file_actions_destroy(&files);
    if (error)
        return false;
    AUTO_FD watch = process_watch(child);
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = watch, .events = POLLIN}, 1, PROBE_PATIENCE)) != 1)
        kill(child, SIGKILL);
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status == 0;
}

static void *consider(void *unused G_GNUC_UNUSED)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", supervision->requester);
    AUTO_FD program = open(link, O_PATH | O_CLOEXEC);
    AUTO_FD former = open(OWN_PROGRAM, O_PATH | O_CLOEXEC);
    g_strlcpy(supervision->why, "it does not start in the daemon's environment", sizeof supervision->why);
    uint32_t asked = RESTART_ASKED;
    if (!can_take_over(program)) {
        considering = false;
        supervision->restart = RESTART_FAILED;
        return NULL;
    }
    supervision->program = program;
    supervision->former = former;
    /* The command may have given up. */
    if (atomic_compare_exchange_strong(&supervision->restart, &asked, RESTART_BEGUN)) {
        loop_drain();
        uint32_t serving = PHASE_SERVING;
        if (atomic_compare_exchange_strong(&supervision->phase, &serving, PHASE_HANDING_OVER))
            _exit(EXIT_SUCCESS);
    }
    considering = false;
    return NULL;
}

void restart_consider(void)
{
    if (supervision->restart != RESTART_ASKED || atomic_exchange(&considering, true))
        return;
    pthread_t thread;
    start_thread(consider, NULL, &thread);
    pthread_detach(thread);
}

static void log_event(const char *event, const char *detail)
{
    struct section section = SECTION;
    while (section_next(&section))
        lockdb_log(guard.db,
                   &(struct event){.event = event, .agent = "axisfs", .path = "", .detail = detail});
}

void restart_log(void)
{
    int status = supervision->status;
    g_autofree char *how = WIFSIGNALED(status) ? g_strdup_printf("got signal %d", WTERMSIG(status))
                                               : g_strdup_printf("ended with status %d", WEXITSTATUS(status));
    g_autofree char *crash =
        g_strdup_printf("process %d, which served %s, %s; %s", supervision->crashed, guard.mountpoint, how,
                        supervision->gives_up ? "that is one crash too many, so the mount stays closed"
                                              : "another took over");
    g_autofree char *restart = g_strdup_printf("axisfs " AXISFS_VERSION " took %s over", guard.mountpoint);
    if (supervision->crashed) {
        log_event("crashed", crash);
        say("%s", crash);
    } else if (supervision->restart == RESTART_BEGUN) {
        log_event("restarted", restart);
    }
    supervision->crashed = 0;
}

void restart_conclude(void)
{
    AUTO_FD former G_GNUC_UNUSED = take_fd(&supervision->former);
    if (supervision->restart == RESTART_BEGUN)
        supervision->restart = RESTART_DONE;
    else if (supervision->restart == RESTART_REVERSED)
        supervision->restart = RESTART_FAILED;
    restart_consider();
}
