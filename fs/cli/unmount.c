#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/mounting.h"
#include "fs/cli/options.h"
#include "fs/mount/daemon/supervisor.h"
#include "fs/tree/mounts.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <poll.h>
#include <sys/syscall.h>

enum { BUSY_PATIENCE = 400, COPY_PATIENCE = 3000, END_PATIENCE = 15000 };

/* Returns a descriptor that is readable once the daemon has ended, if it can be seen from here. */
static int prepare_daemon(const char *point, pid_t *daemon)
{
    AUTO_LINK link = NO_LINK;
    if (link_connect(&link, point) < 0)
        return -1;
    json_decref(link_ask(&link, json_pack("{ss}", "do", "pause")));
    return link_watch_daemon(&link, daemon);
}

static bool ends_within(int daemon, int milliseconds)
{
    return poll(&(struct pollfd){.fd = daemon, .events = POLLIN}, 1, milliseconds) == 1;
}

static char *other_mountpoint(dev_t device)
{
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    for (unsigned i = 0; i < mounts->len; i++) {
        const struct mounted *mount = mounts->pdata[i];
        if (mount->device == device)
            return g_strconcat("the bind mount at ", mount->point, NULL);
    }
    return NULL;
}

/* Every mount namespace made meanwhile, such as a sandbox's, has a copy that keeps the daemon running. */
static int await_daemon(const struct mounted *mount, int daemon, pid_t pid)
{
    if (ends_within(daemon, BUSY_PATIENCE))
        return 0;
    g_autofree char *users = other_mountpoint(mount->device) ?: processes_using(mount->device, pid);
    if (!users)
        syscall(SYS_pidfd_send_signal, daemon, SIGNAL_UNMOUNTED, NULL, 0);
    if (ends_within(daemon, users ? COPY_PATIENCE : END_PATIENCE))
        return 0;
    say("%s is unmounted here, but its daemon (%d) keeps its locks while it serves %s", mount->point, pid,
        users ?: "others");
    return -EBUSY;
}

static int unmount(const struct mounted *mount)
{
    bool dead = mount_is_dead(mount->point);
    pid_t pid = 0;
    AUTO_FD daemon = dead ? -1 : prepare_daemon(mount->point, &pid);
    /* The daemon's own git needs a moment to leave. */
    int64_t deadline = lockdb_now() + BUSY_PATIENCE;
    int error;
    while ((error = detach_mount(mount->point, dead)) == -EBUSY && lockdb_now() < deadline)
        g_usleep(20000);
    if (error == -EBUSY) {
        g_autofree char *users = processes_using(mount->device, pid);
        say("%s is busy, in use by %s. End them, or have them leave it", mount->point,
            users ?: "processes that cannot be seen from here");
    } else if (error) {
        say("cannot unmount %s: %s. Only its owner or root can", mount->point, g_strerror(-error));
    } else if (daemon >= 0) {
        error = await_daemon(mount, daemon, pid);
    }
    return error ? STATUS_ERROR : STATUS_DONE;
}

int command_unmount(char **arguments)
{
    g_auto(GStrv) given = parse_options(arguments, NULL, 1, 1);
    g_autofree char *point = NULL;
    int error = path_resolve(given[0], &point) ?: checked(chdir("/"));
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    const struct mounted *mount = error ? NULL : mounts_find_axisfs(mounts, point);
    if (mount && same(mount->point, point))
        return unmount(mount);
    if (mount)
        say("%s is not a mountpoint. It lies inside the mount at %s", given[0], mount->point);
    else
        say("%s is not an axisfs mount. To list them, run: axisfs mounts", given[0]);
    return STATUS_ERROR;
}
