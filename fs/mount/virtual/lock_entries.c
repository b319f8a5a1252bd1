/* Listing a directory of .axis/locks. */
#include "fs/gate/section.h"
#include "fs/mount/virtual/virtual.h"

/* Directories that are being listed at once, past which the least recently read is forgotten. */
enum { MOST_KEPT = 32 };

struct entry {
    off_t offset;
    bool directory;
    char name[];
};

/*
 * A long listing takes many requests, and must not read the store for each. Every listing starts by reading
 * it, so the entries that were read last are new enough for all listings of that directory.
 */
struct snapshot {
    char *path;
    uint64_t number;    /* counts up with the start of each reading */
    GPtrArray *entries; /* by offset; constant */
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards these */
static GQueue snapshots;                      /* the most recently used first */
static uint64_t readings_begun, readings_ended;

static void snapshot_drop(GList *link)
{
    struct snapshot *snapshot = link->data;
    g_free(snapshot->path);
    g_ptr_array_unref(snapshot->entries);
    g_free(snapshot);
    g_queue_delete_link(&snapshots, link);
}

static int compare_path(const void *snapshot, const void *path)
{
    return strcmp(((const struct snapshot *)snapshot)->path, path);
}

static GPtrArray *recall(const char *path)
{
    HOLD(&mutex);
    GList *link = g_queue_find_custom(&snapshots, path, compare_path);
    if (!link)
        return NULL;
    g_queue_unlink(&snapshots, link);
    g_queue_push_head_link(&snapshots, link);
    return g_ptr_array_ref(((struct snapshot *)link->data)->entries);
}

static uint64_t begin_reading(void)
{
    HOLD(&mutex);
    return ++readings_begun;
}

static void end_reading(const char *path, uint64_t number, GPtrArray *entries)
{
    HOLD(&mutex);
    readings_ended++;
    GList *link = g_queue_find_custom(&snapshots, path, compare_path);
    if (!entries || (link && ((struct snapshot *)link->data)->number > number))
        return;
    if (link || snapshots.length == MOST_KEPT)
        snapshot_drop(link ?: snapshots.tail);
    struct snapshot *snapshot = g_new(struct snapshot, 1);
    *snapshot = (struct snapshot){g_strdup(path), number, g_ptr_array_ref(entries)};
    g_queue_push_head(&snapshots, snapshot);
}

/* Not during a reading, which may be older and would take its place. */
static void forget(const char *path)
{
    HOLD(&mutex);
    GList *link = g_queue_find_custom(&snapshots, path, compare_path);
    if (link && readings_begun == readings_ended)
        snapshot_drop(link);
}

/* `depth` is the number of components in the directory's path. */
static void add_entry(GPtrArray *entries, const struct lock *lock, unsigned depth)
{
    g_autofree char *shown = lock_file_path(lock);
    const char *name = shown;
    for (; depth && *name; depth--) {
        name = strchrnul(name, '/');
        name += *name == '/';
    }
    size_t size = strcspn(name, "/");
    if (!size)
        return;
    struct entry *entry = g_malloc0(sizeof *entry + size + 1);
    memcpy(entry->name, name, size);
    entry->directory = name[size];
    /* An entry's place in the listing comes from its name, so that removing others meanwhile skips none. */
    g_autofree char *key = guard.fold ? lockdb_fold(entry->name) : g_strdup(entry->name);
    entry->offset = (off_t)(lockdb_hash(LOCKDB_HASH_SEED, key, strlen(key)) >> 2) + 3;
    g_ptr_array_add(entries, entry);
}

/* Of a name that is both, the directory comes first and hides the file. */
static int by_offset(const void *one, const void *other)
{
    const struct entry *a = *(struct entry *const *)one, *b = *(struct entry *const *)other;
    return (a->offset > b->offset) - (a->offset < b->offset) ?: b->directory - a->directory;
}

static int read_entries(const char *path, GPtrArray **found)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    unsigned depth = *path != '\0';
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        depth++;
    AUTO_CURSOR cursor = {0};
    struct section section = SECTION;
    while (section_next(&section)) {
        g_autoptr(GPtrArray) locks = lockdb_children(guard.db, path, &cursor);
        for (unsigned i = 0; i < locks->len; i++)
            add_entry(entries, locks->pdata[i], depth);
        section.again = !cursor.done;
    }
    if (section.error)
        return section.error;
    g_ptr_array_sort(entries, by_offset);
    *found = g_steal_pointer(&entries);
    return 0;
}

static unsigned first_after(const GPtrArray *entries, off_t offset)
{
    unsigned low = 0;
    for (unsigned high = entries->len; low < high;) {
        unsigned middle = low + (high - low) / 2;
        if (((const struct entry *)entries->pdata[middle])->offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int virtual_list(struct listing *listing, const struct node *directory, off_t offset)
{
    g_autofree char *path = lock_file_subject(directory, NULL);
    g_autoptr(GPtrArray) entries = offset ? recall(path) : NULL;
    if (!entries) {
        uint64_t number = begin_reading();
        int error = read_entries(path, &entries);
        end_reading(path, number, entries);
        if (!entries)
            return error;
    }
    bool room = (offset >= 1 || listing_add_name(listing, ".", 1, S_IFDIR, 1)) &&
                (offset >= 2 || listing_add_name(listing, "..", 1, S_IFDIR, 2));
    for (unsigned i = first_after(entries, offset); room && i < entries->len; i++) {
        const struct entry *entry = entries->pdata[i];
        room =
            entry->offset == offset || listing_add_name(listing, entry->name, (ino_t)entry->offset,
                                                        entry->directory ? S_IFDIR : S_IFREG, entry->offset);
        offset = entry->offset;
    }
    if (!listing->used)
        forget(path);
    return 0;
}
