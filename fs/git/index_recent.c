/* The indexes that were read last. One command has the same ones read again and again. */
#include "fs/git/index_file.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

/* The real one, the one that git has written, and one that both are split from. */
enum { KEPT = 3 };
/* That of about 40,000 files. */
enum { LARGEST_IN_MEMORY = 4 << 20 };

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards `recent` */
static GQueue recent;                         /* the newest first */

static bool has_bytes(int fd, const GByteArray *bytes)
{
    char chunk[1 << 16];
    size_t done = 0;
    ssize_t size;
    while ((size = pread(fd, chunk, sizeof chunk, (off_t)done)) > 0) {
        if ((size_t)size > bytes->len - done || memcmp(chunk, bytes->data + done, (size_t)size) != 0)
            return false;
        done += (size_t)size;
    }
    return size == 0 && done == bytes->len;
}

/* Without a checksum, only the bytes tell of a change within one tick of the disk's clock. */
static bool is_in(const struct index *index, int fd)
{
    const struct index_file *file = index->file;
    struct stat about;
    if (fstat(fd, &about) < 0 || about.st_size != file->about.st_size || !index_ends_alike(index, fd) ||
        !index_is_intact(index))
        return false;
    bool same_file =
        about.st_dev == file->about.st_dev && content_stamp(&about) == content_stamp(&file->about);
    return file->bytes && !(same_file && index_has_checksum(index)) ? has_bytes(fd, file->bytes) : same_file;
}

static struct index *recent_at(unsigned place)
{
    HOLD(&mutex);
    return index_share(g_queue_peek_nth(&recent, place));
}

/* Returns the one that has to make room, if any. */
static struct index *put_first(struct index *index)
{
    HOLD(&mutex);
    g_queue_push_head(&recent, g_queue_remove(&recent, index) ? index : index_share(index));
    return recent.length > KEPT ? g_queue_pop_tail(&recent) : NULL;
}

static struct index *find_or_parse(int fd, int directory)
{
    for (unsigned i = 0; i < KEPT; i++) {
        g_autoptr(GitIndex) known = recent_at(i);
        if (known && is_in(known, fd))
            return g_steal_pointer(&known);
    }
    return index_parse(fd, directory, LARGEST_IN_MEMORY);
}

struct index *index_read(int fd, int directory)
{
    AUTO_FD readable = open(fd_path(fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct index *index = readable < 0 ? NULL : find_or_parse(readable, directory);
    if (index)
        index_release(put_first(index));
    return index;
}

static struct index *take_oldest(void)
{
    HOLD(&mutex);
    return g_queue_pop_tail(&recent);
}

void indexes_forget(void)
{
    for (struct index *index; (index = take_oldest());)
        index_release(index);
}
