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

bool byte_lock_seen(const struct lockdb *db, int64_t first, int64_t count)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = first, .l_len = count};
    return fcntl(db->observer, F_OFD_GETLK, &range) < 0 || range.l_type != F_UNLCK;
}

bool writer_seen(const struct lockdb *db, int64_t agent, uint64_t inode)
{
    return inode && byte_lock_seen(db, writer_byte(agent, inode), 1);
}

static int count_writer(struct lockdb *db, int64_t byte, int change)
{
    pthread_mutex_lock(&db->bytes);
    int before = GPOINTER_TO_INT(g_hash_table_lookup(db->writers, &byte));
    int after = before + change;
    int error = before && after ? 0 : byte_lock_set(db, byte, after > 0);
    if (after == 0)
        g_hash_table_remove(db->writers, &byte);
    else if (!error)
        g_hash_table_insert(db->writers, g_memdup2(&byte, sizeof byte), GINT_TO_POINTER(after));
    pthread_mutex_unlock(&db->bytes);
    return error;
}

int lockdb_writer_add(struct lockdb *db, int64_t agent, uint64_t inode)
{
    return count_writer(db, writer_byte(agent, inode), 1);
}

void lockdb_writer_remove(struct lockdb *db, int64_t agent, uint64_t inode)
{
    count_writer(db, writer_byte(agent, inode), -1);
}

bool lockdb_write_begin(struct lockdb *db, uint64_t fences)
{
    /* The byte lock comes before the look at the counter; fence_all does the reverse. One sees the other. */
    pthread_mutex_lock(&db->bytes);
    bool locked = db->writing > 0 || byte_lock_set(db, BYTES_WRITING, true) == 0;
    db->writing += locked;
    pthread_mutex_unlock(&db->bytes);
    if (locked && lockdb_counter(db, COUNT_FENCES) == fences)
        return true;
    if (locked)
        lockdb_write_end(db);
    return false;
}

void lockdb_write_end(struct lockdb *db)
{
    pthread_mutex_lock(&db->bytes);
    if (--db->writing == 0)
        byte_lock_set(db, BYTES_WRITING, false);
    pthread_mutex_unlock(&db->bytes);
}

void fence_all(struct lockdb *db)
{
    int64_t deadline = lockdb_now() + LOCKDB_PATIENCE / 2;
    unsigned round = 0;
    store_count(db, COUNT_FENCES);
    while (!db->error && byte_lock_seen(db, BYTES_WRITING, 1))
        if (!store_back_off(&round, deadline))
            store_fail(db, -ETIMEDOUT,
                       "another axisfs process is stuck in a write. If it is stopped, resume it (kill -CONT) "
                       "or kill it");
}

void lockdb_fence(struct lockdb *db, uint64_t inode)
{
    if (inode && byte_lock_seen(db, inode_bytes(inode), AGENT_BYTES))
        fence_all(db);
}
