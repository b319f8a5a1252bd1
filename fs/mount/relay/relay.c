#include "fs/mount/relay/relay.h"

#include "fs/mount/session/program.h"
#include "fs/util/base.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* The relay's descriptors. */
enum { MAILBOX, DEVICE };
enum { LARGEST_REPLY = 8192 };
/* In µs: the relay waits for a reply, the server for it to take one, and then for it to write that. */
enum { SPIN = 300, PICKUP = 10, HEAD_START = 4 };

struct mailbox {
    pid_t server;
    sem_t bell;
    atomic_bool waiting;
    atomic_uint posted;  /* the number of the reply in `bytes`. Whoever makes it 0 has the reply */
    atomic_uint writing; /* that of the one which the relay has taken, until its write returns */
    size_t size;
    char bytes[LARGEST_REPLY];
};

static struct mailbox *_Atomic mailbox;
static _Atomic pid_t relay;
static atomic_int pinned = -1; /* its core */

static long preemptions(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

/* False if the caller did not take the core over, and so may be waiting for it. */
static bool deliver(struct mailbox *box, unsigned number, long *preempted)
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

static void wait_for_replies(struct mailbox *box)
{
    long preempted = preemptions();
    for (int64_t until = g_get_monotonic_time() + SPIN; box->waiting && g_get_monotonic_time() < until;) {
        unsigned number = box->posted;
        if (!number)
            continue;
        if (!deliver(box, number, &preempted))
            return;
        until = g_get_monotonic_time() + SPIN;
    }
}

void relay_main(void)
{
    prctl(PR_SET_NAME, RELAY_NAME);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct mailbox *box = mmap(NULL, sizeof *box, PROT_READ | PROT_WRITE, MAP_SHARED, MAILBOX, 0);
    if (box == MAP_FAILED || box->server != getppid() ||
        sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) < 0)
        _exit(1);
    for (;;) {
        TEMP_FAILURE_RETRY(sem_wait(&box->bell));
        wait_for_replies(box);
        box->waiting = false;
    }
}

static void spawn(int memory, int device)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, memory, MAILBOX);
    posix_spawn_file_actions_adddup2(&files, device, DEVICE);
    posix_spawn_file_actions_addclosefrom_np(&files, DEVICE + 1);
    /* In the server's session: one of its own would be scheduled as a group, and weigh as much as a caller.
     */
    pid_t child;
    if (posix_spawn(&child, OWN_PROGRAM, &files, NULL, (char *[]){RELAY_NAME, NULL}, environ) == 0)
        relay = child;
    posix_spawn_file_actions_destroy(&files);
}

static void start(int device)
{
    AUTO_FD memory = memfd_create("relay", MFD_CLOEXEC);
    struct mailbox *box = ftruncate(memory, sizeof *box) < 0
                              ? MAP_FAILED
                              : mmap(NULL, sizeof *box, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (box == MAP_FAILED)
        return;
    box->server = getpid();
    sem_init(&box->bell, true, 0);
    mailbox = box;
    spawn(memory, device);
}

bool relay_send_to(int device, int core)
{
    cpu_set_t cores;
    if (core == sched_getcpu() || sched_getaffinity(0, sizeof cores, &cores) < 0 || !CPU_ISSET(core, &cores))
        return false;
    if (!mailbox)
        start(device);
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    if (!relay || (pinned != core && sched_setaffinity(relay, sizeof cores, &cores) < 0))
        return false;
    pinned = core;
    if (!atomic_exchange(&mailbox->waiting, true))
        sem_post(&mailbox->bell);
    return true;
}

bool relay_is_waiting(void)
{
    return pinned >= 0 && pinned != sched_getcpu() && mailbox->waiting;
}

void relay_dismiss(void)
{
    if (mailbox)
        mailbox->waiting = false;
}

static bool post(struct mailbox *box, const struct iovec *parts, int count)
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
    unsigned number = box->posted = last = last + 1 ?: 1;
    for (int64_t until = g_get_monotonic_time() + PICKUP; box->posted && g_get_monotonic_time() < until;) {
    }
    return !atomic_compare_exchange_strong(&box->posted, &number, 0);
}

ssize_t relay_write(int device, const struct iovec *parts, int count)
{
    if (!relay_is_waiting() || !post(mailbox, parts, count))
        return writev(device, parts, count);
    for (int64_t until = g_get_monotonic_time() + HEAD_START; g_get_monotonic_time() < until;) {
    }
    ssize_t written = writev(device, parts, count);
    return written < 0 && errno == ENOENT ? (ssize_t)mailbox->size : written;
}

/*
 * A kernel that preempts system calls may stop the relay after it has won a reply and before it has woken the
 * caller. Nobody else can finish that, so a relay whose write does not return is moved to another core.
 */
void relay_unstick(void)
{
    static unsigned seen;
    unsigned before = seen;
    seen = relay ? mailbox->writing : 0;
    int core = seen && seen == before ? atomic_exchange(&pinned, -1) : -1;
    cpu_set_t cores;
    if (core < 0 || sched_getaffinity(0, sizeof cores, &cores) < 0)
        return;
    CPU_CLR(core, &cores);
    sched_setaffinity(relay, sizeof cores, &cores);
    CPU_SET(core, &cores);
    sched_setaffinity(relay, sizeof cores, &cores);
}
