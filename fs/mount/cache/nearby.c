#include "fs/mount/cache/nearby.h"

#include "fs/mount/cache/walk.h"

/* git looks at its files with up to 20 threads. */
enum { SLOTS = 32, KEPT = 10 /* ms */ };

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards this group */
static struct slot {
    fuse_ino_t node;
    int fd;
} slots[SLOTS]; /* oldest first */
static unsigned used;
static _Atomic int64_t expiry; /* of them all, or 0. May be read without the mutex */

static int take_out(struct slot *slot)
{
    int fd = slot->fd;
    used--;
    memmove(slot, slot + 1, (size_t)(slots + used - slot) * sizeof *slot);
    return fd;
}

static int take(const struct node *directory)
{
    HOLD(&mutex);
    for (struct slot *slot = slots; slot < slots + used; slot++)
        if (slot->node == node_id(directory))
            return take_out(slot);
    return -1;
}

int nearby_find(fuse_req_t request, struct node *directory, struct place *place)
{
    nearby_expire(false);
    AUTO_FD fd = take(directory);
    g_autofree char *path = fd < 0 ? NULL : node_path(directory, NULL, &place->lost);
    if (fd < 0 || place->lost || walk_is_second(thread_of(request)))
        return place_find(request, directory, O_PATH, BY_LOOKUP, place);
    place->fd = take_fd(&fd);
    place->path = g_steal_pointer(&path);
    return 0;
}

void nearby_keep(const struct node *directory, struct place *place)
{
    AUTO_FD oldest = -1;
    HOLD(&mutex);
    /* Where inotify is of no use, the disk may give a new directory the number of one that is still open. */
    if (place->lost || directory->trust == TRUST_BRIEFLY || node_of(FUSE_ROOT_ID)->trust != TRUST_WATCHED)
        return;
    if (used == SLOTS)
        oldest = take_out(slots);
    slots[used++] = (struct slot){node_id(directory), take_fd(&place->fd)};
    expiry = expiry ?: lockdb_now() + KEPT;
}

void nearby_expire(bool all)
{
    if (!expiry || (!all && lockdb_now() < expiry))
        return;
    struct slot old[SLOTS];
    mutex_lock(&mutex);
    unsigned count = used;
    memcpy(old, slots, sizeof old);
    expiry = used = 0;
    mutex_unlock(&mutex);
    /* The last close of a removed directory may wait for the disk. */
    while (count > 0)
        close(old[--count].fd);
}
