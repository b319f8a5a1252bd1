/* The bytes of versions, each stored once: small ones in the database, others in a file named by their hash.
 */
#include "fs/git/head.h"
#include "fs/history/store.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

#include <limits.h>
#include <stdio.h>

enum { CHUNK = 1 << 16, CHECKED_AT_ONCE = 32 << 20, ORPHANED_AFTER = 3600 /* s */ };

static char *file_of(const uint8_t *hash)
{
    ROWS *row = statement("SELECT 'contents/' || lower(hex(?))", "h", hash);
    return row_follows(row) ? column_text(row, 0) : g_strdup("");
}

static void finish_hash(GChecksum *sum, uint8_t *hash)
{
    g_checksum_get_digest(sum, hash, &(gsize){HASH_SIZE});
    g_checksum_free(sum);
}

static void hash_bytes(const void *bytes, size_t size, uint8_t *hash)
{
    GChecksum *sum = g_checksum_new(HISTORY_HASH);
    g_checksum_update(sum, bytes, (gssize)size);
    finish_hash(sum, hash);
}

static bool hash_file(int fd, uint8_t *hash)
{
    GChecksum *sum = g_checksum_new(HISTORY_HASH);
    g_autofree uint8_t *chunk = g_malloc(CHUNK);
    ssize_t size;
    for (off_t offset = 0; (size = pread(fd, chunk, CHUNK, offset)) > 0; offset += size)
        g_checksum_update(sum, chunk, size);
    finish_hash(sum, hash);
    return size == 0;
}

/* A file of its own with the record's content, which nothing else can change. Sets `path`. */
static int open_incoming(const struct record_head *head, char **path)
{
    *path = path_join("incoming", incoming_name(head->file).text);
    g_ptr_array_add(store.spent, g_strdup(*path));
    AUTO_FD link = open_beneath(store.directory, *path, O_PATH | O_NOFOLLOW, 0);
    struct stat file;
    if (link < 0 || fstat(link, &file) < 0 || !S_ISREG(file.st_mode) || file.st_size != head->length)
        return link == -EMFILE ? link : -ENOENT;
    int error = 0;
    if (file.st_nlink > 1) {
        uint64_t copy;
        if ((error = incoming_copy(link, &copy, &(int64_t){0})) == 0) {
            g_free(*path);
            *path = path_join("incoming", incoming_name(copy).text);
            g_ptr_array_add(store.spent, g_strdup(*path));
        }
    } else {
        chmod(fd_path(link).text, 0600);
    }
    /* The removal failed or was undone, and the file has changed since. */
    if (head->file_stamp && (fstat(link, &file) < 0 || content_stamp(&file) != head->file_stamp))
        return -ENOENT;
    int fd = error ?: open_beneath(store.directory, *path, O_RDONLY, 0);
    return fd == -EACCES ? -ENOENT : fd;
}

/* The incoming name stays until the commit, so that a crash leaves the record whole. */
static int place_file(int fd, const char *incoming, const uint8_t *hash)
{
    AUTO_FD contents = log_directory("contents");
    g_autofree char *path = file_of(hash);
    unlinkat(store.directory, path, 0);
    if (linkat(store.directory, incoming, store.directory, path, 0) == 0)
        return checked(fsync(fd));
    AUTO_FD copy = log_make_file(contents, path_name(path), O_WRONLY | O_EXCL);
    return copy < 0 ? copy : copy_content(fd, copy) ?: checked(fsync(copy));
}

bool content_add(const struct record *record, uint8_t *hash)
{
    const struct record_head *head = &record->head;
    g_autofree char *incoming = NULL;
    AUTO_FD fd = head->file ? open_incoming(head, &incoming) : -1;
    if (!head->file)
        hash_bytes(record->content, (size_t)head->length, hash);
    else if (fd < 0 || !hash_file(fd, hash))
        return fd != -ENOENT && store_fails(fd < 0 ? fd : -EIO, "read") == 0;
    /* Written again even if it is known, which mends any damage to it. */
    int error = head->file ? place_file(fd, incoming, hash) : 0;
    if (error)
        store_fails(error, "write to");
    g_autofree char *path = head->file ? file_of(hash) : NULL;
    unsigned place;
    while (path && g_ptr_array_find_with_equal_func(store.spent, path, g_str_equal, &place))
        g_ptr_array_remove_index_fast(store.spent, place);
    if (!SQL("SELECT 1 FROM contents WHERE hash = ?", "h", hash))
        meta_set("bytes", meta_get("bytes") + head->length);
    g_autoptr(GBytes) bytes = head->file ? NULL : g_bytes_new_static(record->content, (size_t)head->length);
    SQL("INSERT INTO contents(hash, size, bytes) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET bytes = ?3 "
        "WHERE bytes IS NOT ?3",
        "hib", hash, head->length, bytes);
    return true;
}

void content_release(const uint8_t *hash)
{
    if (SQL("SELECT 1 FROM versions WHERE hash = ? AND found = 3", "h", hash))
        return;
    if (SQL("SELECT bytes IS NULL FROM contents WHERE hash = ?", "h", hash))
        g_ptr_array_add(store.spent, file_of(hash));
    meta_set("bytes",
             meta_get("bytes") - SQL("DELETE FROM contents WHERE hash = ? RETURNING size", "h", hash));
}

bool content_matches(const struct version *version, int fd, const struct stat *file)
{
    bool committed = version->found == FOUND_COMMITTED;
    if ((!committed && version->found != FOUND_CONTENT) || file->st_size != version->size ||
        (file->st_mode & S_IFMT) != (version->mode & S_IFMT))
        return false;
    if (committed)
        return is_blob(fd, file, version->hash);
    uint8_t hash[HASH_SIZE];
    g_autoptr(GString) target = S_ISLNK(file->st_mode) ? read_content(fd, file, PATH_MAX) : NULL;
    AUTO_FD readable = target ? -1 : open(fd_path(fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (target)
        hash_bytes(target->str, target->len, hash);
    return (target || hash_file(readable, hash)) && memcmp(hash, version->hash, HASH_SIZE) == 0;
}

GBytes *history_read(const struct version *version, int64_t offset, size_t size)
{
    ROWS *query = statement("SELECT bytes IS NULL, substr(bytes, ? + 1, ?) FROM contents WHERE hash = ?",
                            "iih", offset, (int64_t)size, version->hash);
    if (version->found != FOUND_CONTENT || offset < 0 || !row_follows(query))
        return NULL;
    if (!sqlite3_column_int(query, 0))
        return g_bytes_new(sqlite3_column_blob(query, 1), (size_t)sqlite3_column_bytes(query, 1));
    g_autofree char *path = file_of(version->hash), *bytes = g_malloc(size);
    AUTO_FD fd = open_beneath(store.directory, path, O_RDONLY | O_NONBLOCK, 0);
    ssize_t got = pread(fd, bytes, size, offset);
    return got < 0 ? NULL : g_bytes_new_take(g_steal_pointer(&bytes), (size_t)got);
}

static bool is_whole(sqlite3_stmt *row, const uint8_t *wanted)
{
    uint8_t hash[HASH_SIZE];
    bool in_file = sqlite3_column_type(row, 3) == SQLITE_NULL;
    g_autofree char *path = in_file ? file_of(wanted) : NULL;
    AUTO_FD fd = in_file ? open_beneath(store.directory, path, O_RDONLY | O_NONBLOCK, 0) : -1;
    if (!in_file)
        hash_bytes(sqlite3_column_blob(row, 3) ?: "", (size_t)sqlite3_column_bytes(row, 3), hash);
    return (!in_file || hash_file(fd, hash)) && memcmp(hash, wanted, HASH_SIZE) == 0;
}

void history_check(struct history_health *health)
{
    if (!health->next && !SQL("SELECT quick_check = 'ok' FROM pragma_quick_check(1)", ""))
        store_check(SQLITE_CORRUPT);
    health->versions = SQL("SELECT count(*) FROM versions WHERE listed", "");
    health->bytes = meta_get("bytes");
    ROWS *query =
        statement("SELECT id, hash, size, bytes FROM contents WHERE id > ? AND length(hash) = 32 ORDER BY id",
                  "i", health->next);
    health->next = 0;
    for (int64_t bytes = 0; !health->next && !health->damaged && row_follows(query);) {
        const uint8_t *hash = sqlite3_column_blob(query, 1);
        if (!is_whole(query, hash)) {
            ROWS *user = statement("SELECT path FROM versions WHERE hash = ? AND found = 3", "h", hash);
            health->damaged = row_follows(user) ? column_text(user, 0) : NULL;
        } else if ((bytes += sqlite3_column_int64(query, 2) + 1024) > CHECKED_AT_ONCE) {
            health->next = sqlite3_column_int64(query, 0);
        }
    }
    if (!health->damaged && (health->lost = meta_get("damage")))
        meta_set("damage", 0);
}

void contents_sweep(void)
{
    g_auto(GStrv) kept = list_directory(store.directory, "contents");
    for (char **name = kept; *name; name++) {
        uint8_t hash[HASH_SIZE] = {0};
        for (size_t i = 0; i < MIN(strlen(*name) / 2, HASH_SIZE); i++)
            hash[i] = (uint8_t)(g_ascii_xdigit_value((*name)[2 * i]) * 16 +
                                g_ascii_xdigit_value((*name)[2 * i + 1]));
        if (!SQL("SELECT 1 FROM contents WHERE hash = ?", "h", hash))
            g_ptr_array_add(store.spent, path_join("contents", *name));
    }
    /* A copy is made a moment before its record. */
    g_auto(GStrv) waiting = list_directory(store.directory, "incoming");
    for (char **name = waiting; *name; name++) {
        g_autofree char *path = path_join("incoming", *name);
        struct stat file;
        if (fstatat(store.directory, path, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
            file.st_ctime + ORPHANED_AFTER < g_get_real_time() / G_USEC_PER_SEC)
            g_ptr_array_add(store.spent, g_steal_pointer(&path));
    }
}
