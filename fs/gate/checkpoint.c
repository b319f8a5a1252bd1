#include "fs/gate/checkpoint.h"

#include "fs/gate/follow.h"
#include "fs/gate/section.h"
#include "fs/handover/memory.h"
#include "fs/history/log.h"
#include "fs/util/path.h"

struct checkpoint {
    struct change change;
    struct caller caller;
    int64_t logged; /* the size of the history's log before a rename */
    enum { UNKNOWN, MADE, NOT_MADE } outcome;
    bool finished;
    char paths[]; /* of the two ends */
};
HANDED_OVER(struct checkpoint, 1208);

static bool is_rename(const struct change *change)
{
    return change->operation == OP_RENAME || change->operation == OP_EXCHANGE;
}

struct checkpoint *checkpoint_new(const struct change *change)
{
    const char *first = change->ends[0].path ?: "", *second = change->ends[1].path ?: "";
    struct checkpoint *checkpoint = handover_new(sizeof *checkpoint + strlen(first) + strlen(second) + 2);
    checkpoint->change = *change;
    checkpoint->caller = *change->caller;
    checkpoint->logged = is_rename(change) ? log_size() : 0;
    g_stpcpy(g_stpcpy(checkpoint->paths, first) + 1, second);
    return checkpoint;
}

int checkpoint_finish(struct checkpoint *checkpoint, struct change *change, int result)
{
    checkpoint->outcome = result < 0 ? NOT_MADE : MADE;
    result = gate_finish(change, result);
    lockdb_commit(guard.db);
    checkpoint->outcome = result < 0 ? NOT_MADE : MADE;
    checkpoint->finished = true;
    return result;
}

static bool is_in_place(const struct change *change)
{
    enum operation operation = change->operation;
    return operation == OP_WRITE || operation == OP_OVERWRITE || operation == OP_ATTRIBUTES ||
           operation == OP_NONE;
}

bool checkpoint_is_final(const struct checkpoint *checkpoint)
{
    return checkpoint->outcome == MADE && !is_in_place(&checkpoint->change);
}

/* A change in place leaves no sure sign. It counts as made, and making it again does no harm. */
static bool shows_on_disk(const struct change *change)
{
    const struct end *end = &change->ends[change->operation == OP_LINK];
    struct stat file;
    if (is_in_place(change))
        return true;
    bool exists = tree_stat(guard.tree, end->path, &file) == 0;
    return change->operation == OP_EXCHANGE ? exists && file.st_ino != end->file.st_ino
                                            : exists != (end->fd >= 0);
}

const struct change *checkpoint_load(struct checkpoint *checkpoint, bool *made)
{
    struct change *change = &checkpoint->change;
    checkpoint->caller.problem = NULL;
    change->caller = &checkpoint->caller;
    change->data = NULL;
    change->destroys = NULL;
    change->sharing = NULL;
    change->refusal = (struct refusal){0};
    char *path = checkpoint->paths;
    for (struct end *end = change->ends; end < change->ends + 2; end++, path += strlen(path) + 1) {
        end->path = *path ? path : NULL;
        end->name = end->name ? path_name(path) : NULL;
    }
    if (checkpoint->outcome == UNKNOWN)
        checkpoint->outcome = shows_on_disk(change) ? MADE : NOT_MADE;
    *made = checkpoint->outcome == MADE;
    return change;
}

/* Opens each file where it is now. One that has lost its name is only asked whether it was there. */
static void open_ends(struct change *change, bool made)
{
    for (int i = 0; i < 2; i++) {
        struct end *end = &change->ends[i];
        bool moved = made && (change->operation == OP_EXCHANGE || (change->operation == OP_RENAME && i == 0));
        const char *now = change->ends[moved ? 1 - i : i].path;
        g_autofree char *above = end->name ? path_parent(end->path) : NULL;
        end->parent = above ? tree_open(guard.tree, above, O_PATH | O_DIRECTORY) : -1;
        if (end->fd < 0)
            continue;
        end->fd = now && !end->lost ? tree_open(guard.tree, now, O_PATH | O_NOFOLLOW) : -1;
        if (end->fd < 0)
            end->fd = tree_open(guard.tree, "", O_PATH);
    }
}

bool checkpoint_resume(struct checkpoint *checkpoint)
{
    struct change change = checkpoint->change;
    bool made = checkpoint->outcome == MADE;
    open_ends(&change, made);
    change.recorded = is_rename(&change) && log_size() != checkpoint->logged;
    struct section section = SECTION;
    for (bool finished = checkpoint->finished; !finished && section_next(&section);) {
        /* Which locks follow was known only in memory. After an exchange, both names stay held. */
        if (made && change.operation == OP_RENAME)
            follow_begin(&change);
        if (!lockdb_status(guard.db))
            checkpoint_finish(checkpoint, &change, made ? 0 : -EINTR);
    }
    for (struct end *end = change.ends; end < change.ends + 2; end++) {
        close_fd(&end->parent);
        close_fd(&end->fd);
    }
    return checkpoint_is_final(checkpoint);
}
