/* Write handles: who has which file open, and keeping their writes out of the next holder's time. */
#include "lockdb/store.h"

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

bool writer_seen(struct lockdb *db, int64_t agent, uint64_t inode)
{
    return inode && file_bytes_seen(db, writer_byte(agent, inode), 1);
}

int lockdb_writer_add(struct lockdb *db, int64_t agent, uint64_t inode)
{
    return byte_count(db, writer_byte(agent, inode), 1, true);
}

void lockdb_writer_remove(struct lockdb *db, int64_t agent, uint64_t inode)
{
    byte_count(db, writer_byte(agent, inode), -1, true);
}

bool lockdb_has_writer(struct lockdb *db, uint64_t inode)
{
    return inode && file_bytes_seen(db, inode_bytes(inode), AGENT_BYTES);
}

void lockdb_barrier(struct lockdb *db, bool raise)
{
    byte_count(db, BYTE_BARRIER, raise ? 1 : -1, false);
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
    return byte_count(db, writing_byte(inode), 1, true) == 0;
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
    byte_count(db, writing_byte(inode), -1, true);
}

static void fence(struct lockdb *db, int64_t first, int64_t count)
{
    int64_t deadline = lockdb_now() + LOCKDB_PATIENCE / 2;
    unsigned round = 0;
    store_count(db, COUNT_FENCES);
    while (!db->error && file_bytes_seen(db, first, count))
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
