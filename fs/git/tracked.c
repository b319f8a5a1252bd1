/*
 * Which files an index has. Only a file that ignore rules match is asked about.
 *
 * The question comes inside a request, which may not wait for git, so the index is read here. One that is
 * split or sparse git lists in the background, and that list is some milliseconds behind.
 */
#include "fs/git/tracked.h"
#include "fs/git/head.h"
#include "fs/git/index.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

#include <stdlib.h>

enum { MOST_REPOSITORIES = 256, LARGE_INDEX = 256 << 10, NO_INDEX = 2 };

struct tracked {
    uint64_t stamp; /* of the index that was last read, or is being listed */
    GArray *hashes; /* of its paths, and of what it vouches for; sorted; NULL while unknown */
    bool listing;
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards `known` and all in it */
static GHashTable *known;                     /* work tree -> struct tracked */
static _Atomic bool folds;
static __thread char *outdated; /* the work tree whose index this thread found too large to read */

static void tracked_free(void *data)
{
    struct tracked *tracked = data;
    g_clear_pointer(&tracked->hashes, g_array_unref);
    g_free(tracked);
}

static uint64_t hash_of(const char *path)
{
    g_autofree char *folded = folds ? lockdb_fold(path) : NULL;
    return lockdb_hash(LOCKDB_HASH_SEED, folded ?: path, strlen(folded ?: path));
}

static int by_value(const void *one, const void *other)
{
    uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

static void add(GArray *hashes, const char *path)
{
    uint64_t hash = hash_of(path);
    g_array_append_val(hashes, hash);
}

static void replace(struct tracked *tracked, GArray *hashes)
{
    g_clear_pointer(&tracked->hashes, g_array_unref);
    tracked->hashes = hashes;
}

static uint64_t vouching_hash(const uint8_t *id, const struct index_entry *entry)
{
    const uint32_t *stat = entry->stat;
    uint32_t parts[] = {stat[AT_INODE],    stat[AT_SIZE],  stat[AT_MTIME],
                        stat[AT_MTIME_NS], stat[AT_CTIME], stat[AT_CTIME_NS]};
    return lockdb_hash(lockdb_hash(LOCKDB_HASH_SEED, id, HEAD_ID_SIZE), parts, sizeof parts);
}

/* A file that was written in the same tick as the index may have changed again within it. */
static void add_entry(GArray *hashes, const struct index_entry *entry, const struct timespec *written)
{
    uint64_t hash = vouching_hash(entry->id, entry);
    add(hashes, entry->name);
    if (entry->stat[AT_CTIME] < written->tv_sec ||
        (entry->stat[AT_CTIME] == written->tv_sec && entry->stat[AT_CTIME_NS] < written->tv_nsec))
        g_array_append_val(hashes, hash);
}

static GArray *read_index(int git_fd, const struct stat *about)
{
    AUTO_FD file = checked(openat(git_fd, "index", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    g_autoptr(GArray) hashes = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GitIndex) index = file == -ENOENT ? index_empty(0) : index_parse(file, -1, 0);
    if (!index || index->sparse)
        return NULL;
    FOR_EACH_ENTRY (entry, index, "")
        add_entry(hashes, entry, &about->st_mtim);
    g_array_sort(hashes, by_value);
    return index_is_intact(index) ? g_steal_pointer(&hashes) : NULL;
}

static void *list_with_git(void *data)
{
    g_autofree char *root = data;
    g_autoptr(GString) output = GIT(root, "ls-files", "-z");
    GArray *hashes = output ? g_array_new(false, false, sizeof(uint64_t)) : NULL;
    if (output)
        FOR_EACH_ITEM (path, output)
            add(hashes, path);
    if (hashes)
        g_array_sort(hashes, by_value);
    HOLD(&mutex);
    struct tracked *tracked = g_hash_table_lookup(known, root);
    replace(tracked, hashes);
    tracked->listing = false;
    return NULL;
}

static gboolean is_idle(void *root G_GNUC_UNUSED, void *tracked, void *unused G_GNUC_UNUSED)
{
    return !((struct tracked *)tracked)->listing;
}

static struct tracked *entry_for(const char *root)
{
    if (!known)
        known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, tracked_free);
    struct tracked *tracked = g_hash_table_lookup(known, root);
    if (!tracked) {
        if (g_hash_table_size(known) >= MOST_REPOSITORIES)
            g_hash_table_foreach_remove(known, is_idle, NULL);
        tracked = g_new0(struct tracked, 1);
        g_hash_table_insert(known, g_strdup(root), tracked);
    }
    return tracked;
}

static bool is_current(const char *root, uint64_t stamp)
{
    HOLD(&mutex);
    const struct tracked *tracked = entry_for(root);
    return stamp == tracked->stamp || tracked->listing;
}

/* True if the caller has to start list_with_git. */
static bool store(const char *root, uint64_t stamp, GArray *hashes)
{
    HOLD(&mutex);
    struct tracked *tracked = entry_for(root);
    bool wanted = !hashes && !tracked->listing;
    tracked->stamp = stamp;
    tracked->listing |= wanted;
    if (hashes)
        replace(tracked, hashes);
    return wanted;
}

/* False if the index has changed and is larger than `most` bytes. */
static bool refresh(const char *root, off_t most, bool may_wait)
{
    AUTO_FD opened = -1;
    int git_fd = repository_borrow(root, &opened);
    struct stat index = {.st_mode = S_IFREG};
    uint64_t stamp = stat_afresh(git_fd, "index", &index) == 0 ? full_stamp(&index) : NO_INDEX;
    if (is_current(root, stamp))
        return true;
    if (index.st_size > most)
        return false;
    GArray *hashes = git_fd >= 0 && S_ISREG(index.st_mode) ? read_index(git_fd, &index) : NULL;
    if (!store(root, stamp, hashes))
        return true;
    pthread_t thread;
    start_thread(list_with_git, g_strdup(root), &thread);
    if (may_wait)
        pthread_join(thread, NULL);
    else
        pthread_detach(thread);
    return true;
}

static bool refresh_if_small(const char *root)
{
    bool current = refresh(root, LARGE_INDEX, false);
    if (!current) {
        g_free(outdated);
        outdated = g_strdup(root);
    }
    return current;
}

static bool has_hash(const char *root, uint64_t hash, bool if_unknown)
{
    HOLD(&mutex);
    const struct tracked *tracked = entry_for(root);
    return tracked->hashes ? g_array_binary_search(tracked->hashes, &hash, by_value, NULL) : if_unknown;
}

bool tracked_contains(const char *root, const char *path, bool ignore_case)
{
    folds = ignore_case;
    if (!refresh_if_small(root) || has_hash(root, hash_of(path_within(path, root)), true))
        return true;
    /* A repository made inside another cannot speak for the files that the outer one tracks. */
    g_autofree char *outer = repository_around(root);
    return outer && tracked_contains(outer, path, ignore_case);
}

bool tracked_vouches(const char *root, const struct stat *file, const uint8_t *id, bool reads)
{
    struct index_entry entry = {0};
    entry_set_stat(&entry, file);
    uint64_t hash = vouching_hash(id, &entry);
    return has_hash(root, hash, false) || (reads && refresh_if_small(root) && has_hash(root, hash, false));
}

bool tracked_is_behind(void)
{
    return outdated;
}

void tracked_catch_up(void)
{
    g_autofree char *root = g_steal_pointer(&outdated);
    if (root)
        refresh(root, INT64_MAX, false);
}

void tracked_prime(bool ignore_case)
{
    folds = ignore_case;
    refresh("", INT64_MAX, true);
}
