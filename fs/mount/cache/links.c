/* The nodes that are names of one file. */
#include "fs/mount/cache/node.h"

#include "fs/util/stamp.h"

/* Guards `by_inode` and each node's `next_link`. */
static struct mutex mutex = MUTEX(RANK_LEAF);
static GHashTable *by_inode; /* the first of each chain of links */

static guint inode_hash(const void *node)
{
    return (guint)((const struct node *)node)->number;
}

static gboolean inode_equal(const void *one, const void *other)
{
    const struct node *a = one, *b = other;
    return a->number == b->number && a->device == b->device;
}

void links_start(void)
{
    by_inode = g_hash_table_new(inode_hash, inode_equal);
}

void links_add(struct node *node)
{
    HOLD(&mutex);
    node->next_link = g_hash_table_lookup(by_inode, node);
    g_hash_table_add(by_inode, node);
}

void links_remove(struct node *node)
{
    HOLD(&mutex);
    struct node *link = g_hash_table_lookup(by_inode, node);
    if (link == node && node->next_link)
        g_hash_table_add(by_inode, node->next_link);
    else if (link == node)
        g_hash_table_remove(by_inode, node);
    for (; link; link = link->next_link)
        if (link->next_link == node)
            link->next_link = node->next_link;
}

void links_outdated(const struct stat *file, void (*visit)(struct node *node))
{
    if (S_ISDIR(file->st_mode) || file->st_nlink < 2)
        return;
    HOLD(&mutex);
    struct node *link =
        g_hash_table_lookup(by_inode, &(struct node){.device = file->st_dev, .number = file->st_ino});
    for (; link; link = link->next_link)
        if (link->told && link->told != full_stamp(file))
            visit(link);
}
