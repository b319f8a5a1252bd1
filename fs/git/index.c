/* Finding, comparing and replacing the entries of an index. */
#include "fs/git/index.h"

#include "fs/util/path.h"

#include <limits.h>
#include <stdlib.h>

enum { DEEPEST = 4096 };

struct index *index_empty(size_t id_size)
{
    static _Atomic uint64_t serial;
    struct index *index = g_new(struct index, 1);
    *index = (struct index){.entries = g_array_new(false, false, sizeof(struct index_entry)),
                            .version = 2,
                            .id_size = id_size,
                            .trees = g_string_new(NULL),
                            .extensions = g_string_new(NULL),
                            .names = g_string_chunk_new(1 << 16),
                            .serial = ++serial,
                            .users = 1};
    return index;
}

struct index *index_copy(struct index *index)
{
    struct index *copy = index_empty(index->id_size);
    g_array_append_vals(copy->entries, index->entries->data, index->entries->len);
    g_string_append_len(copy->trees, index->trees->str, (gssize)index->trees->len);
    g_string_append_len(copy->extensions, index->extensions->str, (gssize)index->extensions->len);
    memcpy(copy->checksum, index->checksum, sizeof copy->checksum);
    copy->version = index->version;
    copy->original = index_share(index);
    return copy;
}

struct index *index_share(struct index *index)
{
    if (index)
        index->users++;
    return index;
}

void index_release(struct index *index)
{
    if (!index || --index->users > 0)
        return;
    index_release(index->original);
    if (index->bytes)
        g_string_free(index->bytes, true);
    g_array_unref(index->entries);
    g_string_free(index->trees, true);
    g_string_free(index->extensions, true);
    g_string_chunk_free(index->names);
    g_free(index->shared);
    g_free(index);
}

int index_order(const void *one, const void *other)
{
    const struct index_entry *a = one, *b = other;
    return strcmp(a->name, b->name) ?: (int)(a->flags & ENTRY_STAGE) - (int)(b->flags & ENTRY_STAGE);
}

unsigned index_find(const struct index *index, const char *name, unsigned *first)
{
    unsigned low = 0, high = index->entries->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (strcmp(ENTRY_AT(index, middle)->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < index->entries->len && same(ENTRY_AT(index, high)->name, name))
        high++;
    *first = low;
    return high - low;
}

/* Whether a directory above the name has an entry, as a sparse one (`slash`) or as a file. */
static bool has_above(const struct index *index, const char *name, bool slash, unsigned *place)
{
    g_autofree char *above = g_strdup(name);
    for (size_t end = strlen(above); end-- > 0;) {
        if (above[end] != '/')
            continue;
        above[end + slash] = '\0';
        if (index_find(index, above, place))
            return true;
    }
    return false;
}

const struct index_entry *index_sparse_at(const struct index *index, const char *name)
{
    unsigned place;
    return index->extensions->len && has_above(index, name, true, &place) ? ENTRY_AT(index, place) : NULL;
}

bool index_has_beneath(const struct index *index, const char *name)
{
    g_autofree char *beneath = g_strconcat(name, "/", NULL);
    unsigned first;
    index_find(index, beneath, &first);
    const struct index_entry *next = first < index->entries->len ? ENTRY_AT(index, first) : NULL;
    return next && g_str_has_prefix(next->name, beneath);
}

static bool collides(const struct index *index, const char *name)
{
    unsigned place;
    return index_has_beneath(index, name) || has_above(index, name, false, &place);
}

static bool commit_alike(const struct index_entry *one, const struct index_entry *other)
{
    return one->stat[AT_MODE] == other->stat[AT_MODE] && memcmp(one->id, other->id, sizeof one->id) == 0 &&
           !((one->flags ^ other->flags) & ENTRY_INTENT_TO_ADD);
}

GPtrArray *index_differences(const struct index *one, const struct index *other)
{
    GPtrArray *names = g_ptr_array_new();
    for (unsigned i = 0, k = 0; i < one->entries->len || k < other->entries->len;) {
        int order = i == one->entries->len     ? 1
                    : k == other->entries->len ? -1
                                               : index_order(ENTRY_AT(one, i), ENTRY_AT(other, k));
        const char *name = order <= 0 ? ENTRY_AT(one, i)->name : ENTRY_AT(other, k)->name;
        if ((order || !commit_alike(ENTRY_AT(one, i), ENTRY_AT(other, k))) &&
            !(names->len && same(names->pdata[names->len - 1], name)))
            g_ptr_array_add(names, (char *)name);
        i += order <= 0;
        k += order >= 0;
    }
    return names;
}

struct revision {
    GHashTable *counts; /* directory -> how many of the names lie in it */
    bool outdates;      /* such a directory loses its id, instead of counting them as entries */
};

/*
 * Copies one directory of the cache of trees, and those in it. Each is "NAME\0ENTRIES SUBTREES\n", and an id
 * unless ENTRIES is -1. Returns where the next starts, or NULL.
 */
static const char *copy_tree(const struct index *index, const char *at, const char *above,
                             const struct revision *revision, GString *out, unsigned depth)
{
    const char *end = index->trees->str + index->trees->len, *numbers = at + strlen(at) + 1;
    if (numbers >= end || depth > DEEPEST)
        return NULL;
    char *rest;
    long entries = strtol(numbers, &rest, 10), subtrees = strtol(rest, &rest, 10);
    size_t id_size = entries < 0 ? 0 : index->id_size;
    if (*rest != '\n' || id_size >= (size_t)(end - rest))
        return NULL;
    g_autofree char *path = path_join(above, at);
    const char *next = rest + 1 + id_size;
    int names = GPOINTER_TO_INT(g_hash_table_lookup(revision->counts, path));
    bool valid = entries >= 0 && entries <= INT_MAX && !(names && revision->outdates);
    g_string_append_printf(g_string_append_len(out, at, numbers - at), "%ld %ld\n",
                           valid ? entries + names : -1, subtrees);
    g_string_append_len(out, rest + 1, valid ? (gssize)id_size : 0);
    while (next && subtrees-- > 0)
        next = copy_tree(index, next, path, revision, out, depth + 1);
    return next;
}

static void revise_trees(struct index *index, const GPtrArray *names, bool outdates)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < names->len; i++)
        for (const char *name = names->pdata[i], *slash = name; slash; slash = strchr(slash + 1, '/')) {
            char *above = g_strndup(name, (size_t)(slash - name));
            int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, above));
            g_hash_table_insert(counts, above, GINT_TO_POINTER(count + 1));
        }
    GString *trees = g_string_new(NULL);
    if (!copy_tree(index, index->trees->str, "", &(struct revision){counts, outdates}, trees, 0))
        g_string_truncate(trees, 0);
    g_string_free(index->trees, true);
    index->trees = trees;
}

/* Moves the entries of `names` out of the index. */
static GArray *take_out(struct index *index, const GPtrArray *names)
{
    GArray *taken = g_array_new(false, false, sizeof(struct index_entry));
    g_autofree bool *goes = g_new0(bool, index->entries->len + 1);
    for (unsigned i = 0, first; i < names->len; i++)
        for (unsigned count = index_find(index, names->pdata[i], &first); count-- > 0;)
            goes[first + count] = true;
    unsigned kept = 0;
    for (unsigned i = 0; i < index->entries->len; i++)
        if (goes[i])
            g_array_append_vals(taken, ENTRY_AT(index, i), 1);
        else
            *ENTRY_AT(index, kept++) = *ENTRY_AT(index, i);
    g_array_set_size(index->entries, kept);
    return taken;
}

static void put_in(struct index *index, const GArray *entries)
{
    unsigned old = index->entries->len, added = entries->len;
    g_array_set_size(index->entries, old + added);
    while (added > 0) {
        const struct index_entry *entry = &g_array_index(entries, struct index_entry, added - 1);
        unsigned place = old + added - 1;
        if (old > 0 && index_order(ENTRY_AT(index, old - 1), entry) > 0) {
            *ENTRY_AT(index, place) = *ENTRY_AT(index, --old);
        } else {
            *ENTRY_AT(index, place) = *entry;
            added--;
        }
    }
}

bool index_replace(struct index *index, const GPtrArray *names, GArray *entries)
{
    g_autoptr(GArray) before = take_out(index, names);
    for (unsigned i = entries->len; i-- > 0;)
        if (collides(index, g_array_index(entries, struct index_entry, i).name))
            g_array_remove_index_fast(entries, i);
    g_array_sort(entries, index_order);
    put_in(index, entries);
    g_autoptr(GPtrArray) changed =
        index_differences(&(struct index){.entries = before}, &(struct index){.entries = entries});
    if (changed->len)
        revise_trees(index, changed, true);
    bool differs = changed->len > 0;
    for (unsigned i = 0; !differs && i < entries->len; i++)
        differs =
            memcmp(&g_array_index(before, struct index_entry, i),
                   &g_array_index(entries, struct index_entry, i), offsetof(struct index_entry, id)) != 0;
    return differs;
}

bool index_add_unseen(struct index *index, const GPtrArray *names)
{
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct index_entry));
    for (unsigned i = 0, place; i < names->len; i++) {
        struct index_entry entry = {.stat[AT_MODE] = S_IFREG | 0644,
                                    .flags =
                                        ENTRY_INTENT_TO_ADD | ENTRY_SKIP_WORKTREE | ENTRY_ASSUME_UNCHANGED,
                                    .name = names->pdata[i]};
        if (index_find(index, entry.name, &place) || collides(index, entry.name) ||
            index_sparse_at(index, entry.name))
            return false;
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, index_order);
    put_in(index, entries);
    revise_trees(index, names, false);
    return true;
}

void entry_set_stat(struct index_entry *entry, const struct stat *file)
{
    const int64_t numbers[AT_END] = {file->st_ctim.tv_sec,  file->st_ctim.tv_nsec, file->st_mtim.tv_sec,
                                     file->st_mtim.tv_nsec, (int64_t)file->st_dev, (int64_t)file->st_ino,
                                     entry->stat[AT_MODE],  file->st_uid,          file->st_gid,
                                     file->st_size};
    for (int i = 0; i < AT_END; i++)
        entry->stat[i] = (uint32_t)numbers[i];
}

bool entry_has_stat(const struct index_entry *entry, const struct stat *file)
{
    struct index_entry now = *entry;
    entry_set_stat(&now, file);
    /* Each mount is a device of its own. */
    now.stat[AT_DEVICE] = entry->stat[AT_DEVICE];
    return memcmp(now.stat, entry->stat, sizeof now.stat) == 0;
}
