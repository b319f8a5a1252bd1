#include "fs/mount/virtual/control.h"

#include "fs/mount/session/progress.h"
#include "fs/util/path.h"

#include <sys/inotify.h>

struct control {
    struct mutex mutex;      /* guards this group */
    uint64_t request, reply; /* refs of bytes */
    struct client client;

    _Atomic uint64_t releases;      /* unguarded; COUNT_RELEASES before the last answer */
    struct fuse_pollhandle *waiter; /* guarded by `bell.mutex` */
};
HANDED_OVER(struct control, 136);

/* The counters are watched only while somebody waits. */
static struct {
    struct mutex mutex; /* guards this group */
    GSList *controls;   /* those that have a waiter */
    int inotify, watch; /* `inotify` is constant once the thread runs */
    bool stopped;
} bell = {.mutex = MUTEX(RANK_LEAF), .inotify = -1};

struct control *control_new(void)
{
    struct control *control = handover_new(sizeof *control);
    control->mutex = (struct mutex)MUTEX(RANK_CLIENT);
    return handover_commit(control, PIECE_PART);
}

/* One who waits is not woken, and finds out when it next asks. */
struct control *control_load(struct control *control)
{
    control->mutex = (struct mutex)MUTEX(RANK_CLIENT);
    control->waiter = NULL;
    control->client.obstacle = NULL;
    handover_claim(control->request);
    handover_claim(control->reply);
    return control;
}

static void stop_waiting(struct control *control)
{
    if (!control->waiter)
        return;
    g_clear_pointer(&control->waiter, fuse_pollhandle_destroy);
    bell.controls = g_slist_remove(bell.controls, control);
    if (!bell.controls)
        inotify_rm_watch(bell.inotify, bell.watch);
}

void control_free(struct control *control)
{
    mutex_lock(&bell.mutex);
    stop_waiting(control);
    mutex_unlock(&bell.mutex);
    service_hang_up(&control->client);
    handover_replace(&control->request, NULL);
    handover_replace(&control->reply, NULL);
    handover_free(control);
}

static void answer(struct control *control, pid_t thread)
{
    struct caller caller;
    caller_identify(thread, &caller);
    control->releases = lockdb_counter(guard.db, COUNT_RELEASES);
    const struct handover_bytes *sent = handover_bytes_at(control->request);
    g_autoptr(json_t) request = json_loadb(sent->at, sent->size, 0, NULL);
    g_autoptr(json_t) reply = service_answer(request, &caller, &control->client);
    g_autofree char *text = json_dumps(reply, JSON_COMPACT);
    handover_replace(&control->reply, NULL);
    handover_append(&control->reply, text ?: "", strlen(text ?: ""));
}

int control_receive(struct control *control, const struct control_chunk *chunk, pid_t thread, uid_t user)
{
    HOLD(&control->mutex);
    control->client.user = user;
    size_t size = handover_bytes_at(control->request)->size,
           before = (size_t)progress_first_saw((int64_t)size);
    bool fits = chunk->size <= sizeof chunk->bytes && before + chunk->size <= SERVICE_REQUEST_MAX;
    if (fits && size == before && !progress()->done)
        handover_append(&control->request, chunk->bytes, chunk->size);
    if (fits && chunk->last && !progress()->done)
        answer(control, thread);
    progress()->done = true;
    if (!fits || chunk->last)
        handover_replace(&control->request, NULL);
    return fits ? 0 : -E2BIG;
}

void control_read(fuse_req_t request, struct control *control, size_t size, off_t offset)
{
    /* Copied, because the file may be closed as soon as the reply is out. */
    mutex_lock(&control->mutex);
    const struct handover_bytes *reply = handover_bytes_at(control->reply);
    size_t start = MIN((size_t)offset, reply->size);
    size = MIN(size, reply->size - start);
    g_autofree char *bytes = size ? g_memdup2(reply->at + start, size) : NULL;
    mutex_unlock(&control->mutex);
    fuse_reply_buf(request, bytes, size);
}

static void *ring(void *unused G_GNUC_UNUSED)
{
    for (char events[1024]; TEMP_FAILURE_RETRY(read(bell.inotify, events, sizeof events)) > 0;) {
        HOLD(&bell.mutex);
        if (bell.stopped)
            break;
        uint64_t releases = lockdb_counter(guard.db, COUNT_RELEASES);
        for (GSList *at = bell.controls, *next; at; at = next) {
            struct control *control = at->data;
            next = at->next;
            g_assert(control->waiter);
            if (control->releases != releases) {
                fuse_lowlevel_notify_poll(control->waiter);
                stop_waiting(control);
            }
        }
    }
    return NULL;
}

/* Without inotify nobody is woken, and the waiter finds out when it next asks. */
static void start_waiting(struct control *control, struct fuse_pollhandle *waiter)
{
    HOLD(&bell.mutex);
    g_assert(!bell.stopped);
    stop_waiting(control);
    if (bell.inotify < 0 && (bell.inotify = inotify_init1(IN_CLOEXEC)) >= 0) {
        pthread_t thread;
        start_thread(ring, NULL, &thread);
        pthread_detach(thread);
    }
    g_autofree char *counters = path_join(fd_path(guard.tree->state_fd).text, LOCKDB_COUNTERS_FILE);
    bell.watch = inotify_add_watch(bell.inotify, counters, IN_MODIFY);
    control->waiter = waiter;
    bell.controls = g_slist_append(bell.controls, control);
}

bool control_poll(struct control *control, struct fuse_pollhandle *waiter)
{
    if (waiter)
        start_waiting(control, waiter);
    return control->releases != lockdb_counter(guard.db, COUNT_RELEASES);
}

void control_stop(void)
{
    HOLD(&bell.mutex);
    bell.stopped = true;
}
