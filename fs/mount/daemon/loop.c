/*
 * The threads that serve requests. Waking a thread costs more than most requests do, so one worker listens,
 * and keeps polling for a moment after each request. The main thread adds a worker whenever all are busy
 * while requests wait; a worker that finds no work and another listening goes back to sleep.
 */
#include "fs/mount/daemon/loop.h"

#include "fs/mount/daemon/daemon.h"
#include "fs/mount/session/mount.h"

#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum { SPIN = 50 /* µs */, CHECK = 1 /* ms */, MOST_WORKERS = 200 };
/* Headers before Linux 6.6 have no name for it. */
enum { OPCODE_STATX = 52 };

/* No mutex: the descriptors are constant before a worker starts, and the rest is atomic. */
static int device, stop, woke;
static sem_t calls;
static atomic_bool listening, asleep, stopping, signalled;
static atomic_uint awake, busy, parked, served;

static void on_signal(int number)
{
    int saved = errno;
    signalled = number != SIGNAL_UNMOUNTED;
    eventfd_write(stop, 1);
    errno = saved;
}

static int listen_for(struct fuse_buf *buffer)
{
    int size = -EAGAIN;
    for (int64_t until = g_get_monotonic_time() + SPIN; size == -EAGAIN && g_get_monotonic_time() < until;)
        size = fuse_session_receive_buf(mount.session, buffer);
    if (size != -EAGAIN)
        return size;
    poll((struct pollfd[]){{.fd = device, .events = POLLIN}, {.fd = stop, .events = POLLIN}}, 2, -1);
    return -EAGAIN;
}

static void park(void)
{
    awake--;
    parked++;
    while (sem_wait(&calls) < 0) {
    }
}

/* Some builds of libfuse 3.18 never answer STATX. Told that we lack it, the kernel sends GETATTR instead. */
static void answer(const struct fuse_buf *buffer)
{
    const struct fuse_in_header *request = buffer->mem;
    struct fuse_out_header lacking = {.len = sizeof lacking, .error = -ENOSYS, .unique = request->unique};
    if (request->opcode == OPCODE_STATX)
        (void)!write(device, &lacking, sizeof lacking);
    else
        fuse_session_process_buf(mount.session, buffer);
}

static void *work(void *unused G_GNUC_UNUSED)
{
    /* Gives this thread a umask of its own, which it can lend to a caller. */
    unshare(CLONE_FS);
    struct fuse_buf buffer = {0};
    while (!stopping) {
        int size = fuse_session_receive_buf(mount.session, &buffer);
        if (size == -EAGAIN && atomic_exchange(&listening, true)) {
            park();
        } else if (size == -EAGAIN) {
            size = listen_for(&buffer);
            listening = false;
        }
        if (size > 0) {
            busy++;
            if (asleep && atomic_exchange(&asleep, false))
                eventfd_write(woke, 1);
            answer(&buffer);
            served++;
            busy--;
        } else if (size != -EAGAIN && size != -EINTR) {
            eventfd_write(stop, 1);
            break;
        }
    }
    free(buffer.mem);
    return NULL;
}

static void add_worker(GArray *threads)
{
    pthread_t thread;
    if (parked > 0) {
        parked--;
        awake++;
        sem_post(&calls);
    } else if (threads->len < MOST_WORKERS) {
        awake++;
        if (pthread_create(&thread, NULL, work, NULL) == 0)
            g_array_append_val(threads, thread);
        else
            awake--;
    }
}

static void supervise(GArray *threads)
{
    struct pollfd sources[] = {{.fd = stop, .events = POLLIN}, {.fd = woke, .events = POLLIN}};
    for (unsigned seen = 0; !sources[0].revents;) {
        /* Announced before the look at `busy`; a worker does the reverse. One sees the other. */
        asleep = seen == served;
        bool idle = asleep && busy == 0;
        seen = served;
        poll(sources, 2, idle ? -1 : CHECK);
        if (sources[1].revents)
            eventfd_read(woke, &(eventfd_t){0});
        else if (busy >= awake && poll(&(struct pollfd){.fd = device, .events = POLLIN}, 1, 0) == 1)
            add_worker(threads);
    }
}

bool loop_run(void (*before_stopping)(void))
{
    device = fuse_session_fd(mount.session);
    fcntl(device, F_SETFL, fcntl(device, F_GETFL) | O_NONBLOCK);
    woke = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sem_init(&calls, 0, 0);
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(pthread_t));
    add_worker(threads);
    supervise(threads);

    before_stopping();
    stopping = true;
    for (unsigned i = 0; i < threads->len; i++)
        sem_post(&calls);
    for (unsigned i = 0; i < threads->len; i++)
        pthread_join(g_array_index(threads, pthread_t, i), NULL);
    return !signalled;
}

void loop_catch_signals(void)
{
    stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    sigaction(SIGNAL_UNMOUNTED, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    /* Our starter may have blocked some. */
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}
