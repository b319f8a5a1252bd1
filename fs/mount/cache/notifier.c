/*
 * Invalidating an entry waits, uninterruptibly, for its directory's lock, and dropping a page for that
 * page's. A request that the server has yet to answer may hold either. A server killed at such a moment would
 * never finish dying, so none could take over. So another process does the waiting, on a descriptor of its
 * own. If the whole daemon dies, the kernel fails the requests that it had read, and this process fails the
 * others.
 */
#include "fs/mount/cache/notifier.h"

#include "fs/handover/leftovers.h"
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
enum { ENTRIES, PAGES, DEVICE };

struct message {
    struct fuse_out_header header;
    struct fuse_notify_inval_entry_out entry;
    char name[NAME_MAX + 1];
};

/* The sockets to the child, by its descriptors. They last through a takeover, and so does the child. */
struct channels {
    int fds[DEVICE];
};
HANDED_OVER(struct channels, 8);

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards the one for pages */
/* Otherwise unguarded: the main thread's until the watcher's starts, then that thread's. */
static struct channels *channels;
static int device = -1; /* shared with the child, until it is attached to the mount */
static pid_t child;

static void *fail_requests(void *unused G_GNUC_UNUSED)
{
    static union {
        struct fuse_in_header header;
        char room[(4 << 20) + 4096];
    } request;
    while (poll(&(struct pollfd){.fd = ENTRIES, .events = POLLRDHUP}, 1, -1) < 1) {
    }
    while (read(DEVICE, &request, sizeof request) > 0 || errno == ENOENT || errno == EINTR) {
        struct fuse_out_header reply = {
            .len = sizeof reply, .error = -ENOTCONN, .unique = request.header.unique};
        (void)!write(DEVICE, &reply, sizeof reply);
    }
    return NULL;
}

/* What is too short for a notification is sent back. */
static void *pass_on(void *given)
{
    int channel = GPOINTER_TO_INT(given);
    struct message message;
    for (ssize_t size; (size = recv(channel, &message, sizeof message, 0)) > 0;)
        (void)!write((size_t)size < sizeof message.header ? channel : DEVICE, &message, (size_t)size);
    return NULL;
}

void notifier_main(void)
{
    prctl(PR_SET_NAME, NOTIFIER_NAME);
    signal(SIGTERM, SIG_IGN);
    pthread_t failing, pages;
    start_thread(fail_requests, NULL, &failing);
    pthread_detach(failing);
    start_thread(pass_on, GINT_TO_POINTER(PAGES), &pages);
    pass_on(GINT_TO_POINTER(ENTRIES));
    pthread_join(pages, NULL);
    _exit(0);
}

static bool echoes(int channel)
{
    /* An echo that a predecessor never read may come first. */
    pid_t call = getpid(), echo = 0;
    bool open = TEMP_FAILURE_RETRY(send(channel, &call, sizeof call, MSG_NOSIGNAL)) > 0;
    while (open && echo != call)
        open = TEMP_FAILURE_RETRY(recv(channel, &echo, sizeof echo, 0)) > 0;
    return open;
}

static void spawn(const int *own_ends)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, own_ends[ENTRIES], ENTRIES);
    posix_spawn_file_actions_adddup2(&files, own_ends[PAGES], PAGES);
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
static void replace(void)
{
    int own_ends[DEVICE];
    HOLD(&mutex);
    for (int i = 0; i < DEVICE; i++) {
        int ends[2] = {-1, -1};
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
        AUTO_FD former G_GNUC_UNUSED = channels->fds[i];
        channels->fds[i] = ends[0];
        own_ends[i] = ends[1];
    }
    device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    spawn(own_ends);
    close_fd(&own_ends[ENTRIES]);
    close_fd(&own_ends[PAGES]);
    if (!echoes(channels->fds[ENTRIES])) {
        close_fd(&device);
        device = -1;
    }
}

void notifier_spawn(void)
{
    channels = handover_single(PIECE_NOTIFIER, sizeof *channels);
    *channels = (struct channels){{-1, -1}};
    replace();
}

void notifier_load(void)
{
    channels = handover_single(PIECE_NOTIFIER, sizeof *channels);
    leftover_claim(channels->fds[ENTRIES]);
    leftover_claim(channels->fds[PAGES]);
}

void notifier_stop(void)
{
    shutdown(channels->fds[ENTRIES], SHUT_RDWR);
    shutdown(channels->fds[PAGES], SHUT_RDWR);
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
    TEMP_FAILURE_RETRY(send(channels->fds[ENTRIES], &message, message.header.len, MSG_NOSIGNAL));
}

bool notifier_wait(void)
{
    g_assert(!names_held());
    if (echoes(channels->fds[ENTRIES]))
        return true;
    if (child > 0)
        waitpid(child, NULL, 0);
    child = 0;
    replace();
    notifier_start();
    return false;
}

void notifier_drop_pages(fuse_ino_t node)
{
    struct {
        struct fuse_out_header header;
        struct fuse_notify_inval_inode_out inode;
    } message = {{sizeof message, FUSE_NOTIFY_INVAL_INODE, 0}, {.ino = node}};
    mutex_lock(&mutex);
    int channel = channels->fds[PAGES];
    bool dropped =
        TEMP_FAILURE_RETRY(send(channel, &message, sizeof message, MSG_NOSIGNAL)) > 0 && echoes(channel);
    mutex_unlock(&mutex);
    /* Stale pages would do more harm than the slight risk. */
    if (!dropped)
        fuse_lowlevel_notify_inval_inode(mount.session, node, 0, 0);
}
