#include "fs/mount/ops/handle.h"

#include "fs/handover/leftovers.h"
#include "fs/mount/session/descriptors.h"
#include "fs/mount/session/ids.h"
#include "fs/mount/session/progress.h"

/* So short, in ms, that the thread is still the agent it was. */
enum { MOMENT = 10, RECENT = 31 };

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards this group */
static struct {
    struct handle *handle;
    int64_t until;
} recent[RECENT];
static struct id_table ids;

static void attach(struct handle *handle, struct node *node)
{
    handle->node = node;
    handle->references = 1;
    if (handle->fd >= 0) {
        node_add_descriptor(node, handle->fd);
        descriptors_count(1);
    }
}

void handles_load(void)
{
    FOR_EACH_FOUND (struct handle, handle, PIECE_HANDLE) {
        leftover_claim(handle->fd);
        handle->writer = handover_claim(handle->writer_ref);
        virtual_load(&handle->content);
        attach(handle, node_of(handle->node_id));
        ids_restore(&ids, &handle->id);
    }
    record_locks_load();
}

void handles_resume(void)
{
    g_autoptr(GList) all = ids.objects ? g_hash_table_get_keys(ids.objects) : NULL;
    for (const GList *at = all; at; at = at->next)
        if (((struct handle *)at->data)->writer)
            writer_resume(((struct handle *)at->data)->writer);
    for (const GList *at = all; at; at = at->next)
        if (((struct handle *)at->data)->released)
            handle_close(at->data);
}

struct handle *handle_new(const struct handle *opened, struct node *node, pid_t thread)
{
    struct handle *handle = memcpy(handover_new(sizeof *handle), opened, sizeof *handle);
    handle->node_id = node_id(node);
    handle->writer_ref = handover_ref(handle->writer);
    handle->opener = thread;
    attach(handle, node);
    HOLD(&mutex);
    ids_add(&ids, &handle->id);
    progress()->handle = handle->id;
    handover_commit(handle, PIECE_HANDLE);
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

struct handle *handle_find(uint64_t id)
{
    HOLD(&mutex);
    return ids_look_up(&ids, id);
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
    /* First, so that no successor finds a handle whose parts are gone. */
    struct handle parts = *handle;
    handover_free(handle);
    handle_clear(&parts);
}

void handle_release(struct handle *handle)
{
    handle->released = true;
    handle_close(handle);
}
