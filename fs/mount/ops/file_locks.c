/*
 * Programs' own flock and fcntl locks, passed on to the backing file so that they reach other mounts.
 * As plain fcntl locks of the daemon they would all merge, so each owner gets a description of its own.
 */
#include "fs/handover/leftovers.h"
#include "fs/mount/cache/notifier.h"
#include "fs/mount/ops/handle.h"
#include "fs/mount/ops/handlers.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

#include <sys/file.h>

enum { POLL_TIME = 2000 /* µs */, CLOSE_LAG = 25 /* ms */ };

/* One lock owner of the kernel's, on one file. Guarded by `mutex`. */
struct owner {
    dev_t device;
    ino_t number;
    uint64_t id;
    pid_t pid;
    int fd;
    uint64_t lender; /* the handle whose description `fd` is; 0 if it is its own */
    uint64_t handle; /* the one that it last locked through */
};
HANDED_OVER(struct owner, 48);

/*
 * A lock that was busy. One thread retries them all: blocking on each would use up the workers. Guarded by
 * `mutex` while in `attempts`, and otherwise one thread's. The unanswered request keeps `handle` alive.
 */
struct attempt {
    fuse_req_t request;
    struct handle *handle;
    uint64_t owner;
    struct flock range;
    int operation; /* of flock; 0 for fcntl */
    bool waits;
    int64_t deadline;
    int result;
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards this group */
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
    fcntl(owner->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    int fd = owner->fd;
    handover_free(owner);
    close(fd);
}

static int reopen(int fd)
{
    /* The owner may lock through other handles later, which are open in other ways. */
    int both = open(fd_path(fd).text, O_RDWR | O_CLOEXEC);
    return both >= 0 ? both : checked(open(fd_path(fd).text, (fcntl(fd, F_GETFL) & O_ACCMODE) | O_CLOEXEC));
}

static bool is_lent(const struct handle *handle)
{
    for (GSList *at = owners; at; at = at->next)
        if (((struct owner *)at->data)->lender == handle->id)
            return true;
    return false;
}

static struct owner *add_owner(const struct attempt *attempt)
{
    const struct handle *handle = attempt->handle;
    struct owner made = {.device = handle->node->device,
                         .number = handle->node->number,
                         .id = attempt->owner,
                         .pid = attempt->range.l_pid,
                         .fd = reopen(handle->fd),
                         .handle = handle->id};
    /* The mode may forbid what the handle is open for, as when a file is created read-only. */
    if (made.fd < 0 && !is_lent(handle)) {
        made.fd = fcntl(handle->fd, F_DUPFD_CLOEXEC, 0);
        made.lender = handle->id;
    }
    if (made.fd < 0)
        return NULL;
    struct owner *owner = memcpy(handover_new(sizeof made), &made, sizeof made);
    owners = g_slist_prepend(owners, handover_commit(owner, PIECE_LOCK_OWNER));
    return owners->data;
}

static bool unlocks(const struct attempt *attempt)
{
    return attempt->operation ? attempt->operation & LOCK_UN : attempt->range.l_type == F_UNLCK;
}

static int try_once(const struct attempt *attempt)
{
    struct handle *handle = attempt->handle;
    if (attempt->operation)
        return checked(flock(handle->fd, attempt->operation | LOCK_NB));
    struct owner *owner = find_owner(handle, attempt->owner);
    if (!owner && unlocks(attempt))
        return 0;
    if (!owner && !(owner = add_owner(attempt)))
        return -ENOLCK;
    owner->handle = handle->id;
    handle->node->record_locked = true;
    struct flock range = attempt->range;
    range.l_pid = 0;
    return checked(fcntl(owner->fd, F_OFD_SETLK, &range));
}

/* With the mutex. False if the attempt has to go on waiting. */
static bool settle(struct attempt *attempt)
{
    attempt->result = try_once(attempt);
    if (attempt->result == -EAGAIN && attempt->waits && fuse_req_interrupted(attempt->request))
        attempt->result = -EINTR;
    return attempt->result != -EAGAIN || (!attempt->waits && lockdb_now() >= attempt->deadline);
}

/*
 * Whoever gets a lock goes on to read what the last holder wrote, perhaps through another mount, and cannot
 * wait for the watcher to notice. Dropping pages may wait for other requests, so not with the mutex.
 */
static void answer(const struct attempt *attempt)
{
    g_assert(!names_held());
    struct node *node = attempt->handle->node;
    struct stat file;
    if (attempt->result == 0 && !unlocks(attempt) &&
        (stat_afresh(attempt->handle->fd, "", &file) < 0 || node->cached != full_stamp(&file))) {
        node->told = 0;
        notifier_drop_pages(node_id(node));
    }
    reply_status(attempt->request, attempt->result);
}

/* Takes out the attempts that are over, oldest first. */
static GSList *settle_all(bool *more)
{
    GSList *over = NULL;
    HOLD(&mutex);
    for (GSList *at = attempts, *next; at; at = next) {
        next = at->next;
        if (settle(at->data)) {
            attempts = g_slist_remove_link(attempts, at);
            over = g_slist_concat(at, over);
        }
    }
    *more = retrying = attempts != NULL;
    return g_slist_reverse(over);
}

static void *retry(void *unused G_GNUC_UNUSED)
{
    for (bool more = true; more;) {
        g_usleep(POLL_TIME);
        GSList *over = settle_all(&more);
        for (const GSList *at = over; at; at = at->next)
            answer(at->data);
        g_slist_free_full(over, g_free);
    }
    return NULL;
}

static bool settle_or_queue(struct attempt *attempt)
{
    HOLD(&mutex);
    if (settle(attempt))
        return true;
    attempts = g_slist_append(attempts, g_memdup2(attempt, sizeof *attempt));
    if (!retrying) {
        pthread_t thread;
        start_thread(retry, NULL, &thread);
        pthread_detach(thread);
    }
    retrying = true;
    return false;
}

static void attempt_lock(struct attempt attempt)
{
    /* A lock that ends with its file is still there when close() returns, since RELEASE comes later. */
    attempt.deadline = lockdb_now() + CLOSE_LAG;
    if (attempt.handle->fd < 0)
        reply_status(attempt.request, -ENOLCK);
    else if (settle_or_queue(&attempt))
        answer(&attempt);
}

void on_setlk(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *info,
              struct flock *lock, int wait)
{
    attempt_lock((struct attempt){request, handle_of(info), info->lock_owner, *lock, .waits = wait});
}

void on_flock(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *info, int operation)
{
    attempt_lock(
        (struct attempt){request, handle_of(info), .operation = operation, .waits = !(operation & LOCK_NB)});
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
        if (((struct owner *)at->data)->handle == handle->id)
            drop_owner(at->data);
    }
}

void record_locks_load(void)
{
    FOR_EACH_FOUND (struct owner, owner, PIECE_LOCK_OWNER) {
        leftover_claim(owner->fd);
        owners = g_slist_prepend(owners, owner);
    }
}
