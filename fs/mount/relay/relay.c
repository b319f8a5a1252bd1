#include "fs/mount/relay/relay.h"

#include "fs/util/base.h"
#include "fs/util/child.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* The relay's only descriptor. */
enum { DEVICE };
enum { LARGEST_REPLY = 8192 };
/* In µs. The relay waits for a reply, but only briefly for a request: its caller may be wanting the core. */
enum { FOR_REPLY = 300, FOR_REQUEST = 30 };
/* The server waits for it to take a reply, and then to write that. */
enum { PICKUP = 10, HEAD_START = 4 };

struct mailbox {
    sem_t bell;
    atomic_bool waiting;
    atomic_bool expected; /* the server has a request in hand */
    atomic_uint posted;   /* the number of the reply in `bytes`. Whoever makes it 0 has the reply */
    atomic_uint writing;  /* that of the one which the relay has taken, until its write returns */
    size_t size;
    char bytes[LARGEST_REPLY];
};

/* Constant from relay_start on. The relay is never reaped, so its pid stays its own. */
static struct mailbox unread, *box = &unread;
static pid_t relay;

static atomic_int pinned = -1; /* its core */

static long preemptions(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

/* False if the caller did not take the core over, and so may be waiting for it. */
static bool deliver(unsigned number, long *preempted)
{
    char copy[LARGEST_REPLY];
    size_t size = MIN(box->size, sizeof copy);
    memcpy(copy, box->bytes, size);
    /* If the server has taken it back, the copy may be part of the next. */
    if (!atomic_compare_exchange_strong(&box->posted, &(unsigned){number}, 0))
        return true;
    box->writing = number;
    (void)!write(DEVICE, copy, size);
    box->writing = 0;
    long before = *preempted;
    return (*preempted = preemptions()) != before;
}

/* Returns the reply's number, or 0 if none came. */
static unsigned await_reply(void)
{
    int64_t since = g_get_monotonic_time();
    while (box->waiting && !box->posted &&
           g_get_monotonic_time() < since + (box->expected ? FOR_REPLY : FOR_REQUEST)) {
    }
    return box->posted;
}

static void deliver_all(void)
{
    long preempted = preemptions();
    for (unsigned number; (number = await_reply()) && deliver(number, &preempted);) {
    }
}

__attribute__((noreturn)) static void run(pid_t server, int device)
{
    prctl(PR_SET_NAME, "axis-relay");
    if (!child_follow(server))
        _exit(1);
    child_reset_signals();
    dup2(device, DEVICE);
    closefrom(DEVICE + 1);
    /* Until it is first needed, it keeps the class in which it would end promptly. */
    while (TEMP_FAILURE_RETRY(sem_wait(&box->bell)) == 0 &&
           (sched_getscheduler(0) == SCHED_IDLE ||
            sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0)) {
        deliver_all();
        box->waiting = false;
    }
    _exit(1);
}

/*
 * No new program, whose libraries could come through the mount. And no session of its own, which the kernel
 * would schedule as a group that weighs as much as the caller's.
 */
void relay_start(int device)
{
    void *shared = mmap(NULL, sizeof *box, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return;
    box = shared;
    sem_init(&box->bell, true, 0);
    pid_t server = getpid();
    if ((relay = fork()) == 0)
        run(server, device);
}

void relay_stop(void)
{
    if (relay > 0)
        kill(relay, SIGKILL);
}

bool relay_send_to(int core)
{
    cpu_set_t cores;
    if (relay <= 0 || core == sched_getcpu() || sched_getaffinity(0, sizeof cores, &cores) < 0 ||
        !CPU_ISSET(core, &cores))
        return false;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    if (pinned != core && sched_setaffinity(relay, sizeof cores, &cores) < 0)
        return false;
    pinned = core;
    if (!atomic_exchange(&box->waiting, true))
        sem_post(&box->bell);
    return true;
}

bool relay_is_waiting(void)
{
    return pinned >= 0 && pinned != sched_getcpu() && box->waiting;
}

void relay_expect(void)
{
    box->expected = true;
}

void relay_dismiss(void)
{
    box->waiting = box->expected = false;
}

static bool post(const struct iovec *parts, int count)
{
    static unsigned last;
    box->size = 0;
    for (const struct iovec *part = parts; part < parts + count; part++) {
        if (part->iov_len > sizeof box->bytes - box->size)
            return false;
        if (part->iov_len)
            memcpy(box->bytes + box->size, part->iov_base, part->iov_len);
        box->size += part->iov_len;
    }
    unsigned number = last = last + 1 ?: 1;
    box->posted = number;
    for (int64_t until = g_get_monotonic_time() + PICKUP; box->posted && g_get_monotonic_time() < until;) {
    }
    return !atomic_compare_exchange_strong(&box->posted, &number, 0);
}

ssize_t relay_write(int device, const struct iovec *parts, int count)
{
    bool taken = relay_is_waiting() && post(parts, count);
    box->expected = false;
    if (!taken)
        return writev(device, parts, count);
    for (int64_t until = g_get_monotonic_time() + HEAD_START; g_get_monotonic_time() < until;) {
    }
    /* From the copy: the caller may have its answer, and its next request may have freed the parts. */
    ssize_t written = write(device, box->bytes, box->size);
    return written < 0 && errno == ENOENT ? (ssize_t)box->size : written;
}

/*
 * A kernel that preempts system calls may stop the relay after it has won a reply and before it has woken the
 * caller. Nobody else can finish that, so a relay whose write does not return is moved to another core.
 */
bool relay_unstick(void)
{
    static unsigned seen;
    unsigned before = seen;
    seen = pinned >= 0 ? box->writing : 0;
    int core = seen && seen == before ? atomic_exchange(&pinned, -1) : -1;
    cpu_set_t cores;
    if (core < 0 || sched_getaffinity(0, sizeof cores, &cores) < 0)
        return seen;
    CPU_CLR(core, &cores);
    sched_setaffinity(relay, sizeof cores, &cores);
    CPU_SET(core, &cores);
    sched_setaffinity(relay, sizeof cores, &cores);
    return false;
}
