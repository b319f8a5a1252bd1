#include "fs/mount/cache/walk.h"

enum { SLOTS = 127, WAYS = 4, LONG = 2000 /* ms */, SHORT = 50 };

/* Guarded by `mutex`. */
struct walk {
    int64_t until;
    pid_t thread;
    bool arriving;
    bool may_open; /* a file that went stale under a call that opens nothing says nothing about an open */
    fuse_ino_t stale, found; /* 0 for none. They may have been forgotten since */
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards `walks` */
static struct walk *walks;

void walks_start(void)
{
    HANDED_OVER(struct walk, 32);
    walks = handover_single(PIECE_WALKS, SLOTS * sizeof *walks);
}

static struct walk *walk_of(pid_t thread)
{
    for (unsigned i = 0; i < WAYS; i++) {
        struct walk *walk = &walks[(thread + i) % SLOTS];
        if (walk->thread == thread && walk->until && lockdb_now() < walk->until)
            return walk;
    }
    return NULL;
}

static struct walk *oldest_slot(pid_t thread)
{
    struct walk *oldest = &walks[thread % SLOTS];
    for (unsigned i = 1; i < WAYS; i++)
        if (walks[(thread + i) % SLOTS].until < oldest->until)
            oldest = &walks[(thread + i) % SLOTS];
    return oldest;
}

int walk_again(pid_t thread, const struct node *stale, bool arriving)
{
    HOLD(&mutex);
    struct walk *walk = walk_of(thread) ?: oldest_slot(thread);
    *walk = (struct walk){lockdb_now() + LONG,   thread, arriving, arriving || stale->type == S_IFDIR,
                          stale ? stale->id : 0, 0};
    return -ESTALE;
}

bool walk_is_second(pid_t thread)
{
    HOLD(&mutex);
    return walk_of(thread);
}

void walk_found(pid_t thread, const struct node *node)
{
    HOLD(&mutex);
    struct walk *walk = walk_of(thread);
    if (!walk)
        return;
    walk->found = node ? node->id : 0;
    /* After a miss the kernel may look once more, or create the file, or give up. */
    if (!node || !walk->arriving)
        walk->until = MIN(walk->until, lockdb_now() + SHORT);
}

bool walk_met(pid_t thread, const struct node *node, bool arriving)
{
    HOLD(&mutex);
    const struct walk *walk = walk_of(thread);
    return walk && (!arriving || walk->may_open) && (node->id == walk->stale || node->id == walk->found);
}

void walk_end(pid_t thread)
{
    HOLD(&mutex);
    struct walk *walk = walk_of(thread);
    if (walk)
        walk->until = 0;
}
