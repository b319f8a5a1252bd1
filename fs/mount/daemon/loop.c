/*
 * The threads that serve requests. Waking a thread costs more than most requests do, so one worker listens,
 * and keeps polling for a moment after each request. The main thread adds a worker whenever all are busy
 * while requests wait, unless they get on quickly and already have half of the cores: the callers need the
 * rest. A worker that finds no work and another listening goes back to sleep.
 */
#include "fs/mount/daemon/loop.h"

#include "fs/mount/cache/nearby.h"
#include "fs/mount/daemon/buffers.h"
#include "fs/mount/daemon/connection.h"
#include "fs/mount/daemon/supervisor.h"
#include "fs/mount/relay/relay.h"
#include "fs/mount/relay/replies.h"
#include "fs/mount/session/mount.h"
#include "fs/mount/session/progress.h"

#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

enum { SPIN = 50 /* µs */, CHECK = 1 /* ms */, MOST_WORKERS = 200 };
enum { QUICK = 16 /* requests between two checks */ };
enum { SMALL_REQUEST = 8192 };
enum { DRAINS = 3, DRAIN = 100 /* ms */ };
/* Headers before Linux 6.6 have no name for it. */
enum { OPCODE_STATX = 52 };

/* No mutex: the descriptors are constant before a worker starts, and the rest is atomic. */
static int device, stop, woke, restart, drain;
static sem_t calls;
static atomic_bool listening, asleep, stopping, signalled, draining;
static atomic_uint awake, busy, parked, drained, served;

static void on_signal(int number)
{
    int saved = errno;
    if (number != SIGNAL_RESTART)
        signalled = number != SIGNAL_UNMOUNTED;
    eventfd_write(number == SIGNAL_RESTART ? restart : stop, 1);
    errno = saved;
}

static int receive(void *buffer)
{
    int size = checked(read(device, buffer, LARGEST_REQUEST));
    /* The request was interrupted before it could be read. */
    return size == -ENOENT ? -EINTR : size;
}

static int listen_for(void *buffer)
{
    int size = -EAGAIN;
    /* The last caller is still waking up. */
    lockdb_catch_up(guard.db);
    for (int64_t until = g_get_monotonic_time() + SPIN; size == -EAGAIN && g_get_monotonic_time() < until;)
        size = receive(buffer);
    if (size != -EAGAIN)
        return size;
    nearby_expire(true);
    struct pollfd sources[] = {
        {.fd = device, .events = POLLIN}, {.fd = stop, .events = POLLIN}, {.fd = drain, .events = POLLIN}};
    poll(sources, G_N_ELEMENTS(sources), -1);
    return -EAGAIN;
}

static void park(void)
{
    nearby_expire(true);
    awake--;
    parked++;
    while (sem_wait(&calls) < 0) {
    }
}

/* Some builds of libfuse 3.18 never answer STATX. Told that we lack it, the kernel sends GETATTR instead. */
static void answer(void *buffer, size_t size)
{
    const struct fuse_in_header *request = buffer;
    struct fuse_out_header lacking = {.len = sizeof lacking, .error = -ENOSYS, .unique = request->unique};
    progress_begin(request->unique);
    if (request->opcode == OPCODE_STATX)
        (void)!write(device, &lacking, sizeof lacking);
    else
        replies_process(mount.session, &(struct fuse_buf){.mem = buffer, .size = size});
    progress_end();
    nearby_expire(false);
    if (request->opcode == FUSE_INIT)
        connection_note_init(request, size);
}

/* A request may wait for long, beside many others, so only a large one keeps its buffer meanwhile. */
static void serve(void *buffer, size_t size)
{
    uint64_t copy[SMALL_REQUEST / sizeof(uint64_t)];
    busy++;
    if (asleep && atomic_exchange(&asleep, false))
        eventfd_write(woke, 1);
    if (size <= sizeof copy) {
        memcpy(copy, buffer, size);
        buffer_give_back(buffer);
        answer(copy, size);
    } else {
        answer(buffer, size);
        buffer_give_back(buffer);
    }
    served++;
    busy--;
}

static void wait_out_drain(void)
{
    drained++;
    while (draining)
        g_usleep(1000);
    drained--;
}

static void *work(void *unused G_GNUC_UNUSED)
{
    /* Gives this thread a umask of its own, which it can lend to a caller. */
    unshare(CLONE_FS);
    while (!stopping) {
        if (draining)
            wait_out_drain();
        void *buffer = buffer_take();
        int size = receive(buffer);
        bool needless = size == -EAGAIN && atomic_exchange(&listening, true);
        if (size == -EAGAIN && !needless) {
            size = listen_for(buffer);
            listening = false;
        }
        if (size > 0) {
            serve(buffer, (size_t)size);
            continue;
        }
        buffer_give_back(buffer);
        if (needless) {
            park();
        } else if (size != -EAGAIN && size != -EINTR) {
            eventfd_write(stop, 1);
            break;
        }
    }
    progress_leave();
    return NULL;
}

void loop_drain(void)
{
    for (int round = 0; round < DRAINS; round++) {
        draining = true;
        eventfd_write(drain, 1);
        for (int64_t until = lockdb_now() + DRAIN; lockdb_now() < until; g_usleep(200))
            if (drained >= awake)
                return;
        /* A request may be waiting for git, and that for the mount. */
        eventfd_read(drain, &(eventfd_t){0});
        draining = false;
        g_usleep(DRAIN * 1000UL);
    }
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

static void watch_workers(GArray *threads, void (*on_restart)(void))
{
    struct pollfd sources[] = {
        {.fd = stop, .events = POLLIN}, {.fd = woke, .events = POLLIN}, {.fd = restart, .events = POLLIN}};
    unsigned share = g_get_num_processors() / 2;
    for (unsigned seen = 0; !sources[0].revents;) {
        /* Announced before the look at `busy`; a worker does the reverse. One sees the other. */
        asleep = seen == served;
        bool idle = asleep && busy == 0;
        seen = served;
        idle &= !relay_unstick();
        poll(sources, G_N_ELEMENTS(sources), idle ? -1 : CHECK);
        if (sources[2].revents && eventfd_read(restart, &(eventfd_t){0}) == 0)
            on_restart();
        if (sources[1].revents)
            eventfd_read(woke, &(eventfd_t){0});
        else if (busy >= awake && (served - seen < QUICK || awake < share) &&
                 poll(&(struct pollfd){.fd = device, .events = POLLIN}, 1, 0) == 1)
            add_worker(threads);
    }
}

bool loop_run(void (*on_restart)(void), void (*before_stopping)(void))
{
    device = fuse_session_fd(mount.session);
    fcntl(device, F_SETFL, fcntl(device, F_GETFL) | O_NONBLOCK);
    woke = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sem_init(&calls, 0, 0);
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(pthread_t));
    add_worker(threads);
    watch_workers(threads, on_restart);

    before_stopping();
    stopping = true;
    draining = false;
    for (unsigned i = 0; i < threads->len; i++)
        sem_post(&calls);
    for (unsigned i = 0; i < threads->len; i++)
        pthread_join(g_array_index(threads, pthread_t, i), NULL);
    return !signalled;
}

void loop_catch_signals(void)
{
    stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    restart = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    drain = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    sigaction(SIGNAL_UNMOUNTED, &action, NULL);
    sigaction(SIGNAL_RESTART, &action, NULL);
    /* The supervisor blocks these, and our starter may have blocked others. */
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}
