/* How SQLite reaches its files: as it does by default, but for two things. */
#include "lockdb/store.h"

#include <string.h>

/* Of the -wal file's documented format. The mark is zero except in the last frame of a commit. */
enum { FRAME_HEADER = 24, COMMIT_MARK = 4 };

static sqlite3_vfs *system_vfs;

struct methods {
    sqlite3_io_methods own;
    const sqlite3_io_methods *system;
};

/* SQLite makes two system calls for each page of a commit, and they are the largest part of a claim's cost.
 */
static __thread struct {
    bool wanted;
    bool in_frame; /* the last write was a header that was held back */
    sqlite3_file *file;
    sqlite3_int64 offset;
    int size;
    char bytes[16 << 10];
} held;

static const sqlite3_io_methods *system_methods(const sqlite3_file *file)
{
    return ((const struct methods *)file->pMethods)->system;
}

static int flush(void)
{
    int size = held.size;
    held.size = 0;
    held.in_frame = false;
    return size ? system_methods(held.file)->xWrite(held.file, held.bytes, size, held.offset) : SQLITE_OK;
}

/* Only frames that no commit ends with are held back, so all is written before any reader is told of it. */
static int write_log(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    bool follows = file == held.file && offset == held.offset + held.size;
    int result = follows && size <= (int)sizeof held.bytes - held.size ? SQLITE_OK : flush();
    if (result || !held.wanted || size > (int)sizeof held.bytes)
        return result ?: system_methods(file)->xWrite(file, bytes, size, offset);
    if (!held.size) {
        held.file = file;
        held.offset = offset;
    }
    memcpy(held.bytes + held.size, bytes, (size_t)size);
    held.size += size;
    bool is_page = held.in_frame;
    held.in_frame = size == FRAME_HEADER && memcmp((const char *)bytes + COMMIT_MARK, "\0\0\0", 4) == 0;
    return is_page || held.in_frame ? SQLITE_OK : flush();
}

static int read_log(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    return flush() ?: system_methods(file)->xRead(file, bytes, size, offset);
}

void vfs_gather(bool wanted)
{
    /* What is left is of a commit that failed, and its place in the file may soon be another's. */
    held.size = 0;
    held.in_frame = false;
    held.wanted = wanted;
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *granted)
{
    int result = system_vfs->xOpen(vfs, name, file, flags, granted);
    if (result || !(flags & SQLITE_OPEN_WAL))
        return result;
    struct methods *methods = (void *)((char *)file + system_vfs->szOsFile);
    *methods = (struct methods){*file->pMethods, file->pMethods};
    methods->own.xWrite = write_log;
    methods->own.xRead = read_log;
    file->pMethods = &methods->own;
    return SQLITE_OK;
}

/* SQLite would resolve /proc/self/fd/N to the directory's path, which a mount may cover. */
static int keep_path(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *path, int size, char *full)
{
    g_strlcpy(full, path, (size_t)size);
    return SQLITE_OK;
}

void vfs_register(void)
{
    static sqlite3_vfs vfs;
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    /* Or each temporary table of a statement starts by allocating twenty pages. */
    sqlite3_config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0);
    system_vfs = sqlite3_vfs_find("unix");
    vfs = *system_vfs;
    vfs.zName = LOCKDB_VFS;
    vfs.szOsFile += (int)sizeof(struct methods);
    vfs.xOpen = open_file;
    vfs.xFullPathname = keep_path;
    sqlite3_vfs_register(&vfs, false);
}
