/* Starting a daemon, for mount and run. */
#include "fs/cli/mounting.h"

#include "fs/cli/background.h"
#include "fs/cli/link.h"
#include "fs/mount/daemon/daemon.h"
#include "fs/tree/mounts.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <sys/file.h>

enum { TURN_PATIENCE = 15000 };

static const char *mountpoint;
static int turn = -1; /* keeps others from mounting at the same place meanwhile */

char *fuse_problem(void)
{
    AUTO_FD device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device < 0 && (errno == ENOENT || errno == ENODEV))
        return g_strdup("there is no /dev/fuse. Run: sudo modprobe fuse. A container needs --device "
                        "/dev/fuse --cap-add SYS_ADMIN");
    if (device < 0)
        return g_strdup_printf(
            "cannot open /dev/fuse: %s. Its mode should be 0666, and a container needs --device /dev/fuse "
            "--cap-add SYS_ADMIN",
            g_strerror(errno));
    g_autofree char *helper = g_find_program_in_path("fusermount3");
    return helper || geteuid() == 0 ? NULL
                                    : g_strdup("fusermount3 is not installed. Install the package fuse3");
}

static void take_turn(void)
{
    g_autofree char *parent = path_parent(mountpoint);
    turn = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Some other program may keep this directory locked for good. */
    for (int64_t deadline = lockdb_now() + TURN_PATIENCE;
         flock(turn, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK && lockdb_now() < deadline;)
        g_usleep(5000);
}

static void end_turn(void)
{
    close_fd(&turn);
    turn = -1;
}

void name_those_beneath(const char *point)
{
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    const struct mounted *mount = mounts_find_axisfs(mounts, point);
    g_autofree char *names = mount ? processes_beneath(point, mount->device) : NULL;
    if (names)
        say("these were in %s before the mount, so they do not go through it and take no locks: %s. In each, "
            "run: cd \"$PWD\"",
            point, names);
}

static void on_mounted(const char *point)
{
    name_those_beneath(point);
    end_turn();
}

static bool is_usable(const char *what, const char *path, const char *cure)
{
    struct stat file;
    int error = stat(path, &file) < 0 ? errno : S_ISDIR(file.st_mode) ? 0 : ENOTDIR;
    if (error)
        say("cannot use %s %s: %s. %s", what, path, g_strerror(error), cure);
    return !error;
}

/* 1 if a live mount is there. */
static int clear_the_way(struct daemon_options *options)
{
    for (;;) {
        g_autoptr(GPtrArray) mounts = mounts_list(0);
        const struct mounted *there = mounts_find(mounts, mountpoint);
        if (!there || !there->axisfs || !same(there->point, mountpoint))
            return 0;
        if (!mount_is_dead(mountpoint))
            return 1;
        int error = detach_mount(mountpoint, true);
        if (error) {
            say("cannot replace the dead mount at %s: %s. Only its owner or root can", mountpoint,
                g_strerror(-error));
            return error;
        }
        options->hurry = true;
    }
}

static int start_in_turn(struct daemon_options *options, bool foreground, bool unless_there)
{
    int found = clear_the_way(options);
    if (found > 0 && !unless_there)
        say("%s is already an axisfs mount. Work inside it, or unmount it first", mountpoint);
    if (found)
        return found > 0 && unless_there ? STATUS_DONE : STATUS_ERROR;
    if (!is_usable("the repository", options->repo, "Give the directory of a checkout") ||
        !is_usable("the mountpoint", mountpoint, "Make it with mkdir"))
        return STATUS_ERROR;
    options->uncover = uncover;
    options->mounted = on_mounted;
    int status = foreground ? daemon_run(options) : start_in_background(options);
    if (status && options->hurry)
        say("the dead mount at %s is gone, so nothing guards that directory now", mountpoint);
    return status;
}

int start_mount(struct daemon_options *options, bool foreground, bool unless_there)
{
    g_autofree char *problem = same(options->mountpoint, "/")
                                   ? g_strdup("cannot mount over /. Go to a project's directory")
                                   : fuse_problem();
    if (problem || chdir("/") < 0) {
        say("%s", problem ?: g_strerror(errno));
        return STATUS_ERROR;
    }
    mountpoint = options->mountpoint;
    take_turn();
    int status = start_in_turn(options, foreground, unless_there);
    end_turn();
    return status;
}
