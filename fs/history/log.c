#include "fs/history/log.h"

#include "fs/util/path.h"

#include <sys/uio.h>

#define LOG "log"

/* The last byte is the format version. Each record starts with this. */
static const uint32_t magic = 0x01487841;

enum { LARGEST_RECORD = 64 << 20, CHUNK = 1 << 16 };

static const struct tree *tree;
static int appender = -1; /* guarded by the critical section */
static _Atomic int64_t backlog;
static _Atomic uint64_t turn;

void log_start(const struct tree *served)
{
    tree = served;
}

int log_directory(const char *name)
{
    AUTO_FD above = *name ? log_directory("") : open_beneath(tree->state_fd, "", O_PATH, 0);
    const char *entry = *name ? name : "history";
    int directory = above < 0 ? above : open_beneath(above, entry, O_RDONLY | O_DIRECTORY, 0);
    if (directory != -ENOENT || above < 0)
        return directory;
    int error = make_owned_directory(above, entry, 0700);
    return error && error != -EEXIST ? error : open_beneath(above, entry, O_RDONLY | O_DIRECTORY, 0);
}

int log_make_file(int directory, const char *name, int flags)
{
    int fd =
        directory < 0
            ? directory
            : checked(openat(directory, name, flags | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
    struct stat file;
    /* Not a file that the owner has linked here. */
    if (fd >= 0 && geteuid() == 0 && fstat(fd, &file) == 0 && file.st_nlink == 1 && file.st_size == 0)
        (void)!fchown(fd, tree->state_file.st_uid, tree->state_file.st_gid);
    return fd;
}

int log_open(void)
{
    AUTO_FD directory = log_directory("");
    return log_make_file(directory, LOG, O_RDWR);
}

static size_t content_size(const struct record_head *head)
{
    return head->found == FOUND_CONTENT && !head->file ? (size_t)head->length : 0;
}

static uint64_t checksum_of(struct record_head head, const void *names, size_t size)
{
    head.checksum = 0;
    return lockdb_hash(lockdb_hash(LOCKDB_HASH_SEED, &head, sizeof head), names, size);
}

/* What a record ends with. No part of the records after it may pass for this, should it be half written. */
static uint32_t seal_of(const struct record_head *head)
{
    return (uint32_t)head->checksum | 0x80808080;
}

static uint64_t content_checksum(const struct record *record)
{
    return lockdb_hash(LOCKDB_HASH_SEED, record->content, content_size(&record->head));
}

/* Somebody may have moved the history aside, as the cure for damage is. */
static int open_appender(struct stat *file)
{
    static int64_t checked_at;
    struct stat named;
    bool open = fstat(appender, file) == 0 && file->st_nlink > 0;
    if (open && lockdb_now() < checked_at + LOCKDB_RENEWAL)
        return 0;
    checked_at = lockdb_now();
    if (open && fstatat(tree->state_fd, "history/" LOG, &named, 0) == 0 && named.st_ino == file->st_ino)
        return 0;
    close_fd(&appender);
    AUTO_FD directory = log_directory("");
    appender = log_make_file(directory, LOG, O_WRONLY | O_APPEND);
    return appender < 0 ? appender : checked(fstat(appender, file));
}

static void note_turn(const struct record_head *head, int64_t offset)
{
    static int64_t command, end;
    if (head->command != command || offset != end)
        turn++;
    command = head->command;
    end = offset + head->size;
}

int64_t log_size(void)
{
    struct stat file;
    return fstatat(tree->state_fd, "history/" LOG, &file, 0) == 0 ? file.st_size : 0;
}

uint64_t log_turn(void)
{
    return turn;
}

int log_append(struct record *record)
{
    g_assert(rank_is_held(RANK_SECTION));
    struct stat file;
    int error = open_appender(&file);
    if (error)
        return error;
    g_autoptr(GString) names = g_string_sized_new(128);
    const char *texts[] = {record->path, record->other, record->agent, record->program};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_string_append_len(names, texts[i] ?: "", (gssize)strlen(texts[i] ?: "") + 1);
    struct record_head *head = &record->head;
    head->magic = magic;
    head->size = (uint32_t)(sizeof *head + names->len + content_size(head) + sizeof magic);
    head->time = head->time ?: g_get_real_time() / 1000;
    if (content_size(head))
        head->file_stamp = content_checksum(record);
    head->checksum = checksum_of(*head, names->str, names->len);
    uint32_t seal = seal_of(head);
    struct iovec parts[] = {{head, sizeof *head},
                            {names->str, names->len},
                            {(void *)record->content, content_size(head)},
                            {&seal, sizeof seal}};
    ssize_t written = writev(appender, parts, G_N_ELEMENTS(parts));
    backlog = MIN(file.st_size, file.st_blocks * 512);
    note_turn(head, file.st_size);
    if (written == head->size)
        return 0;
    error = written < 0 ? -errno : -ENOSPC;
    (void)!ftruncate(appender, file.st_size);
    return error;
}

int64_t log_backlog(void)
{
    return backlog;
}

static bool read_record(int log, int64_t offset, int64_t end, GByteArray *buffer, struct record *record)
{
    struct record_head *head = &record->head;
    if (pread(log, head, sizeof *head, offset) != sizeof *head || head->magic != magic ||
        head->size > MIN(end - offset, LARGEST_RECORD) || content_size(head) > RECORD_CONTENT_MAX ||
        head->size < sizeof *head + content_size(head) + sizeof magic)
        return false;
    size_t rest = head->size - sizeof *head, names = rest - content_size(head) - sizeof magic;
    const char *bytes = (const char *)g_byte_array_set_size(buffer, (unsigned)rest)->data;
    if (pread(log, buffer->data, rest, offset + (off_t)sizeof *head) != (ssize_t)rest ||
        memcmp(bytes + rest - sizeof magic, &(uint32_t){seal_of(head)}, sizeof magic) != 0 ||
        checksum_of(*head, bytes, names) != head->checksum)
        return false;
    record->content = bytes + names;
    const char **texts[] = {&record->path, &record->other, &record->agent, &record->program};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const char *nul = memchr(bytes, 0, (size_t)(record->content - bytes));
        if (!nul)
            return false;
        *texts[i] = bytes;
        bytes = nul + 1;
    }
    if (content_size(head) && content_checksum(record) != head->file_stamp) {
        head->found = FOUND_NOT_KEPT;
        record->damage = true;
    }
    return true;
}

/* Past zeros, and past the half of a record that a killed daemon left. */
static int64_t find_magic(int log, int64_t offset, int64_t end)
{
    g_autofree char *chunk = g_malloc(CHUNK);
    while (offset < end) {
        offset = MAX(lseek(log, offset, SEEK_DATA), offset);
        ssize_t size = pread(log, chunk, CHUNK, offset);
        const char *found = size > 0 ? memmem(chunk, (size_t)size, &magic, sizeof magic) : NULL;
        if (found || size < CHUNK)
            return found ? MIN(offset + (found - chunk), end) : end;
        offset += CHUNK - (int64_t)sizeof magic;
    }
    return end;
}

/* Whether bytes that are no record are neither erased, nor the start of one whose daemon was killed. */
static bool is_damage(int log, int64_t offset, int64_t end)
{
    struct record_head head = {0};
    int64_t length = end - offset;
    uint32_t last = 0;
    if (pread(log, &head, (size_t)MIN(length, (int64_t)sizeof head), offset) > 0 && head.magic == magic)
        return length > (int64_t)sizeof head &&
               (length >= head.size ||
                (pread(log, &last, sizeof last, end - (off_t)sizeof last) > 0 && last == seal_of(&head)));
    g_autofree char *chunk = g_malloc(CHUNK);
    for (ssize_t size; (offset = MAX(lseek(log, offset, SEEK_DATA), offset)) < end; offset += size) {
        if ((size = pread(log, chunk, (size_t)MIN(end - offset, CHUNK), offset)) <= 0)
            return size < 0;
        if (*chunk || memcmp(chunk, chunk + 1, (size_t)size - 1) != 0)
            return true;
    }
    return false;
}

bool log_next(int log, int64_t *offset, int64_t end, GByteArray *buffer, struct record *record)
{
    while (*offset < end && !read_record(log, *offset, end, buffer, record)) {
        int64_t next = find_magic(log, *offset + 1, end);
        record->damage |= is_damage(log, *offset, next);
        *offset = next;
    }
    if (*offset >= end)
        return false;
    *offset += record->head.size;
    return true;
}

int log_erase(int log, int64_t size)
{
    if (!size || fallocate(log, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, size) == 0)
        return 0;
    g_autofree char *zeros = g_malloc0(CHUNK);
    for (int64_t offset = 0; offset < size; offset += CHUNK)
        if (pwrite(log, zeros, (size_t)MIN(size - offset, CHUNK), offset) < 0)
            return -errno;
    return 0;
}
