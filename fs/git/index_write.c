/* Writing an index. */
#include "fs/git/index_file.h"
#include "fs/util/path.h"

#include <openssl/evp.h>
#include <sys/mman.h>

enum { CHUNK = 128 << 10 };
/* Room for all of an entry but its name: the fixed part, the longest varint, and padding. */
enum { AROUND_NAME = 4 * AT_END + INDEX_ID_MAX + 4 + 16 + 8 };

static void put_number(GString *out, uint32_t number)
{
    uint32_t stored = GUINT32_TO_BE(number);
    g_string_append_len(out, (const char *)&stored, sizeof stored);
}

/* Each of these three returns where it has stopped. */
static char *put_varint(char *at, size_t number)
{
    char bytes[16];
    size_t start = sizeof bytes - 1;
    bytes[start] = (char)(number & 127);
    while (number >>= 7)
        bytes[--start] = (char)(128 | (--number & 127));
    return mempcpy(at, bytes + start, sizeof bytes - start);
}

static char *put_fixed_part(char *at, const struct index *index, const struct index_entry *entry,
                            size_t length)
{
    uint32_t part[AT_END + INDEX_ID_MAX / 4 + 1];
    for (int i = 0; i < AT_END; i++)
        part[i] = GUINT32_TO_BE(entry->stat[i]);
    memcpy(part + AT_END, entry->id, sizeof entry->id);
    uint32_t extended = entry->flags >> 16;
    uint32_t flags = (entry->flags & 0xffff) | (extended ? EXTENDED : 0) | (uint32_t)MIN(length, NAME_LENGTH);
    part[AT_END + index->id_size / 4] = GUINT32_TO_BE(flags << 16 | extended);
    return mempcpy(at, part, sizeof entry->stat + index->id_size + (extended ? 4 : 2));
}

static char *put_entry(char *start, const struct index *index, const struct index_entry *entry,
                       const char *before)
{
    size_t length = strlen(entry->name), common = 0;
    char *at = put_fixed_part(start, index, entry, length);
    if (index->version == 4) {
        while (before[common] && before[common] == entry->name[common])
            common++;
        at = put_varint(at, strlen(before) - common);
    }
    at = mempcpy(at, entry->name + common, length - common + 1);
    memset(at, 0, 8);
    return index->version == 4 ? at : at + (size_t)(start - at) % 8;
}

static int put_entries(const struct index *index, int fd)
{
    g_autoptr(GString) out = g_string_new(NULL), before = g_string_new(NULL);
    uint32_t count = 0, flags = 0;
    size_t used = INDEX_HEADER;
    g_string_set_size(out, CHUNK);
    FOR_EACH_ENTRY (entry, index, "") {
        size_t needed = AROUND_NAME + strlen(entry->name);
        if (used + needed > out->len) {
            int error = write_all(fd, out->str, used);
            if (error)
                return error;
            used = 0;
            g_string_set_size(out, MAX(out->len, needed));
        }
        used = (size_t)(put_entry(out->str + used, index, entry, before->str) - out->str);
        if (index->version == 4)
            g_string_assign(before, entry->name);
        flags |= entry->flags;
        count++;
    }
    int error = write_all(fd, out->str, used);
    put_number(g_string_assign(out, "DIRC"), index->version == 4 ? 4 : flags >> 16 ? 3 : 2);
    put_number(out, count);
    return error ?: pwrite(fd, out->str, out->len, 0) == INDEX_HEADER ? 0 : -EIO;
}

int index_write(const struct index *index, int fd)
{
    g_autoptr(GString) rest = g_string_new(NULL);
    if (index->trees->len) {
        put_number(g_string_append(rest, "TREE"), (uint32_t)index->trees->len);
        g_string_append_len(rest, index->trees->str, (gssize)index->trees->len);
    }
    g_string_append_len(rest, index->extensions->str, (gssize)index->extensions->len);
    g_string_append_len(rest, (const char *)index->checksum, (gssize)index->id_size);
    return put_entries(index, fd) ?: index_is_intact(index) ? write_all(fd, rest->str, rest->len) : -EIO;
}

static int set_checksum(int fd, off_t size, size_t id_size)
{
    uint8_t checksum[INDEX_ID_MAX];
    g_autofree char *chunk = g_malloc(CHUNK);
    off_t end = size - (off_t)id_size;
    /* GLib's hashes take five times as long. */
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    bool sound = EVP_DigestInit(hash, id_size == INDEX_ID_MAX ? EVP_sha256() : EVP_sha1());
    for (off_t offset = 0; sound && offset < end; offset += CHUNK) {
        size_t part = (size_t)MIN(end - offset, CHUNK);
        sound = pread(fd, chunk, part, offset) == (ssize_t)part && EVP_DigestUpdate(hash, chunk, part);
    }
    sound = sound && EVP_DigestFinal(hash, checksum, NULL);
    EVP_MD_CTX_free(hash);
    return sound && pwrite(fd, checksum, id_size, end) == (ssize_t)id_size ? 0 : -EIO;
}

int index_store(const struct index *index, int fd)
{
    /* The entries may come from the very file that is to be written. */
    AUTO_FD draft = checked(memfd_create("index", MFD_CLOEXEC));
    int error = MIN(draft, 0) ?: index_write(index, draft);
    off_t size = lseek(draft, 0, SEEK_CUR);
    if (!error && index_has_checksum(index))
        error = set_checksum(draft, size, index->id_size);
    if (error)
        return error;
    index->original->file->unreadable = true;
    return copy_content(draft, fd) ?: checked(ftruncate(fd, size));
}
