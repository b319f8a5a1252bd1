/* Write handles: who has which file open, and keeping their writes out of the next holder's time. */
#include "lockdb/store.h"

#include <fcntl.h>

/* A writer's byte is its inode's range plus a part for the agent. A collision only prolongs a lock. */
#define AGENT_BYTES (INT64_C(1) << 20)

static int64_t inode_bytes(uint64_t inode)
{
    return BYTES_WRITERS + (int64_t)(inode >> 24) * AGENT_BYTES;
}

static int64_t writer_byte(int64_t agent, uint64_t inode)
{
    return inode_bytes(inode) + agent % AGENT_BYTES;
}

int byte_lock_set(const struct lockdb *db, int64_t byte, bool on)
{
    struct flock range = {.l_type = on ? F_RDLCK : F_UNLCK, .l_start = byte, .l_len = 1};
    return fcntl(db->options.directory, F_OFD_SETLK, &range) < 0 ? -errno : 0;
}

void byte_locks_drop(const struct lockdb *db, int64_t first, int64_t count)
{
    fcntl(db->options.directory, F_OFD_SETLK,
          &(struct flock){.l_type = F_UNLCK, .l_start = first, .l_len = count});
}

static bool seen_from(int fd, int64_t first, int64_t count)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = first, .l_len = count};
    return fcntl(fd, F_OFD_GETLK, &range) < 0 || range.l_type != F_UNLCK;
}

bool byte_lock_seen(const struct lockdb *db, int64_t first, int64_t count)
{
    return seen_from(db->observer, first, count);
}

bool other_mounts_seen(const struct lockdb *db)
{
    return seen_from(db->options.directory, BYTES_MOUNTS, MOUNT_IDS);
}

bool writer_seen(const struct lockdb *db, int64_t agent, uint64_t inode)
{
    return inode && byte_lock_seen(db, writer_byte(agent, inode), 1);
}

static int count_byte(struct lockdb *db, int64_t byte, int change)
{
    pthread_mutex_lock(&db->bytes);
    int before = GPOINTER_TO_INT(g_hash_table_lookup(db->held, &byte));
    int after = MAX(before + change, 0);
    int error = before && after ? 0 : byte_lock_set(db, byte, after > 0);
    if (after == 0)
        g_hash_table_remove(db->held, &byte);
    else if (!error)
        g_hash_table_insert(db->held, g_memdup2(&byte, sizeof byte), GINT_TO_POINTER(after));
    pthread_mutex_unlock(&db->bytes);
    return error;
}

int lockdb_writer_add(struct lockdb *db, int64_t agent, uint64_t inode)
{
    return count_byte(db, writer_byte(agent, inode), 1);
}

void lockdb_writer_remove(struct lockdb *db, int64_t agent, uint64_t inode)
{
    count_byte(db, writer_byte(agent, inode), -1);
}

bool lockdb_has_writer(const struct lockdb *db, uint64_t inode)
{
    return inode && byte_lock_seen(db, inode_bytes(inode), AGENT_BYTES);
}

void lockdb_barrier(struct lockdb *db, bool raise)
{
    count_byte(db, BYTE_BARRIER, raise ? 1 : -1);
}

bool lockdb_barrier_is_up(const struct lockdb *db)
{
    return byte_lock_seen(db, BYTE_BARRIER, 1);
}

static int64_t writing_byte(uint64_t inode)
{
    return BYTES_WRITING + (int64_t)(inode >> 24);
}

bool lockdb_write_mark(struct lockdb *db, uint64_t inode)
{
    return count_byte(db, writing_byte(inode), 1) == 0;
}

bool lockdb_write_begin(struct lockdb *db, uint64_t inode, uint64_t fences)
{
    /* The byte lock comes before the look at the counter; a fence does the reverse. One sees the other. */
    if (!lockdb_write_mark(db, inode))
        return false;
    if (lockdb_counter(db, COUNT_FENCES) == fences)
        return true;
    lockdb_write_end(db, inode);
    return false;
}

void lockdb_write_end(struct lockdb *db, uint64_t inode)
{
    count_byte(db, writing_byte(inode), -1);
}

static void fence(struct lockdb *db, int64_t first, int64_t count)
{
    int64_t deadline = lockdb_now() + LOCKDB_PATIENCE / 2;
    unsigned round = 0;
    store_count(db, COUNT_FENCES);
    while (!db->error && byte_lock_seen(db, first, count))
        if (!store_back_off(&round, deadline))
            store_fail(db, -ETIMEDOUT,
                       "another axisfs process is stuck in a write. If it is stopped, resume it (kill -CONT) "
                       "or kill it");
}

void lockdb_fence_all(struct lockdb *db)
{
    fence(db, BYTES_WRITING, BYTE_WAITING - BYTES_WRITING);
}

void lockdb_fence(struct lockdb *db, uint64_t inode)
{
    if (!lockdb_has_writer(db, inode))
        return;
    /* A mount of format 1 has one byte for all its writes. */
    if (db->format == 1)
        lockdb_fence_all(db);
    else
        fence(db, writing_byte(inode), 1);
}
