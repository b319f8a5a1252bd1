#include "fs/mount/ops/change.h"

#include "fs/gate/checkpoint.h"
#include "fs/mount/ops/handle.h"
#include "fs/mount/session/credentials.h"
#include "fs/mount/session/progress.h"
#include "fs/mount/virtual/virtual.h"
#include "fs/util/path.h"

static int resolve_node(struct request *request, struct node *node, const struct caller *caller,
                        struct end *end)
{
    AUTO_PLACE place = NO_PLACE;
    int error = place_find(request->fuse, node, O_PATH, request->approach, &place);
    if (error)
        return error;
    /* Whoever takes the name next has nothing to do with a file that the caller itself removed from it. */
    bool disowned = place.lost && node->removed_by == caller->agent.id;
    *end = (struct end){.path = disowned ? NULL : g_steal_pointer(&place.path),
                        .lost = place.lost,
                        .parent = -1,
                        .fd = take_fd(&place.fd),
                        .file = place.file};
    return 0;
}

static int resolve_entry(struct request *request, struct node *parent, const char *name, struct end *end)
{
    AUTO_PLACE place = NO_PLACE;
    int error = virtual_prepare_entry(request->fuse, parent, name, request->operation);
    error = error ?: place_find(request->fuse, parent, O_PATH, BY_NAME, &place);
    if (error || place.lost)
        return error ?: -ENOENT;
    *end = (struct end){.path = path_join(place.path, name), .parent = take_fd(&place.fd), .name = name};
    end->fd = open_beneath(end->parent, name, O_PATH | O_NOFOLLOW, 0);
    return end->fd == -ENOENT ? 0 : MIN(end->fd, 0) ?: checked(fstat(end->fd, &end->file));
}

static int resolve(struct request *request, struct change *change)
{
    int error = 0;
    names_share();
    for (int i = 0; !error && i < 2 && request->ends[i].node; i++) {
        struct node *node = request->ends[i].node;
        const char *name = request->ends[i].name;
        if (name)
            error = resolve_entry(request, node, name, &change->ends[i]);
        else
            error = node->virtual ? -EPERM : resolve_node(request, node, change->caller, &change->ends[i]);
    }
    names_release();
    if (error != -ESTALE)
        place_arrived(request->fuse);
    return error ?: request->refine ? request->refine(request, change) : 0;
}

static int learn_entry(struct request *request, const struct change *change)
{
    int last = request->ends[1].node ? 1 : 0;
    const struct end *end = &change->ends[last];
    g_autofree char *directory = path_parent(end->path);
    struct place parent = {.fd = end->parent, .path = directory};
    return entry_find(request->fuse, request->ends[last].node, &parent, end->name, request->entry);
}

static struct checkpoint *note_progress(const struct request *request, const struct change *change)
{
    for (int i = 0; i < 2 && request->ends[i].name; i++) {
        progress()->parents[i] = node_id(request->ends[i].node);
        progress()->children[i] = node_id_at(request->ends[i].node, request->ends[i].name);
    }
    struct checkpoint *checkpoint = checkpoint_new(change);
    handover_replace(&progress()->checkpoint, checkpoint);
    return checkpoint;
}

static int apply(struct request *request, struct change *change)
{
    if (change->operation == OP_RENAME || change->operation == OP_EXCHANGE)
        names_exclude();
    else
        names_share();
    struct checkpoint *checkpoint = note_progress(request, change);
    /* The backing disk applies the caller's mask, or an ACL. Only a request that makes a file brings one. */
    mode_t own_mask = request->entry ? umask(fuse_req_ctx(request->fuse)->umask) : 0;
    int result = become_caller(request->fuse) ?: request->apply(request, change->ends);
    become_daemon();
    if (request->entry)
        umask(own_mask);
    result = checkpoint_finish(checkpoint, change, result);
    if (!result && request->entry)
        result = learn_entry(request, change);
    if (!result && request->conclude)
        result = request->conclude(request, change);
    progress()->done |= checkpoint_is_final(checkpoint);
    handover_replace(&progress()->checkpoint, NULL);
    names_release();
    return result;
}

static int admit_and_apply(struct request *request, struct change *change)
{
    int error = gate_admit(change);
    if (error)
        return gate_finish(change, error);
    return detour_lease(request, change,
                        must_shrink(request, change) ? detour_shrink(request, change)
                                                     : apply(request, change));
}

static ssize_t apply_to_descriptor(int fd, void *request)
{
    return ((struct request *)request)->apply(request, &(struct end){.fd = fd});
}

/* For a change that a predecessor made, and did not live to answer. */
static int answer_again(struct request *request)
{
    int last = request->ends[1].node ? 1 : 0;
    struct node *parent = request->ends[last].node;
    AUTO_PLACE place = NO_PLACE;
    if (!request->entry)
        return 0;
    names_share();
    int error = place_find(request->fuse, parent, O_PATH, BY_LOOKUP, &place)
                    ?: entry_find(request->fuse, parent, &place, request->ends[last].name, request->entry);
    names_release();
    return error;
}

int change_run(struct request *request)
{
    if (progress()->done && !request->opens)
        return answer_again(request);
    /* fchmod and futimens name no handle. Those of tar and cp are as good as a write through theirs. */
    struct handle *handle = request->operation == OP_ATTRIBUTES
                                ? handle_just_opened(request->ends[0].node, thread_of(request->fuse))
                                : NULL;
    if (handle) {
        int result = (int)handle_change(request->fuse, handle, request->from, apply_to_descriptor, request);
        handle_close(handle);
        return result;
    }
    struct caller caller;
    caller_identify(thread_of(request->fuse), &caller);
    struct change change = {
        .caller = &caller, .empty_mode = request->empty_mode, .from = request->from, .data = request};
    request->slow = (struct slow_file){.fd = -1};
    int result;
    do {
        change.operation = request->operation;
        result = gate_enter(&change) ?: resolve(request, &change) ?: detour_flush(request, &change) ?: admit_and_apply(request, &change);
    } while (gate_leave(&change));
    close_fd(&request->slow.fd);
    return result;
}
