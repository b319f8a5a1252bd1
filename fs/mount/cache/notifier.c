/*
 * Invalidating an entry waits, uninterruptibly, for its directory's lock, and a request that the daemon has
 * yet to answer may hold that. A daemon killed at such a moment would never finish dying, and its callers
 * would hang with it. So a second process does the waiting, on a descriptor of its own. When the daemon
 * dies, the kernel fails the requests that it had read, and this process fails the others.
 */
#include "fs/mount/cache/notifier.h"

#include "fs/mount/cache/node.h"
#include "fs/mount/session/program.h"

#include <limits.h>
#include <linux/fuse.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* The child's descriptors. */
enum { CHANNEL = 0, DEVICE = 1 };

struct message {
    struct fuse_out_header header;
    struct fuse_notify_inval_entry_out entry;
    char name[NAME_MAX + 1];
};

/* Unguarded: the main thread's until the watcher's starts, then that thread's. */
static int channel = -1;
static int device = -1; /* shared with the child, until it is attached to the mount */
static pid_t child;

static void *fail_requests(void *unused G_GNUC_UNUSED)
{
    static union {
        struct fuse_in_header header;
        char room[(4 << 20) + 4096];
    } request;
    while (poll(&(struct pollfd){.fd = CHANNEL, .events = POLLRDHUP}, 1, -1) < 1) {
    }
    while (read(DEVICE, &request, sizeof request) > 0 || errno == ENOENT || errno == EINTR) {
        struct fuse_out_header reply = {
            .len = sizeof reply, .error = -ENOTCONN, .unique = request.header.unique};
        (void)!write(DEVICE, &reply, sizeof reply);
    }
    return NULL;
}

void notifier_main(void)
{
    prctl(PR_SET_NAME, NOTIFIER_NAME);
    signal(SIGTERM, SIG_IGN);
    pthread_t thread;
    start_thread(fail_requests, NULL, &thread);
    pthread_detach(thread);
    struct message message;
    for (ssize_t size; (size = recv(CHANNEL, &message, sizeof message, 0)) > 0;)
        (void)!write(size == 1 ? CHANNEL : DEVICE, &message, (size_t)size);
    _exit(0);
}

static bool echoes(void)
{
    char echo = 0;
    return TEMP_FAILURE_RETRY(send(channel, &echo, 1, MSG_NOSIGNAL)) == 1 &&
           TEMP_FAILURE_RETRY(recv(channel, &echo, 1, 0)) == 1;
}

static void spawn(int own_end)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, own_end, CHANNEL);
    posix_spawn_file_actions_adddup2(&files, device, DEVICE);
    posix_spawn_file_actions_addclosefrom_np(&files, DEVICE + 1);
    /* Out of reach of signals meant for the daemon, by process group or by name. */
    posix_spawnattr_t settings;
    posix_spawnattr_init(&settings);
    posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSID);
    if (posix_spawn(&child, OWN_PROGRAM, &files, &settings, (char *[]){NOTIFIER_NAME, NULL}, environ) != 0)
        child = 0;
    posix_spawnattr_destroy(&settings);
    posix_spawn_file_actions_destroy(&files);
}

/* Not a fork, whose child would inherit the locks that other threads hold. */
void notifier_spawn(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    close_fd(&channel);
    channel = ends[0];
    device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    spawn(ends[1]);
    close(ends[1]);
    if (!echoes()) {
        close_fd(&device);
        device = -1;
    }
}

bool notifier_start(void)
{
    uint32_t session = (uint32_t)fuse_session_fd(mount.session);
    AUTO_FD shared = take_fd(&device);
    return ioctl(shared, FUSE_DEV_IOC_CLONE, &session) == 0;
}

void notifier_send(fuse_ino_t parent, const char *name)
{
    g_assert(!names_held());
    struct message message = {.header.error = FUSE_NOTIFY_INVAL_ENTRY, .entry = {.parent = parent}};
    message.entry.namelen = (uint32_t)MIN(g_strlcpy(message.name, name, sizeof message.name), NAME_MAX);
    message.header.len = offsetof(struct message, name) + message.entry.namelen + 1;
    TEMP_FAILURE_RETRY(send(channel, &message, message.header.len, MSG_NOSIGNAL));
}

bool notifier_wait(void)
{
    g_assert(!names_held());
    if (echoes())
        return true;
    if (child > 0)
        waitpid(child, NULL, 0);
    child = 0;
    notifier_spawn();
    notifier_start();
    return false;
}
