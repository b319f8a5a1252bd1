/* The two keys of a lock: the folded name and the inode. */
#include "lockdb/store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <utf8proc.h>

uint64_t lockdb_hash(uint64_t seed, const void *bytes, size_t size)
{
    /* FNV-1a. Hashes are stored and compared between processes, so the function is part of the format. */
    for (size_t i = 0; i < size; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the bytes of a wider type */
        seed = (seed ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return seed;
}

static void append_folded(GString *folded, const char *name, utf8proc_option_t dropped)
{
    /* One pass would fold before it reorders accents, and give equal Greek names two keys. */
    utf8proc_uint8_t *decomposed = NULL, *result = NULL;
    utf8proc_map((const utf8proc_uint8_t *)name, 0, &decomposed,
                 UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_DECOMPOSE | dropped);
    if (decomposed)
        utf8proc_map(decomposed, 0, &result, UTF8PROC_NULLTERM | UTF8PROC_CASEFOLD | UTF8PROC_DECOMPOSE);
    /* A name of nothing but ignorable code points must not get its directory's key. */
    bool vanished = *name && result && !*result;
    g_string_append(folded, vanished ? "\u200b" : result ? (const char *)result : name);
    free(decomposed);
    free(result);
}

static char *fold(const char *path, utf8proc_option_t dropped)
{
    if (g_str_is_ascii(path))
        return g_ascii_strdown(path, -1);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    GString *folded = g_string_new(NULL);
    for (char **name = names; *name; name++) {
        if (name != names)
            g_string_append_c(folded, '/');
        append_folded(folded, *name, dropped);
    }
    return g_string_free(folded, false);
}

char *lockdb_fold(const char *path)
{
    return fold(path, UTF8PROC_IGNORE);
}

GString *key_of(const struct lockdb *db, const char *path)
{
    g_autofree char *folded = db->format == 1 ? fold(path, 0) : lockdb_fold(path);
    GString *key = g_string_new("/");
    if (*folded)
        g_string_append_c(g_string_append(key, folded), '/');
    for (size_t i = 0; i < key->len; i++)
        if (key->str[i] == '/')
            key->str[i] = '\0';
    return key;
}

bool paths_nest(const char *one, const char *other)
{
    size_t shared = MIN(strlen(one), strlen(other));
    char next = (char)(one[shared] | other[shared]);
    return shared == 0 || (memcmp(one, other, shared) == 0 && (next == '\0' || next == '/'));
}

const char *lockdb_beneath(const char *path, const char *directory)
{
    /* By components, since folded spellings differ in length. */
    const char *rest = strchrnul(path, '/');
    for (const char *slash = strchr(directory, '/'); slash && *rest; slash = strchr(slash + 1, '/'))
        rest = strchrnul(rest + 1, '/');
    return rest;
}

uint64_t lockdb_inode(int dirfd, const char *name)
{
    struct statx file;
    if (statx(dirfd, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &file) < 0)
        return 0;
    uint64_t parts[] = {file.stx_dev_major, file.stx_dev_minor, file.stx_ino};
    uint64_t key = lockdb_hash(LOCKDB_HASH_SEED, parts, sizeof parts);

    /* ext4 reuses an inode number at once. The generation in its handle tells the two files apart. */
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } id = {.handle.handle_bytes = MAX_HANDLE_SZ};
    int mount;
    if (name_to_handle_at(dirfd, name, &id.handle, &mount, AT_EMPTY_PATH) == 0) {
        key = lockdb_hash(key, id.handle.f_handle, id.handle.handle_bytes);
    } else if (file.stx_mask & STATX_BTIME) {
        int64_t birth[] = {file.stx_btime.tv_sec, file.stx_btime.tv_nsec};
        key = lockdb_hash(key, birth, sizeof birth);
    }
    return key | 1;
}
