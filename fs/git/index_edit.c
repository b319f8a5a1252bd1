/* Changing a copy of an index, and its cache of trees along with it. */
#include "fs/git/index_file.h"
#include "fs/util/path.h"

#include <limits.h>
#include <stdlib.h>

enum { DEEPEST = 4096 };

struct index *index_copy(struct index *index)
{
    struct index *copy = index_empty(index->id_size);
    copy->entries = index->entries;
    g_array_append_vals(copy->changes, index->changes->data, index->changes->len);
    g_string_append_len(copy->trees, index->trees->str, (gssize)index->trees->len);
    g_string_append_len(copy->extensions, index->extensions->str, (gssize)index->extensions->len);
    memcpy(copy->checksum, index->checksum, sizeof copy->checksum);
    copy->version = index->version;
    copy->sparse = index->sparse;
    copy->original = index_share(index);
    return copy;
}

void index_gather(const struct index *index, const char *name, GArray *entries)
{
    FOR_EACH_ENTRY (entry, index, name) {
        if (!same(entry->name, name))
            break;
        entries_add(entries, entry, name);
    }
}

void index_apply(struct index *index, const GArray *changes)
{
    g_autoptr(GArray) old = index->changes;
    index->changes = g_array_sized_new(false, false, sizeof(struct index_entry), old->len + changes->len);
    for (unsigned i = 0, k = 0; i < old->len || k < changes->len;) {
        int order = i == old->len       ? 1
                    : k == changes->len ? -1
                                        : index_order(ENTRY_AT(old, i), ENTRY_AT(changes, k));
        struct index_entry entry = order < 0 ? *ENTRY_AT(old, i) : *ENTRY_AT(changes, k++);
        if (order >= 0)
            entry.name = g_string_chunk_insert(index->names, entry.name);
        i += order <= 0;
        g_array_append_val(index->changes, entry);
    }
}

static bool collides(const struct index *index, const char *name)
{
    g_autofree char *file = index_above(index, name, false);
    return file || index_has_beneath(index, name);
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

static int by_name(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

/* Moves the entries of `names` out of the index. */
static GArray *take_out(struct index *index, const GPtrArray *names)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, (GPtrArray *)names, NULL, NULL);
    g_ptr_array_sort(sorted, by_name);
    GArray *taken = entries_new();
    for (unsigned i = 0; i < sorted->len; i++)
        if (i == 0 || !same(sorted->pdata[i - 1], sorted->pdata[i]))
            index_gather(index, sorted->pdata[i], taken);
    g_autoptr(GArray) gone = g_array_copy(taken);
    for (unsigned i = 0; i < gone->len; i++)
        ENTRY_AT(gone, i)->flags |= ENTRY_GONE;
    index_apply(index, gone);
    return taken;
}

bool index_replace(struct index *index, const GPtrArray *names, GArray *entries)
{
    g_autoptr(GArray) before = take_out(index, names);
    for (unsigned i = entries->len; i-- > 0;)
        if (!g_array_binary_search(before, ENTRY_AT(entries, i), index_order, NULL) &&
            collides(index, ENTRY_AT(entries, i)->name))
            g_array_remove_index_fast(entries, i);
    g_array_sort(entries, index_order);
    index_apply(index, entries);
    g_autoptr(GPtrArray) changed =
        index_differences(&(struct index){.changes = before}, &(struct index){.changes = entries});
    if (changed->len)
        revise_trees(index, changed, true);
    bool differs = changed->len > 0;
    for (unsigned i = 0; !differs && i < entries->len; i++)
        differs = memcmp(ENTRY_AT(before, i), ENTRY_AT(entries, i), offsetof(struct index_entry, id)) != 0;
    return differs;
}

bool index_add_unseen(struct index *index, const GPtrArray *names)
{
    g_autoptr(GArray) entries = entries_new();
    for (unsigned i = 0; i < names->len; i++) {
        struct index_entry entry = {.stat[AT_MODE] = S_IFREG | 0644,
                                    .flags =
                                        ENTRY_INTENT_TO_ADD | ENTRY_SKIP_WORKTREE | ENTRY_ASSUME_UNCHANGED,
                                    .name = names->pdata[i]};
        if (index_find(index, entry.name, NULL) || collides(index, entry.name) ||
            index_sparse_at(index, entry.name))
            return false;
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, index_order);
    index_apply(index, entries);
    revise_trees(index, names, false);
    return true;
}
