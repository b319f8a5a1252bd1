#include "fs/mount/ops/handle.h"

#include "fs/mount/session/descriptors.h"
#include "fs/mount/session/ids.h"

/* So short, in ms, that the thread is still the agent it was. */
enum { MOMENT = 10, RECENT = 31 };

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards this group */
static struct {
    struct handle *handle;
    int64_t until;
} recent[RECENT];
static struct id_table ids;

struct handle *handle_new(const struct handle *opened, struct node *node, pid_t thread)
{
    struct handle *handle = g_memdup2(opened, sizeof *handle);
    handle->node = node;
    handle->references = 1;
    handle->opener = thread;
    if (handle->fd >= 0) {
        node_add_descriptor(node, handle->fd);
        descriptors_count(1);
    }
    HOLD(&mutex);
    ids_add(&ids, &handle->id);
    if (handle->writer && thread) {
        recent[thread % RECENT].handle = handle;
        recent[thread % RECENT].until = lockdb_now() + MOMENT;
    }
    return handle;
}

struct handle *handle_of(const struct fuse_file_info *info)
{
    G_STATIC_ASSERT(offsetof(struct handle, id) == 0);
    HOLD(&mutex);
    return ids_find(&ids, info->fh);
}

struct handle *handle_just_opened(const struct node *node, pid_t thread)
{
    HOLD(&mutex);
    struct handle *handle = recent[thread % RECENT].handle;
    if (!handle || handle->opener != thread || handle->node != node ||
        lockdb_now() >= recent[thread % RECENT].until)
        return NULL;
    g_assert(handle->references > 0);
    handle->references++;
    return handle;
}

void handle_clear(struct handle *opened)
{
    if (opened->writer)
        writer_free(opened->writer);
    virtual_close(&opened->content);
    close_fd(&opened->fd);
}

static bool drop_reference(struct handle *handle)
{
    HOLD(&mutex);
    g_assert(handle->references > 0);
    if (--handle->references == 0 && recent[handle->opener % RECENT].handle == handle)
        recent[handle->opener % RECENT].handle = NULL;
    if (handle->references == 0)
        ids_remove(&ids, &handle->id);
    return handle->references == 0;
}

void handle_close(struct handle *handle)
{
    if (!drop_reference(handle))
        return;
    if (handle->node->record_locked)
        record_locks_release(handle);
    if (handle->fd >= 0) {
        node_remove_descriptor(handle->node, handle->fd);
        descriptors_count(-1);
    }
    handle_clear(handle);
    g_free(handle);
}
