#include "fs/mount/ops/unfinished.h"

#include "fs/gate/checkpoint.h"
#include "fs/handover/leftovers.h"
#include "fs/mount/ops/handle.h"
#include "fs/mount/session/progress.h"

static GList *orphans;

static void move_nodes(const struct progress *progress, const struct change *change)
{
    enum operation operation = change->operation;
    bool renames = operation == OP_RENAME || operation == OP_EXCHANGE;
    if (!renames && operation != OP_UNLINK && operation != OP_RMDIR)
        return;
    struct node *first = node_find(progress->children[0]), *second = node_find(progress->children[1]);
    struct node *from = node_find(progress->parents[0]), *to = node_find(progress->parents[1]);
    if (operation != OP_EXCHANGE)
        node_mark_removed(renames ? second : first, change->caller->agent.id);
    if (renames && from && to)
        nodes_move(first, to, change->ends[1].name, operation == OP_EXCHANGE ? second : NULL, from,
                   change->ends[0].name);
}

static void load_change(struct progress *progress)
{
    bool made;
    const struct change *change = checkpoint_load(handover_claim(progress->checkpoint), &made);
    struct stat file;
    if (!made)
        return;
    if (change->operation == OP_CREATE && tree_stat(guard.tree, change->ends[0].path, &file) == 0) {
        progress->device = file.st_dev;
        progress->number = file.st_ino;
    }
    names_exclude();
    move_nodes(progress, change);
    names_release();
}

void unfinished_load(void)
{
    orphans = progress_load();
    for (const GList *at = orphans; at; at = at->next) {
        struct progress *progress = at->data;
        if (progress->checkpoint)
            load_change(progress);
        /* The file cannot be opened again if it was created read-only, as git's objects are. */
        if (progress->number && progress->fd < 0 && !handle_find(progress->handle))
            progress->fd = leftover_claim_open(progress->device, progress->number);
    }
}

void unfinished_resume(void)
{
    for (const GList *at = orphans; at; at = at->next) {
        struct progress *progress = at->data;
        if (!progress->checkpoint)
            continue;
        progress->done |= checkpoint_resume(handover_at(progress->checkpoint));
        handover_replace(&progress->checkpoint, NULL);
    }
    g_clear_pointer(&orphans, g_list_free);
}
