#include "fs/mount/relay/replies.h"

#include "fs/agent/process.h"
#include "fs/mount/relay/relay.h"
#include "fs/mount/relay/trial.h"

#include <linux/fuse.h>

/* Guards the trial and the relay. It is only ever tried: whoever finds it taken does without. */
static struct mutex mutex = MUTEX(RANK_LEAF);
static struct trial trial;

static __thread uint64_t awaited; /* the request in hand, if a caller waits for its reply */
static __thread int64_t replied;  /* when this thread last began such a reply */

#if FUSE_MINOR_VERSION >= 14
static ssize_t write_message(int device, struct iovec *parts, int count, void *unused G_GNUC_UNUSED)
{
    if (!awaited || ((const struct fuse_out_header *)parts->iov_base)->unique != awaited)
        return writev(device, parts, count);
    replied = g_get_monotonic_time();
    if (!mutex_try(&mutex))
        return writev(device, parts, count);
    bool relays = relay_is_waiting();
    ssize_t written = relays ? relay_write(device, parts, count) : 0;
    mutex_unlock(&mutex);
    return relays ? written : writev(device, parts, count);
}

static ssize_t read_message(int device, void *buffer, size_t size, void *unused G_GNUC_UNUSED)
{
    return read(device, buffer, size);
}

void replies_start(struct fuse_session *session)
{
    static const struct fuse_custom_io io = {.writev = write_message, .read = read_message};
    fuse_session_custom_io(session, &io, fuse_session_fd(session));
}
#else
void replies_start(struct fuse_session *session G_GNUC_UNUSED)
{
}
#endif

static void note_gap(void)
{
    if (!replied || !mutex_try(&mutex))
        return;
    int64_t now = g_get_monotonic_time();
    trial_note(&trial, now - replied, now);
    if (!trial_relays(&trial))
        relay_dismiss();
    mutex_unlock(&mutex);
}

static void follow(int device, pid_t thread)
{
    if (!mutex_try(&mutex))
        return;
    struct process caller;
    if (trial_relays(&trial) && !relay_is_waiting() &&
        !(process_read(thread, &caller) && relay_send_to(device, caller.core)))
        trial_lose(&trial, g_get_monotonic_time());
    mutex_unlock(&mutex);
}

void replies_process(struct fuse_session *session, const struct fuse_buf *request)
{
    const struct fuse_in_header *header = request->mem;
    bool background = header->opcode == FUSE_RELEASE || header->opcode == FUSE_FORGET ||
                      header->opcode == FUSE_BATCH_FORGET;
    awaited = background ? 0 : header->unique;
    if (awaited) {
        note_gap();
        replied = 0;
    }
    fuse_session_process_buf(session, request);
    if (awaited && replied)
        follow(fuse_session_fd(session), (pid_t)header->pid);
    awaited = 0;
}
