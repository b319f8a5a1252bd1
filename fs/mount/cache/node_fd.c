/* Reaching a node's file without its name: through an open handle, or a descriptor pinned to the node. */
#include "fs/handover/leftovers.h"
#include "fs/mount/cache/node.h"

enum { MOST_PINS = 128 };

/* Guards `pinned`, and each node's `descriptors` and `pin`. */
static struct mutex mutex = MUTEX(RANK_LEAF);
static GQueue pinned = G_QUEUE_INIT;

static int take_pin(struct node *node)
{
    if (node->pin >= 0)
        g_queue_remove(&pinned, node);
    return take_fd(&node->pin);
}

void node_pin(struct node *node, int fd)
{
    AUTO_FD former = -1;
    AUTO_FD oldest = -1;
    HOLD(&mutex);
    former = take_pin(node);
    node->pin = fd;
    if (fd >= 0)
        g_queue_push_head(&pinned, node);
    if (pinned.length > MOST_PINS)
        oldest = take_pin(g_queue_peek_tail(&pinned));
}

void node_pin_again(struct node *node)
{
    leftover_claim(node->pin);
    g_queue_push_head(&pinned, node);
}

int node_unpin(struct node *node)
{
    HOLD(&mutex);
    return take_pin(node);
}

void node_add_descriptor(struct node *node, int fd)
{
    HOLD(&mutex);
    node->descriptors = g_slist_prepend(node->descriptors, GINT_TO_POINTER(fd));
}

void node_remove_descriptor(struct node *node, int fd)
{
    HOLD(&mutex);
    g_assert(g_slist_find(node->descriptors, GINT_TO_POINTER(fd)));
    node->descriptors = g_slist_remove(node->descriptors, GINT_TO_POINTER(fd));
}

int node_dup_fd(struct node *node)
{
    HOLD(&mutex);
    int fd = node->descriptors ? GPOINTER_TO_INT(node->descriptors->data) : node->pin;
    return fd < 0 ? -ENOENT : checked(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

bool node_stat_open(struct node *node, struct stat *file)
{
    HOLD(&mutex);
    return node->descriptors && fstat(GPOINTER_TO_INT(node->descriptors->data), file) == 0;
}
