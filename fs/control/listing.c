#include "fs/control/listing.h"

#include "fs/gate/section.h"

/* What looking at a target costs, in locks of a page. */
enum { TARGET_COST = 4 };

/* The targets that are done. They tell which locks were listed, so that those need not be remembered. */
struct passed {
    GHashTable *names[2], *above[2]; /* as spelled, and folded */
    GHashTable *inodes;
};

static struct passed passed_new(void)
{
    struct passed passed = {.inodes = g_hash_table_new(g_int64_hash, g_int64_equal)};
    for (int folded = 0; folded < 2; folded++) {
        passed.names[folded] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        passed.above[folded] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    }
    return passed;
}

static void passed_clear(struct passed *passed)
{
    g_hash_table_unref(passed->inodes);
    for (int folded = 0; folded < 2; folded++) {
        g_hash_table_unref(passed->names[folded]);
        g_hash_table_unref(passed->above[folded]);
    }
}

static char *spelling(const char *path, bool folded)
{
    return folded ? lockdb_fold(path) : g_strdup(path);
}

/* Cuts off the last component. False at the root. */
static bool go_up(char *path)
{
    bool below = *path;
    *(strrchr(path, '/') ?: path) = '\0';
    return below;
}

static void pass(struct passed *passed, const struct lock_target *target)
{
    if (target->inode)
        g_hash_table_add(passed->inodes, (void *)&target->inode);
    for (int folded = 0; folded < 2; folded++) {
        g_autofree char *path = spelling(target->path, folded);
        g_hash_table_add(passed->names[folded], g_strdup(path));
        while (go_up(path) && g_hash_table_add(passed->above[folded], g_strdup(path))) {
        }
    }
}

static bool folds(const struct lock *lock)
{
    return guard.fold || (lock->flags & LOCK_FOLDED);
}

static bool was_listed(const struct passed *passed, const struct lock *lock)
{
    bool folded = folds(lock);
    g_autofree char *path = spelling(lock->path, folded);
    bool met = g_hash_table_contains(passed->inodes, &lock->inode) ||
               ((lock->flags & LOCK_DIRECTORY) && g_hash_table_contains(passed->above[folded], path));
    do
        met = met || g_hash_table_contains(passed->names[folded], path);
    while (!met && go_up(path));
    return met;
}

/* One section's worth: a page for each target from the present one on, all but the last complete. */
static int read_pages(const struct lock_target *targets, size_t count, struct lock_cursor *cursor,
                      GPtrArray *pages)
{
    struct section section = SECTION;
    while (section_next(&section))
        for (unsigned work = 0; work < LOCKDB_PAGE && pages->len < count;) {
            if (cursor->done)
                lock_cursor_clear(cursor);
            g_autoptr(GPtrArray) page = lockdb_sorted_page(guard.db, &targets[pages->len], cursor);
            if (lockdb_status(guard.db))
                break;
            work += cursor->done ? TARGET_COST + page->len : LOCKDB_PAGE;
            g_ptr_array_add(pages, g_steal_pointer(&page));
        }
    return section.error;
}

int listing_part(const struct lock_target *targets, size_t count, struct listing_place *place, unsigned least,
                 GPtrArray *locks)
{
    static const struct lock_target whole_tree = {.path = ""};
    targets = count ? targets : &whole_tree;
    count = MAX(count, 1);
    __attribute__((cleanup(passed_clear))) struct passed passed = passed_new();
    for (size_t i = 0; i < MIN(place->target, count); i++)
        pass(&passed, &targets[i]);
    while (place->target < count && locks->len < least) {
        g_autoptr(GPtrArray) pages = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
        int error = read_pages(targets + place->target, count - place->target, &place->cursor, pages);
        if (error)
            return error;
        for (unsigned i = 0; i < pages->len; i++) {
            GPtrArray *page = pages->pdata[i];
            for (unsigned k = 0; k < page->len; k++)
                if (place->target == 0 || !was_listed(&passed, page->pdata[k]))
                    g_ptr_array_add(locks, g_steal_pointer(&page->pdata[k]));
            if (i + 1 == pages->len && !place->cursor.done)
                break;
            pass(&passed, &targets[place->target++]);
        }
        if (place->target < count)
            lockdb_yield(guard.db);
    }
    place->done = place->target >= count;
    return 0;
}

int listing_sample(GPtrArray *locks)
{
    g_autoptr(GPtrArray) agents = NULL;
    struct section section = SECTION;
    for (unsigned next = 0; section_next(&section);) {
        g_autoptr(GPtrArray) found = agents ? NULL : lockdb_agents(guard.db);
        if (found && !lockdb_status(guard.db))
            agents = g_steal_pointer(&found);
        if (!agents || next == agents->len)
            continue;
        AUTO_CURSOR cursor = {0};
        const struct agent_record *record = agents->pdata[next];
        g_ptr_array_extend_and_steal(locks, lockdb_page(guard.db, "", record->agent.id, &cursor));
        next += !lockdb_status(guard.db);
        section.again = next < agents->len;
    }
    return section.error;
}
