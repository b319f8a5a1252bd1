/* Damage that SQLite would notice late, or crash on. Offsets are those of its documented file formats. */
#include "lockdb/store.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int health_of_index(struct lockdb *db)
{
    /* SQLite maps the index, so one that was cut short would end the process with SIGBUS. */
    struct stat index;
    if (db->index < 0 || fstat(db->index, &index) < 0)
        return db->error;
    if (index.st_size < MAX(db->index_size, 1))
        return store_damaged(db, "is damaged (its -shm file was cut short)");
    db->index_size = index.st_size;
    return db->error;
}

static bool has_header(const struct lockdb *db)
{
    static const char magic[] = "SQLite format 3";
    char header[sizeof magic];
    return pread(db->header, header, sizeof header, 0) == sizeof header &&
           memcmp(header, magic, sizeof magic) == 0;
}

/* Cached pages would hide the loss of the log, and locks would be granted that no other mount can read. */
static bool has_log(const struct lockdb *db)
{
    enum { INDEX_VERSION = 3007000, SALT_IN_LOG = 16 };
    struct {
        uint32_t version, skipped[3], frames, skipped_too[3];
        char salt[8];
    } index;
    char salt[sizeof index.salt];
    /* SQLite rebuilds an index that makes no sense. */
    if (pread(db->index, &index, sizeof index, 0) != sizeof index || index.version != INDEX_VERSION ||
        index.frames == 0)
        return true;
    return pread(db->log, salt, sizeof salt, SALT_IN_LOG) == sizeof salt &&
           memcmp(salt, index.salt, sizeof salt) == 0;
}

int health_of_files(struct lockdb *db)
{
    if (!has_header(db))
        return store_damaged(db, "is damaged");
    return has_log(db) ? db->error : store_damaged(db, "is damaged (its -wal file was overwritten)");
}
