#include "fs/mount/relay/replies.h"

#include "fs/agent/process.h"
#include "fs/mount/relay/relay.h"
#include "fs/mount/relay/trial.h"

#include <linux/fuse.h>
#include <stdatomic.h>

/* Guards the trial and the relay. Nobody waits for it, so a handler may reply whatever it holds. */
static atomic_bool taken;
static struct trial trial;

static __thread uint64_t awaited; /* the request in hand, if a caller waits for its reply */
static __thread int64_t replied;  /* when this thread last began such a reply */

#if FUSE_MINOR_VERSION >= 14
static ssize_t write_message(int device, struct iovec *parts, int count, void *unused G_GNUC_UNUSED)
{
    if (!awaited || ((const struct fuse_out_header *)parts->iov_base)->unique != awaited)
        return writev(device, parts, count);
    replied = g_get_monotonic_time();
    if (atomic_exchange(&taken, true))
        return writev(device, parts, count);
    bool relays = trial_relays(&trial);
    ssize_t written = relays ? relay_write(device, parts, count) : 0;
    taken = false;
    return relays ? written : writev(device, parts, count);
}

static ssize_t read_message(int device, void *buffer, size_t size, void *unused G_GNUC_UNUSED)
{
    return read(device, buffer, size);
}

void replies_start(struct fuse_session *session)
{
    static const struct fuse_custom_io io = {.writev = write_message, .read = read_message};
    if (fuse_session_custom_io(session, &io, fuse_session_fd(session)) == 0)
        relay_start(fuse_session_fd(session));
}
#else
void replies_start(struct fuse_session *session G_GNUC_UNUSED)
{
}
#endif

static void note_gap(void)
{
    if (!replied || atomic_exchange(&taken, true))
        return;
    int64_t now = g_get_monotonic_time();
    trial_note(&trial, now - replied, now);
    if (trial_relays(&trial))
        relay_expect();
    else
        relay_dismiss();
    taken = false;
}

static void follow(pid_t thread)
{
    if (atomic_exchange(&taken, true))
        return;
    struct process caller;
    if (trial_relays(&trial) && !relay_is_waiting() &&
        !(process_read(thread, &caller) && relay_send_to(caller.core)))
        trial_lose(&trial, g_get_monotonic_time());
    taken = false;
}

void replies_process(struct fuse_session *session, const struct fuse_buf *request)
{
    const struct fuse_in_header *header = request->mem;
    bool background = header->opcode == FUSE_RELEASE || header->opcode == FUSE_FORGET ||
                      header->opcode == FUSE_BATCH_FORGET;
    /* The thread of a relayed reply may not have touched the device yet, so this orders us after it. */
    (void)atomic_load(&taken);
    awaited = background ? 0 : header->unique;
    if (awaited) {
        note_gap();
        replied = 0;
    }
    fuse_session_process_buf(session, request);
    if (awaited && replied)
        follow((pid_t)header->pid);
    awaited = 0;
}
