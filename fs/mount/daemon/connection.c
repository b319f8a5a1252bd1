#include "fs/mount/daemon/connection.h"

#include "fs/handover/leftovers.h"
#include "fs/mount/cache/notifier.h"
#include "fs/mount/daemon/supervisor.h"
#include "fs/mount/ops/operations.h"
#include "fs/mount/relay/relay.h"
#include "fs/tree/mounts.h"
#include "fs/util/text.h"

#include <linux/fuse.h>
#include <sys/ioctl.h>

/* Headers before Linux 6.9 have no name for it. */
enum { NOTIFY_RESEND = 7 };

static struct connection {
    int device; /* keeps the mount alive. No request is read from it */
    uint32_t init_size;
    uint64_t init[32];
} * connection;
HANDED_OVER(struct connection, 264);

static char *fuse_complaint;

static void keep_complaint(enum fuse_log_level level G_GNUC_UNUSED, const char *format, va_list arguments)
{
    /* libfuse logs one line in several pieces. */
    g_autofree char *piece = g_strdup_vprintf(format, arguments);
    g_autofree char *before = fuse_complaint;
    fuse_complaint = g_strconcat(before ?: "", piece, NULL);
}

static bool has_option(char **options, const char *wanted)
{
    for (; options && *options; options++) {
        g_auto(GStrv) each = g_strsplit(*options, ",", -1);
        if (g_strv_contains((const char *const *)each, wanted))
            return true;
    }
    return false;
}

int connection_prepare(const struct daemon_options *options, const struct tree *tree, char **why)
{
    if (has_option(options->fuse_options, "auto_unmount"))
        return explain(why, -EINVAL,
                       "-o auto_unmount would leave the tree unguarded after a crash. Leave it out");
    mount.for_others =
        has_option(options->fuse_options, "allow_other") || has_option(options->fuse_options, "allow_root");
    g_autofree char *own = NULL;
    g_autofree char *source = g_strconcat("fsname=", tree->repo, NULL);
    fuse_opt_add_opt_escaped(&own, source);
    fuse_opt_add_opt(&own, "subtype=axisfs");
    /* The kernel walks cached names without asking us, so it has to check the permissions on the way. */
    if (mount.for_others)
        fuse_opt_add_opt(&own, "default_permissions");

    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    fuse_opt_add_arg(&arguments, "axisfs");
    for (char **option = options->fuse_options; option && *option; option++) {
        fuse_opt_add_arg(&arguments, "-o");
        fuse_opt_add_arg(&arguments, *option);
    }
    fuse_opt_add_arg(&arguments, "-o");
    fuse_opt_add_arg(&arguments, own);
    fuse_set_log_func(keep_complaint);
    mount.session = fuse_session_new(&arguments, &operations, sizeof operations, NULL);
    fuse_set_log_func(NULL);
    fuse_opt_free_args(&arguments);
    return mount.session ? 0
                         : explain(why, -EINVAL, "%s. See: man mount.fuse3",
                                   fuse_complaint ? g_strstrip(fuse_complaint) : "bad -o option");
}

/* Of the axisfs mount that is uppermost at this place; 0 if there is none. */
static dev_t device_at(const char *point)
{
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    const struct mounted *there = mounts_find(mounts, point);
    return there && there->axisfs && same(there->point, point) ? there->device : 0;
}

/*
 * Each server reads from a clone of its own. Closing that fails the requests that were read from it and not
 * answered, which is what keeps their callers from hanging on a kernel that cannot resend.
 */
static int clone_device(void)
{
    AUTO_FD clone = open("/dev/fuse", O_RDWR | O_CLOEXEC | O_NONBLOCK);
    uint32_t original = (uint32_t)connection->device;
    return ioctl(clone, FUSE_DEV_IOC_CLONE, &original) == 0 ? take_fd(&clone)
                                                            : fcntl(connection->device, F_DUPFD_CLOEXEC, 0);
}

bool connection_mount(const char *mountpoint)
{
    if (fuse_session_mount(mount.session, mountpoint) != 0)
        return false;
    connection = handover_single(PIECE_SESSION, sizeof *connection);
    connection->device = fcntl(fuse_session_fd(mount.session), F_DUPFD_CLOEXEC, 0);
    AUTO_FD clone = clone_device();
    dup3(clone, fuse_session_fd(mount.session), O_CLOEXEC);
    supervision->device = device_at(mountpoint);
    return true;
}

void connection_recall_requests(void)
{
    connection = handover_single(PIECE_SESSION, sizeof *connection);
    struct fuse_out_header resend = {.len = sizeof resend, .error = NOTIFY_RESEND};
    (void)!write(leftover_claim(connection->device), &resend, sizeof resend);
}

bool connection_adopt(void)
{
    g_autofree char *name = g_strdup_printf("/dev/fd/%d", clone_device());
    if (fuse_session_mount(mount.session, name) != 0)
        return false;
    /* libfuse has to see it. The kernel ignores the second answer. */
    struct connection copy = *connection;
    fuse_session_process_buf(mount.session, &(struct fuse_buf){.mem = copy.init, .size = copy.init_size});
    return true;
}

void connection_note_init(const void *request, size_t size)
{
    connection->init_size = (uint32_t)MIN(size, sizeof connection->init);
    memcpy(connection->init, request, connection->init_size);
    supervision->phase = PHASE_SERVING;
}

bool connection_is_at(const char *mountpoint)
{
    return device_at(mountpoint) == supervision->device;
}

void connection_unmount(const char *mountpoint)
{
    /* Nobody is left to answer what unmounting may ask. That fails only once nobody has the device open. */
    notifier_stop();
    relay_stop();
    AUTO_FD nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup3(nothing, fuse_session_fd(mount.session), O_CLOEXEC);
    close(take_fd(&connection->device));
    detach_mount(mountpoint, true);
}
