#include "fs/mount/virtual/control.h"

#include "fs/util/path.h"

#include <sys/inotify.h>

struct control {
    struct mutex mutex; /* guards this group */
    GString *request;
    char *reply;
    size_t reply_size;
    struct client client;

    _Atomic uint64_t releases;      /* unguarded; COUNT_RELEASES before the last answer */
    struct fuse_pollhandle *waiter; /* guarded by `bell.mutex` */
};

/* The counters are watched only while somebody waits. */
static struct {
    struct mutex mutex; /* guards this group */
    GSList *controls;   /* those that have a waiter */
    int inotify, watch; /* `inotify` is constant once the thread runs */
    bool stopped;
} bell = {.mutex = MUTEX(RANK_LEAF), .inotify = -1};

struct control *control_new(void)
{
    struct control *control = g_new(struct control, 1);
    *control = (struct control){.mutex = MUTEX(RANK_CLIENT), .request = g_string_new(NULL)};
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
    g_string_free(control->request, true);
    free(control->reply);
    g_free(control);
}

static void answer(struct control *control, pid_t thread)
{
    struct caller caller;
    caller_identify(thread, &caller);
    control->releases = lockdb_counter(guard.db, COUNT_RELEASES);
    g_autoptr(json_t) request = json_loadb(control->request->str, control->request->len, 0, NULL);
    g_autoptr(json_t) reply = service_answer(request, &caller, &control->client);
    free(control->reply);
    control->reply = json_dumps(reply, JSON_COMPACT);
    control->reply_size = control->reply ? strlen(control->reply) : 0;
}

int control_receive(struct control *control, const struct control_chunk *chunk, pid_t thread, uid_t user)
{
    HOLD(&control->mutex);
    control->client.user = user;
    bool fits =
        chunk->size <= sizeof chunk->bytes && control->request->len + chunk->size <= SERVICE_REQUEST_MAX;
    if (fits)
        g_string_append_len(control->request, chunk->bytes, chunk->size);
    if (fits && chunk->last)
        answer(control, thread);
    if (!fits || chunk->last)
        g_string_truncate(control->request, 0);
    return fits ? 0 : -E2BIG;
}

void control_read(fuse_req_t request, struct control *control, size_t size, off_t offset)
{
    /* Copied, because the file may be closed as soon as the reply is out. */
    mutex_lock(&control->mutex);
    size_t start = MIN((size_t)offset, control->reply_size);
    size = MIN(size, control->reply_size - start);
    g_autofree char *bytes = size ? g_memdup2(control->reply + start, size) : NULL;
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
