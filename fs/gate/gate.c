#include "fs/gate/gate.h"

#include "fs/gate/follow.h"
#include "fs/gate/keep/keep.h"
#include "fs/gate/keep/keeper.h"
#include "fs/gate/section.h"
#include "fs/gate/settle.h"
#include "fs/gate/stale.h"
#include "fs/git/exempt.h"
#include "fs/git/repository.h"
#include "fs/git/tracked.h"
#include "fs/util/path.h"

enum { LONGEST_UNDO = 60000 /* ms */, MOST_TRIES = 3 };

/* What an operation does at one end. */
enum effect {
    CLAIMS = 1,    /* takes the lock, unless a directory is what moves */
    CHECKS = 2,    /* only needs that no other agent holds the name */
    EXISTS = 4,    /* ENOENT otherwise */
    IS_NEW = 8,    /* EEXIST otherwise */
    DISCARDS = 16, /* loses the content, so is refused after a stale read */
    IN_PLACE = 32, /* alters the file itself, not just which name it has */
    KEEPS = 64,    /* leaves both file and name as they are */
    SHALLOW = 128, /* is in the way of no lock beneath the name */
};

static const unsigned effects[][2] = {
    [OP_WRITE] = {CLAIMS | EXISTS | IN_PLACE},
    [OP_OVERWRITE] = {CLAIMS | EXISTS | IN_PLACE | DISCARDS},
    [OP_ATTRIBUTES] = {CLAIMS | EXISTS | IN_PLACE},
    [OP_CREATE] = {CLAIMS | IS_NEW},
    [OP_UNLINK] = {CLAIMS | EXISTS | DISCARDS},
    [OP_MKDIR] = {CHECKS | IS_NEW | SHALLOW},
    [OP_RMDIR] = {CHECKS | EXISTS},
    [OP_RENAME] = {CLAIMS | EXISTS, CLAIMS | DISCARDS},
    [OP_EXCHANGE] = {CLAIMS | EXISTS, CLAIMS | EXISTS},
    [OP_LINK] = {CLAIMS | EXISTS | KEEPS, CLAIMS | IS_NEW},
    [OP_PUT_BACK] = {CHECKS},
    [OP_TAKE_BACK] = {CHECKS | SHALLOW},
    [OP_NONE] = {0},
};

#define FOR_EACH_END(end, change)                                                                            \
    for (struct end *end = (change)->ends; (end) < (change)->ends + 2 && effect_at(change, end); (end)++)

static unsigned effect_at(const struct change *change, const struct end *end)
{
    return effects[change->operation][end - change->ends];
}

static bool is_rename(const struct change *change)
{
    return change->operation == OP_RENAME || change->operation == OP_EXCHANGE;
}

int gate_detour(struct change *change, void (*detour)(struct change *change))
{
    change->detour = detour;
    return -ERESTART;
}

static void let_others_go(struct change *change G_GNUC_UNUSED)
{
    lockdb_yield(guard.db);
}

static int store_failed(struct change *change, int error)
{
    return error == -ERESTART ? gate_detour(change, let_others_go)
                              : refuse_because(&change->refusal, error, change->ends[0].path, lockdb_why());
}

int gate_enter(struct change *change)
{
    const struct caller *caller = change->caller;
    change->ends[0] = change->ends[1] = NO_END;
    change->entered = change->admitted = false;
    change->destroys = NULL;
    if (caller->error)
        return refuse_because(&change->refusal, caller->error, NULL, caller->problem);
    int error = section_enter(LOCKDB_PATIENCE);
    change->entered = !error;
    if (!error)
        lockdb_expect_more(guard.db);
    change->time = lockdb_now();
    if (!error && !tree_follow(guard.tree))
        return refuse_because(&change->refusal, -EXDEV, NULL,
                              "the mounted directory has left its tree. Mount it again");
    return error ? store_failed(change, error) : 0;
}

int gate_resolve(struct end *end, const char *path)
{
    g_autofree char *parent = path_parent(path);
    *end = (struct end){g_strdup(path), .parent = tree_open(guard.tree, parent, O_PATH | O_DIRECTORY),
                        .name = path_name(path), .fd = -1};
    if (end->parent < 0)
        return end->parent;
    end->fd = open_beneath(end->parent, end->name, O_PATH | O_NOFOLLOW, 0);
    return end->fd == -ENOENT ? 0 : MIN(end->fd, 0) ?: checked(fstat(end->fd, &end->file));
}

static void await_undo(struct change *change)
{
    int64_t end = lockdb_now() + LONGEST_UNDO;
    while (lockdb_barrier_is_up(guard.db) && lockdb_now() < end)
        g_usleep(1000);
    change->waited = lockdb_now() >= end;
}

/* An undo takes many sections, and nobody may build on refs or an index that it is about to take back. */
static int check_barrier(struct change *change, struct end *end)
{
    if (change->undoing || !end->path || !is_git_path(end->path) || !lockdb_barrier_is_up(guard.db))
        return 0;
    if (!change->waited)
        return gate_detour(change, await_undo);
    return refuse_because(
        &change->refusal, -ETIMEDOUT, end->path,
        "a mount of this tree has been undoing a git command for a minute. If its daemon is "
        "stopped, resume it (kill -CONT) or kill it");
}

static int check_shape(struct change *change, struct end *end)
{
    unsigned effect = effect_at(change, end);
    /* git tries this on its own directory when it tidies up. */
    if (change->operation == OP_RMDIR && end->path && tree_holds_state(guard.tree, end->path) &&
        !tree_hides(guard.tree, end->path, &end->file))
        return -ENOTEMPTY;
    if (end->path && (tree_holds_state(guard.tree, end->path) ||
                      (end->fd >= 0 && tree_hides(guard.tree, end->path, &end->file)))) {
        g_autofree char *why =
            g_strdup_printf("%s holds the locks of this mount, so cannot be changed through it", end->path);
        return refuse_because(&change->refusal, -EPERM, end->path, why);
    }
    if ((effect & EXISTS) && end->fd < 0)
        return -ENOENT;
    return (effect & IS_NEW) && end->fd >= 0 ? -EEXIST : 0;
}

static int check_holder(struct change *change, struct end *end)
{
    const struct caller *caller = change->caller;
    if (end->fd >= 0 && !is_directory(end))
        end->inode = lockdb_inode(end->fd, "");
    struct lock_target target = {end->path, end->inode,
                                 REACH_RESERVED | (effect_at(change, end) & SHALLOW ? 0 : REACH_BENEATH)};
    g_autoptr(LockdbLock) lock = lockdb_conflict(guard.db, &caller->agent, &target);
    /* Reserving a work tree leaves git its own directory, or others could not even run `git status`. */
    if (lock && caller->command.pid && end->path && is_git_path(end->path) && !is_git_path(lock->path)) {
        target.reach &= ~(unsigned)REACH_RESERVED;
        lock_free(lock);
        lock = lockdb_conflict(guard.db, &caller->agent, &target);
    }
    if (!lock && end == &change->ends[1])
        lock = follow_conflict(change);
    if (!lock)
        return lockdb_status(guard.db) ? store_failed(change, lockdb_status(guard.db)) : 0;
    if (change->undoing)
        return -EBUSY;
    /* git tries to remove the parents of every file that it removes, and expects to fail. */
    if (change->operation == OP_RMDIR && caller->is_git)
        return -ENOTEMPTY;
    return refuse_held(&change->refusal, caller, end->path, lock);
}

static int check_spared(struct change *change, struct end *end)
{
    return guard.view ? guard.view->spare(change, end) : 0;
}

static int check_view(struct change *change, struct end *end)
{
    return guard.view ? guard.view->check(change, end) : 0;
}

/* An empty, read-only file, as a sandbox makes to mount over. It holds no work for as long as it stays so. */
static bool is_placeholder(const struct change *change, const struct end *end)
{
    mode_t mode = end->fd < 0 ? change->empty_mode : end->file.st_mode;
    bool empty = (change->empty_mode || change->operation == OP_UNLINK) && S_ISREG(mode) && !(mode & 0222) &&
                 (end->fd < 0 || end->file.st_size == 0);
    g_autofree char *root = empty ? repository_around(end->path) : NULL;
    return empty && !(root && tracked_contains(root, end->path, guard.tree->disk_folds));
}

static void read_index(struct change *change G_GNUC_UNUSED)
{
    tracked_catch_up();
}

static int check_name(struct change *change, struct end *end)
{
    const struct caller *caller = change->caller;
    unsigned effect = effect_at(change, end);
    bool only_directories =
        is_directory(&change->ends[0]) && (change->operation == OP_RENAME || is_directory(&change->ends[1]));
    bool named = (effect & CLAIMS) && end->path && !end->lost && !only_directories;
    end->lockable = named && !is_exempt(end->path);
    end->placeholder = end->lockable && is_placeholder(change, end);
    end->lockable &= !end->placeholder;
    if (end->lockable && tracked_is_behind() && change->index_reads++ < MOST_TRIES)
        return gate_detour(change, read_index);
    /* An exempt name takes no lock, but one that was asked for is renewed, and learns of a new file. */
    end->claims = end->lockable || (named && lockdb_holds(guard.db, caller->agent.id, end->path));
    return 0;
}

static void compare_with_read(struct change *change)
{
    change->compared = true;
    FOR_EACH_END (end, change)
        if (end->lockable && end->fd >= 0 && !is_directory(end))
            keeper_compare(&change->caller->agent, end->path, end->fd);
}

static int check_freshness(struct change *change, struct end *end)
{
    const struct caller *caller = change->caller;
    if (!end->lockable || end->fd < 0 || is_directory(end))
        return 0;
    if (!change->compared && stale_suspect(&caller->agent, end->path, end->fd))
        return gate_detour(change, compare_with_read);
    bool stale = stale_check(&caller->agent, end->path, end->fd);
    return stale && (effect_at(change, end) & DISCARDS) && !caller->is_git && !caller->puts_back
               ? refuse_stale(&change->refusal, caller, end->path)
               : 0;
}

static int check_other_trees(struct change *change, struct end *end)
{
    return guard.sharing ? guard.sharing->check(change, end) : 0;
}

static bool moves_directory(const struct change *change)
{
    return is_rename(change) && is_directory(&change->ends[0]);
}

static void copy_for_undo(struct change *change)
{
    FOR_EACH_END (end, change)
        if (end->journal == JOURNAL_COPIES_FIRST)
            guard.journal->copy(change->caller, end->path);
}

static int save_for_undo(struct change *change, struct end *end)
{
    const struct caller *caller = change->caller;
    unsigned effect = effect_at(change, end);
    if (!guard.journal || !caller->command.pid || change->undoing || !end->path || end->lost ||
        (effect & KEEPS))
        return 0;
    int answer = moves_directory(change) ? guard.journal->before_move(caller, end->path)
                                         : guard.journal->before(caller, end->path, effect & IN_PLACE);
    end->journal = MAX(answer, JOURNAL_IGNORES);
    if (answer == JOURNAL_COPIES_FIRST && change->copies++ < 2 * MOST_TRIES)
        return gate_detour(change, copy_for_undo);
    if (answer != JOURNAL_COPIES_FIRST && (answer >= 0 || answer == -EBUSY))
        return MIN(answer, 0);
    g_autofree char *why =
        g_strdup_printf("cannot save %s in %s to undo this git command: %s", end->path, guard.tree->state,
                        answer < 0 ? g_strerror(-answer) : "it keeps changing");
    int error = refuse_because(&change->refusal, answer < 0 ? answer : -EIO, end->path, why);
    refusal_undoes(&change->refusal, caller, end->path);
    return error;
}

static void claim(struct change *change, struct end *end, const char *intent)
{
    if (end->claims)
        end->claim =
            lockdb_claim(guard.db, &change->caller->agent, &(struct lock_target){end->path, end->inode, 0},
                         end->fd < 0 ? LOCK_BORN : 0, intent);
}

/* Committed before the change, so that no crash leaves a changed file free. */
static int claim_ends(struct change *change)
{
    struct end *ends = change->ends;
    /* A file that does not exist has no inode key yet, and is easily removed again. */
    if (change->operation == OP_CREATE) {
        if (ends[0].claims && !lockdb_verify(guard.db))
            lockdb_acts(guard.db, &change->caller->agent);
        return lockdb_status(guard.db);
    }
    /* Without the store, nobody can tell whose files these are by now. */
    if (change->undoing)
        lockdb_verify(guard.db);
    claim(change, &ends[0], NULL);
    if (ends[1].claims) {
        g_autofree char *intent =
            ends[0].claim == CLAIM_RENEWED && ends[1].fd < 0 ? lockdb_intent(guard.db, ends[0].path) : NULL;
        if (ends[1].fd < 0)
            ends[1].inode = ends[0].inode;
        claim(change, &ends[1], intent);
    }
    if (is_rename(change))
        follow_begin(change);
    return lockdb_commit(guard.db);
}

int gate_admit(struct change *change)
{
    g_assert(change->entered);
    /* In this order: a held file is EBUSY even if it is also stale, and nothing is saved for a refusal. */
    static int (*const checks[])(struct change *, struct end *) = {
        check_shape, check_barrier,     check_spared,    check_holder, check_view,
        check_name,  check_other_trees, check_freshness, save_for_undo};
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++)
        FOR_EACH_END (end, change) {
            int error = checks[i](change, end);
            if (error)
                return error;
        }
    int error = claim_ends(change);
    change->admitted = !error;
    return error ? store_failed(change, error) : keep_before(change);
}

static int claim_created(struct change *change)
{
    struct end *end = &change->ends[0];
    end->inode = lockdb_inode(end->parent, end->name);
    claim(change, end, NULL);
    int error = lockdb_commit(guard.db);
    if (error)
        unlinkat(end->parent, end->name, 0);
    return error ? store_failed(change, error) : 0;
}

static void note_result(struct change *change, struct end *end)
{
    const struct caller *caller = change->caller;
    if (!end->path)
        return;
    exempt_notice(end->path);
    if (end->claim || is_rules_file(end->path))
        settle_when_quiet(end->path);
    if (!end->lockable || change->operation == OP_UNLINK)
        return;
    if (end->fd < 0 && !caller->is_git)
        stale_forget(&caller->agent, end->path);
    struct stat file;
    if (stale_note_change(caller, end->name ? end->parent : end->fd, end->name ?: "", &file) && end->writes)
        keep_note_write(caller, &file);
}

static void tell_journal(const struct change *change, const struct end *end, int result)
{
    const struct end *from = &change->ends[0];
    if (end->journal != JOURNAL_FOLLOWS && end->journal != JOURNAL_RECORDS)
        return;
    if (!moves_directory(change))
        guard.journal->after(change->caller, end->path, result < 0, end->claim == CLAIM_TAKEN);
    else if (end != from && result >= 0)
        guard.journal->after_move(change->caller, from->path, end->path);
}

int gate_finish(struct change *change, int result)
{
    g_assert(change->entered && (change->admitted || result < 0));
    if (change->admitted && result < 0)
        lockdb_retract(guard.db);
    else if (change->admitted && change->operation == OP_CREATE)
        result = claim_created(change);
    else if (change->admitted && is_rename(change))
        follow_finish(change);
    else if (change->admitted && change->undoing)
        follow_undo(change);
    if (result >= 0 && guard.view)
        guard.view->finish(change);
    if (result >= 0 && !change->recorded)
        keep_after(change);
    if (result < 0)
        change->destroys = NULL;
    FOR_EACH_END (end, change) {
        if (!change->by_handle || result < 0)
            tell_journal(change, end, result);
        if (result >= 0)
            note_result(change, end);
    }
    return result;
}

bool gate_leave(struct change *change)
{
    /* The undo's refusal is its to read. */
    bool delivers = !change->detour && !change->undoing;
    g_autofree char *problem = change->entered && delivers ? exempt_problem() : NULL;
    if (problem)
        refuse_because(&change->refusal, -EFBIG, NULL, problem);
    /* What may still fail here is tidying. The locks that protect the change were committed before it. */
    if (change->entered)
        section_leave();
    void (*detour)(struct change *) = change->detour;
    change->detour = NULL;
    if (detour)
        detour(change);
    else
        keep_leave(change);
    /* The last descriptor of a large file takes long to close, so that too comes after the section. */
    for (struct end *end = change->ends; end < change->ends + 2; end++) {
        g_free(end->path);
        close_fd(&end->parent);
        close_fd(&end->fd);
    }
    if (!detour && change->sharing)
        guard.sharing->free(g_steal_pointer(&change->sharing));
    if (delivers)
        refusal_deliver(&change->refusal, change->caller);
    return detour;
}
