/* What the processes of a tree tell each other without a critical section: byte locks, and counters. */
#include "lockdb/store.h"

#include <fcntl.h>
#include <unistd.h>

/* So many bytes are quicker to go through than to ask the kernel about. */
enum { FEW = 128 };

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

int byte_count(struct lockdb *db, int64_t byte, int change, bool of_file)
{
    pthread_mutex_lock(&db->bytes);
    int before = GPOINTER_TO_INT(g_hash_table_lookup(db->held, &byte));
    int after = MAX(before + change, 0), error = 0;
    if (!before && after && of_file && db->withholding)
        g_hash_table_add(db->withheld, g_memdup2(&byte, sizeof byte));
    else if (!(before && after) && !g_hash_table_remove(db->withheld, &byte))
        error = byte_lock_set(db, byte, after > 0);
    if (after == 0)
        g_hash_table_remove(db->held, &byte);
    else if (!error)
        g_hash_table_insert(db->held, g_memdup2(&byte, sizeof byte), GINT_TO_POINTER(after));
    pthread_mutex_unlock(&db->bytes);
    return error;
}

static gboolean is_within(void *byte, void *count G_GNUC_UNUSED, void *data)
{
    const struct flock *range = data;
    return *(int64_t *)byte >= range->l_start && *(int64_t *)byte - range->l_start < range->l_len;
}

bool file_bytes_seen(struct lockdb *db, int64_t first, int64_t count)
{
    pthread_mutex_lock(&db->bytes);
    bool seen = db->withholding ? g_hash_table_find(db->held, is_within,
                                                    &(struct flock){.l_start = first, .l_len = count}) != NULL
                                : byte_lock_seen(db, first, count);
    pthread_mutex_unlock(&db->bytes);
    return seen;
}

bool bytes_are_many(struct lockdb *db)
{
    pthread_mutex_lock(&db->bytes);
    bool many = g_hash_table_size(db->held) > FEW;
    pthread_mutex_unlock(&db->bytes);
    return many;
}

bool bytes_withhold(struct lockdb *db)
{
    pthread_mutex_lock(&db->bytes);
    bool withholding = db->withholding =
        g_hash_table_size(db->held) <= FEW &&
        pread(db->counters, db->counts, sizeof db->counts, 0) == sizeof db->counts;
    pthread_mutex_unlock(&db->bytes);
    return withholding;
}

static gboolean publish(void *byte, void *same G_GNUC_UNUSED, void *db)
{
    return byte_lock_set(db, *(int64_t *)byte, true) == 0;
}

bool bytes_publish(struct lockdb *db)
{
    pthread_mutex_lock(&db->bytes);
    g_hash_table_foreach_remove(db->withheld, publish, db);
    bool withholding = db->withholding = g_hash_table_size(db->withheld) > 0;
    pthread_mutex_unlock(&db->bytes);
    return !withholding;
}

uint64_t lockdb_counter(struct lockdb *db, enum lockdb_counter counter)
{
    pthread_mutex_lock(&db->bytes);
    bool known = db->withholding;
    uint64_t value = db->counts[counter];
    pthread_mutex_unlock(&db->bytes);
    /* A counter that cannot be read has moved. */
    if (!known && pread(db->counters, &value, sizeof value, (off_t)(counter * sizeof value)) != sizeof value)
        return (uint64_t)g_get_monotonic_time();
    return value;
}

void store_count(struct lockdb *db, enum lockdb_counter counter)
{
    uint64_t value = lockdb_counter(db, counter) + 1;
    pthread_mutex_lock(&db->bytes);
    db->counts[counter] = value;
    pthread_mutex_unlock(&db->bytes);
    if (pwrite(db->counters, &value, sizeof value, (off_t)(counter * sizeof value)) != sizeof value)
        sql_check(db, errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR);
}
