/* Going through the entries of an index, finding them and comparing them. */
#include "fs/git/index_file.h"

struct index *index_empty(size_t id_size)
{
    static _Atomic uint64_t serial;
    struct index *index = g_new(struct index, 1);
    *index = (struct index){.changes = entries_new(),
                            .names = g_string_chunk_new(1 << 12),
                            .version = 2,
                            .id_size = id_size,
                            .trees = g_string_new(NULL),
                            .extensions = g_string_new(NULL),
                            .serial = ++serial,
                            .users = 1};
    return index;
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
    g_clear_pointer(&index->file, index_file_free);
    g_array_unref(index->changes);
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

struct index_walk index_walk(const struct index *index, const char *name)
{
    struct index_walk walk = {0};
    file_walk_start(&walk.stored, index->entries, name);
    while (!walk.ahead && file_walk_next(&walk.stored))
        walk.ahead = strcmp(walk.stored.entry.name, name) >= 0;
    unsigned low = 0;
    for (unsigned high = index->changes->len; low < high;) {
        unsigned middle = low + (high - low) / 2;
        if (strcmp(ENTRY_AT(index->changes, middle)->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    walk.changes = index->changes;
    walk.change = low;
    return walk;
}

const struct index_entry *index_next(struct index_walk *walk)
{
    for (;;) {
        walk->ahead = walk->ahead || file_walk_next(&walk->stored);
        const struct index_entry *stored = walk->ahead ? &walk->stored.entry : NULL;
        const struct index_entry *change =
            walk->change < walk->changes->len ? ENTRY_AT(walk->changes, walk->change) : NULL;
        int order = !change ? -1 : !stored ? 1 : index_order(stored, change);
        walk->ahead = walk->ahead && order > 0;
        if (order < 0)
            return stored;
        walk->change++;
        if (!(change->flags & ENTRY_GONE))
            return change;
    }
}

void index_walk_clear(struct index_walk *walk)
{
    file_walk_clear(&walk->stored);
}

bool index_find(const struct index *index, const char *name, struct index_entry *first)
{
    AUTO_WALK walk = index_walk(index, name);
    const struct index_entry *entry = index_next(&walk);
    bool found = entry && same(entry->name, name);
    if (found && first) {
        *first = *entry;
        first->name = name;
    }
    return found;
}

bool index_has_conflict(const struct index *index, const char *name)
{
    struct index_entry first;
    return index_find(index, name, &first) && (first.flags & ENTRY_STAGE);
}

bool index_has_flag(const struct index *index, uint32_t flags)
{
    FOR_EACH_ENTRY (entry, index, "")
        if (entry->flags & flags)
            return true;
    return false;
}

uint32_t index_latest(const struct index *index)
{
    uint32_t latest = index->entries ? index->entries->latest : 0;
    for (unsigned i = 0; i < index->changes->len; i++)
        latest = MAX(latest, ENTRY_AT(index->changes, i)->stat[AT_MTIME]);
    return latest;
}

bool index_has_beneath(const struct index *index, const char *name)
{
    g_autofree char *beneath = g_strconcat(name, "/", NULL);
    AUTO_WALK walk = index_walk(index, beneath);
    const struct index_entry *next = index_next(&walk);
    return next && g_str_has_prefix(next->name, beneath);
}

char *index_above(const struct index *index, const char *name, bool slash)
{
    g_autofree char *above = g_strdup(name);
    for (size_t end = strlen(above); end-- > 0;) {
        if (above[end] != '/')
            continue;
        above[end + slash] = '\0';
        if (index_find(index, above, NULL))
            return g_steal_pointer(&above);
    }
    return NULL;
}

bool index_sparse_at(const struct index *index, const char *name)
{
    g_autofree char *folded = index->sparse ? index_above(index, name, true) : NULL;
    return folded;
}

static bool commit_alike(const struct index_entry *one, const struct index_entry *other)
{
    return one->stat[AT_MODE] == other->stat[AT_MODE] && memcmp(one->id, other->id, sizeof one->id) == 0 &&
           !((one->flags ^ other->flags) & ENTRY_INTENT_TO_ADD);
}

GPtrArray *index_differences(const struct index *one, const struct index *other)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    AUTO_WALK first = index_walk(one, "");
    AUTO_WALK second = index_walk(other, "");
    for (const struct index_entry *a = index_next(&first), *b = index_next(&second); a || b;) {
        int order = !a ? 1 : !b ? -1 : index_order(a, b);
        const char *name = order <= 0 ? a->name : b->name;
        if ((order || !commit_alike(a, b)) && !(names->len && same(names->pdata[names->len - 1], name)))
            g_ptr_array_add(names, g_strdup(name));
        a = order <= 0 ? index_next(&first) : a;
        b = order >= 0 ? index_next(&second) : b;
    }
    return names;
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
