#include "fs/gate/commit_guard.h"

#include "fs/gate/section.h"
#include "fs/git/staged.h"
#include "fs/util/path.h"

/* git tries each path given against each file, so past this it is quicker to ask about everything. */
enum { MOST_PATHS = 32 };

/* What to ask git about: others' files in `root`, or nothing for everything. NULL if they hold none there. */
static GPtrArray *held_paths(const struct caller *caller, const char *root, int *error)
{
    g_autoptr(GPtrArray) locks = NULL;
    struct section section = SECTION;
    while (section_next(&section)) {
        g_clear_pointer(&locks, g_ptr_array_unref);
        locks = lockdb_locks(guard.db,
                             &(struct lock_target){.path = root, .reach = REACH_BENEATH | REACH_RESERVED},
                             &caller->agent, MOST_PATHS + 1);
    }
    *error = section.error;
    if (section.error || !locks || locks->len == 0)
        return NULL;
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; !guard.fold && locks->len <= MOST_PATHS && i < locks->len; i++) {
        const char *inside = path_within(((const struct lock *)locks->pdata[i])->path, root);
        g_ptr_array_add(paths, g_strdup(inside && *inside ? inside : "."));
    }
    return paths;
}

static int check_paths(const struct caller *caller, const char *root, const GPtrArray *changed,
                       struct refusal *refusal)
{
    unsigned next = 0;
    struct section section = SECTION;
    while (changed->len && section_next(&section)) {
        for (unsigned last = MIN(next + LOCKDB_PAGE, changed->len); !refusal->kind && next < last; next++) {
            g_autofree char *path = path_join(root, changed->pdata[next]);
            g_autoptr(LockdbLock) lock = lockdb_conflict(
                guard.db, &caller->agent, &(struct lock_target){.path = path, .reach = REACH_RESERVED});
            if (lockdb_status(guard.db))
                break;
            if (lock)
                refuse_held(refusal, caller, lock->path, lock);
        }
        section.again = !refusal->kind && next < changed->len;
    }
    return refusal->error ?: section.error;
}

static int conclude(const struct caller *caller, const char *path, int error, struct refusal *refusal)
{
    if (error) {
        refuse_because(refusal, error, path, lockdb_why());
        refusal_undoes(refusal, caller, path);
    }
    return error;
}

int commit_guard_paths(const struct caller *caller, const char *root, const GPtrArray *changed,
                       struct refusal *refusal)
{
    return conclude(caller, root, check_paths(caller, root, changed, refusal), refusal);
}

bool commit_guard_holds(const struct caller *caller, const char *path)
{
    bool held = false;
    struct section section = SECTION;
    while (section_next(&section)) {
        g_autoptr(LockdbLock) lock =
            lockdb_conflict(guard.db, &caller->agent, &(struct lock_target){.path = path});
        held = lock != NULL;
    }
    return held;
}

static int check_repository(const struct caller *caller, const char *root, const char *path, int fd,
                            struct refusal *refusal)
{
    int error = 0;
    g_autoptr(GPtrArray) paths = held_paths(caller, root, &error);
    if (!paths)
        return error;
    g_autoptr(GPtrArray) changed = staged_changes(guard.tree, root, path, fd, paths);
    return changed
               ? check_paths(caller, root, changed, refusal)
               : refuse_because(refusal, -EIO, path,
                                "git could not tell whether this takes in another agent's file. Try again");
}

int commit_guard_check(const struct caller *caller, const char *path, int fd, struct refusal *refusal)
{
    g_autoptr(GPtrArray) roots = staging_repositories(guard.tree, path);
    int error = 0;
    for (unsigned i = 0; !error && i < roots->len; i++)
        error = check_repository(caller, roots->pdata[i], path, fd, refusal);
    return conclude(caller, path, error, refusal);
}
