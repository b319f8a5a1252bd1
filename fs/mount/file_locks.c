/*
 * Programs' own flock and fcntl locks, passed on to the backing file so that they reach other mounts.
 * As plain fcntl locks of the daemon they would all merge, so each owner gets a description of its own.
 */
#include "fs/mount/handle.h"
#include "fs/mount/handlers.h"
#include "fs/util/path.h"

#include <sys/file.h>

enum { POLL_TIME = 2000 /* µs */, CLOSE_LAG = 5 /* ms */ };

struct owner {
    dev_t device;
    ino_t number;
    uint64_t id;
    pid_t pid;
    int fd;
    const struct handle *handle; /* the one that it last locked through; only compared */
};

/* A lock that was busy. One thread retries them all: blocking on each would use up the workers. */
struct attempt {
    fuse_req_t request;
    struct handle *handle;
    uint64_t owner;
    struct flock range;
    int operation; /* of flock; 0 for fcntl */
    int64_t deadline;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards this group; nothing is taken inside it */
static GSList *owners, *attempts;
static bool retrying;

static bool is_on(const struct owner *owner, const struct handle *handle)
{
    return owner->number == handle->node->number && owner->device == handle->node->device;
}

static struct owner *find_owner(const struct handle *handle, uint64_t id)
{
    for (GSList *at = owners; at; at = at->next)
        if (is_on(at->data, handle) && ((struct owner *)at->data)->id == id)
            return at->data;
    return NULL;
}

static void drop_owner(struct owner *owner)
{
    owners = g_slist_remove(owners, owner);
    close(owner->fd);
    g_free(owner);
}

static int reopen(int fd)
{
    /* The owner may lock through other handles later, which are open in other ways. */
    int both = open(fd_path(fd).text, O_RDWR | O_CLOEXEC);
    return both >= 0 ? both : checked(open(fd_path(fd).text, (fcntl(fd, F_GETFL) & O_ACCMODE) | O_CLOEXEC));
}

static int try_once(const struct attempt *attempt)
{
    struct handle *handle = attempt->handle;
    if (attempt->operation)
        return checked(flock(handle->fd, attempt->operation | LOCK_NB));
    struct owner *owner = find_owner(handle, attempt->owner);
    if (!owner && attempt->range.l_type == F_UNLCK)
        return 0;
    if (!owner) {
        struct owner made = {handle->node->device, handle->node->number, attempt->owner,
                             attempt->range.l_pid, reopen(handle->fd),   NULL};
        if (made.fd < 0)
            return -ENOLCK;
        owners = g_slist_prepend(owners, owner = g_memdup2(&made, sizeof made));
    }
    owner->handle = handle;
    handle->node->record_locked = true;
    struct flock range = attempt->range;
    range.l_pid = 0;
    return checked(fcntl(owner->fd, F_OFD_SETLK, &range));
}

/* Answers the request unless it has to go on waiting. */
static bool settle(const struct attempt *attempt)
{
    int error = fuse_req_interrupted(attempt->request) ? -EINTR : try_once(attempt);
    if (error == -EAGAIN && lockdb_now() < attempt->deadline)
        return false;
    reply_status(attempt->request, error);
    return true;
}

static void *retry(void *unused G_GNUC_UNUSED)
{
    for (bool more = true; more;) {
        g_usleep(POLL_TIME);
        HOLD(&mutex);
        for (GSList *at = attempts, *next; at; at = next) {
            next = at->next;
            if (settle(at->data)) {
                g_free(at->data);
                attempts = g_slist_delete_link(attempts, at);
            }
        }
        more = retrying = attempts != NULL;
    }
    return NULL;
}

static void attempt_lock(struct attempt attempt, bool wait)
{
    /* A lock that ends with its file is still there when close() returns, since RELEASE comes later. */
    attempt.deadline = wait ? INT64_MAX : lockdb_now() + CLOSE_LAG;
    HOLD(&mutex);
    if (attempt.handle->fd < 0) {
        reply_status(attempt.request, -ENOLCK);
    } else if (!settle(&attempt)) {
        attempts = g_slist_append(attempts, g_memdup2(&attempt, sizeof attempt));
        pthread_t thread;
        if (!retrying) {
            start_thread(retry, NULL, &thread);
            pthread_detach(thread);
        }
        retrying = true;
    }
}

void on_setlk(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *info,
              struct flock *lock, int wait)
{
    attempt_lock((struct attempt){request, handle_of(info), info->lock_owner, *lock, 0, 0}, wait);
}

void on_flock(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *info, int operation)
{
    attempt_lock((struct attempt){.request = request, .handle = handle_of(info), .operation = operation},
                 !(operation & LOCK_NB));
}

/* The backing disk names no process for these locks. An owner here has `lock` if it does not see it itself.
 */
static pid_t holder_of(const struct handle *handle, const struct flock *lock)
{
    for (GSList *at = owners; at; at = at->next) {
        const struct owner *owner = at->data;
        struct flock seen = {.l_type = F_WRLCK, .l_start = lock->l_start, .l_len = lock->l_len};
        if (is_on(owner, handle) && fcntl(owner->fd, F_OFD_GETLK, &seen) == 0 && seen.l_type == F_UNLCK)
            return owner->pid;
    }
    return 0;
}

void on_getlk(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *info,
              struct flock *lock)
{
    const struct handle *handle = handle_of(info);
    HOLD(&mutex);
    const struct owner *owner = find_owner(handle, info->lock_owner);
    lock->l_pid = 0;
    if (fcntl(owner ? owner->fd : handle->fd, F_OFD_GETLK, lock) < 0) {
        reply_status(request, -errno);
        return;
    }
    if (lock->l_type != F_UNLCK && lock->l_pid < 0)
        lock->l_pid = holder_of(handle, lock);
    fuse_reply_lock(request, lock);
}

void record_locks_flush(const struct handle *handle, uint64_t id)
{
    HOLD(&mutex);
    struct owner *owner = find_owner(handle, id);
    if (owner)
        drop_owner(owner);
}

void record_locks_release(const struct handle *handle)
{
    HOLD(&mutex);
    for (GSList *at = owners, *next; at; at = next) {
        next = at->next;
        if (((struct owner *)at->data)->handle == handle)
            drop_owner(at->data);
    }
}
