/* Starting a daemon as a program of its own, so that nothing that is aimed at its starter hits the mount. */
#include "fs/cli/background.h"

#include "fs/cli/inheritance.h"
#include "fs/cli/link.h"
#include "fs/cli/mounting.h"
#include "fs/cli/options.h"
#include "fs/mount/daemon/daemon.h"
#include "fs/mount/session/program.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/wait.h>

/* The daemon's descriptors. Its options are not arguments, where ps would show an agent's name. */
enum { OPTIONS = STDIN_FILENO, REPORT = STDERR_FILENO + 1, MOST_OPTIONS = 1 << 22 };

static int report = -1; /* to the command that waits for this daemon */

static int pack_options(const struct daemon_options *options)
{
    g_autofree char *packed = options_pack(options);
    AUTO_FD file = memfd_create("options", MFD_CLOEXEC);
    return pwrite(file, packed, strlen(packed), 0) == (ssize_t)strlen(packed) ? take_fd(&file) : -1;
}

static _Noreturn void exec_daemon(const struct daemon_options *options, int pipe_end)
{
    /* Twice, so that the daemon is nobody's child and can never get a terminal. */
    if (setsid() < 0 || fork() != 0)
        _exit(0);
    shed_inheritance();
    int packed = pack_options(options);
    if (packed >= 0 && dup2(packed, OPTIONS) >= 0 && dup2(pipe_end, REPORT) >= 0 &&
        fcntl(OPTIONS, F_SETFD, 0) == 0 && fcntl(REPORT, F_SETFD, 0) == 0) {
        closefrom(REPORT + 1);
        execve(OWN_PROGRAM, (char *[]){DAEMON_NAME, (char *)options->mountpoint, NULL}, daemon_environment());
    }
    say("cannot start the daemon: %s", g_strerror(errno));
    _exit(STATUS_ERROR);
}

int start_in_background(const struct daemon_options *options)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0) {
        say("cannot start the daemon: %s", g_strerror(errno));
        return STATUS_ERROR;
    }
    if (child == 0)
        exec_daemon(options, ends[1]);
    close(ends[1]);
    waitpid(child, NULL, 0);
    AUTO_FD from_daemon = ends[0];
    char status;
    struct statfs disk;
    if (TEMP_FAILURE_RETRY(read(from_daemon, &status, 1)) == 1 &&
        (status || statfs(options->mountpoint, &disk) == 0))
        return status;
    say("the daemon ended before the mount answered. To see why, mount with --foreground");
    return STATUS_ERROR;
}

static void on_mounted(const char *point)
{
    name_those_beneath(point);
    AUTO_FD nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    (void)!write(report, &(char){STATUS_DONE}, 1);
    close(take_fd(&report));
}

int background_main(const char *mountpoint)
{
    /* The kernel has named us after OWN_PROGRAM. */
    prctl(PR_SET_NAME, "axisfs");
    static struct daemon_options options = {.uncover = uncover, .mounted = on_mounted};
    g_autoptr(GString) packed =
        fcntl(REPORT, F_SETFD, FD_CLOEXEC) == 0 ? read_all(OPTIONS, MOST_OPTIONS) : NULL;
    if (!packed || !options_unpack(packed->str, &options))
        usage_error(DAEMON_NAME " is for axisfs mount to start");
    report = REPORT;
    options.mountpoint = mountpoint;
    char status = (char)daemon_run(&options);
    (void)!write(report, &status, 1);
    return status;
}
