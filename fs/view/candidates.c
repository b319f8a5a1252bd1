/* What others own or hold: the files that may be their work. */
#include "fs/gate/keep/keeper.h"
#include "fs/gate/section.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"
#include "fs/view/parts.h"

#include <limits.h>

enum { PATIENCE = 20000 /* ms */, TRUSTED = 1000 /* ms */, REMEMBERED = 61 };

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards `answers` */
static struct answer {
    uint64_t question;
    int64_t until;
    bool hides;
} answers[REMEMBERED];

GHashTable *others_of(const struct caller *caller)
{
    GHashTable *others = NULL;
    struct section section = SECTION;
    while (section_next(&section)) {
        g_clear_pointer(&others, g_hash_table_unref);
        others = lockdb_others(guard.db, &caller->family);
    }
    return others ?: g_hash_table_new(g_str_hash, g_str_equal);
}

static bool enter_history(const struct caller *caller, GHashTable *others)
{
    if (g_hash_table_size(others) == 0 || !history_exists())
        return false;
    if (keeper_enter(PATIENCE) == 0)
        return true;
    tell_once(caller, "history", "git shows you other agents' work too, since its owners are not known: %s",
              history_why());
    return false;
}

struct holdings {
    GHashTable *others;
    GPtrArray *locks;
    unsigned enough;
};

/* The other agent whose lock it is, as `others` has its name; or NULL. */
static const char *other_holding(GHashTable *others, const struct lock *lock)
{
    g_autofree char *family =
        g_strndup(lock->holder, lock->subagent ? lock->subagent - 1 : strlen(lock->holder));
    void *name = NULL;
    if (!(lock->flags & LOCK_DIRECTORY))
        g_hash_table_lookup_extended(others, family, &name, NULL);
    return name;
}

static bool add_holdings(GPtrArray *page, void *data)
{
    struct holdings *holdings = data;
    for (unsigned i = 0; i < page->len; i++) {
        const struct lock *lock = page->pdata[i];
        if (other_holding(holdings->others, lock))
            g_ptr_array_add(holdings->locks, g_steal_pointer(&page->pdata[i]));
    }
    return holdings->locks->len < holdings->enough;
}

/* A file that was staged and then put back has no owner, but stays locked. */
static GPtrArray *held_by(GHashTable *others, const char *root, int64_t holder, unsigned enough)
{
    struct holdings holdings = {others, g_ptr_array_new_with_free_func((GDestroyNotify)lock_free), enough};
    section_each_page(root, holder, add_holdings, &holdings);
    return holdings.locks;
}

bool may_hide(const struct caller *caller)
{
    /* A file becomes work only with a record in the log, and an agent becomes another only as the agents
     * change. */
    struct stat log = {0};
    fstatat(guard.tree->state_fd, "history/log", &log, 0);
    uint64_t parts[] = {(uint64_t)caller->agent.id, content_stamp(&log),
                        lockdb_counter(guard.db, COUNT_AGENTS)};
    struct answer answer = {lockdb_hash(LOCKDB_HASH_SEED, parts, sizeof parts), lockdb_now() + TRUSTED,
                            false};
    struct answer *known = &answers[caller->agent.id % REMEMBERED];
    {
        HOLD(&mutex);
        if (lockdb_now() < known->until && (known->hides || known->question == answer.question))
            return known->hides;
    }
    g_autoptr(GHashTable) others = others_of(caller);
    if (enter_history(caller, others)) {
        GHashTableIter position;
        g_hash_table_iter_init(&position, others);
        for (void *name; !answer.hides && g_hash_table_iter_next(&position, &name, NULL);)
            answer.hides = history_has_work(name);
        history_unlock();
        g_autoptr(GPtrArray) locks = answer.hides ? NULL : held_by(others, "", 0, 1);
        answer.hides = answer.hides || locks->len;
    }
    answer.hides = answer.hides || others_have_nested(others);
    HOLD(&mutex);
    *known = answer;
    return answer.hides;
}

/* Takes over `found`, which are struct work. */
static void add_work(struct hidden *hidden, const char *root, GHashTable *others, GPtrArray *found)
{
    g_autoptr(GPtrArray) all = found;
    for (unsigned i = 0; i < all->len; i++) {
        const struct work *work = all->pdata[i];
        void *live;
        if (!work->owner || !g_hash_table_lookup_extended(others, work->owner, NULL, &live) ||
            !path_within(work->path, root) || same(work->path, root))
            continue;
        struct hidden_file file = {.path = g_string_chunk_insert(hidden->texts, work->path),
                                   .owner = g_string_chunk_insert_const(hidden->texts, work->owner),
                                   .live = live != NULL,
                                   .file = work->file};
        file.name = path_within(file.path, root);
        g_array_append_val(hidden->files, file);
    }
}

static GPtrArray *held_among(GHashTable *others, const GPtrArray *paths)
{
    struct holdings holdings = {others, g_ptr_array_new_with_free_func((GDestroyNotify)lock_free), UINT_MAX};
    struct section section = SECTION;
    while (section_next(&section)) {
        g_ptr_array_set_size(holdings.locks, 0);
        for (unsigned i = 0; i < paths->len; i++) {
            g_autoptr(GPtrArray) locks =
                lockdb_locks(guard.db, &(struct lock_target){.path = paths->pdata[i]}, NULL, 1);
            add_holdings(locks, &holdings);
        }
    }
    return holdings.locks;
}

static void add_sorted(struct hidden *hidden, const GArray *added)
{
    g_array_append_vals(hidden->files, added->data, added->len);
    if (added->len)
        hidden_sort(hidden);
}

/* Takes over `found`, which are struct lock. */
static void add_held(struct hidden *hidden, const char *root, GHashTable *others, GPtrArray *found)
{
    g_autoptr(GPtrArray) locks = found;
    g_autoptr(GArray) added = g_array_new(false, false, sizeof(struct hidden_file));
    for (unsigned i = 0; i < locks->len; i++) {
        const struct lock *lock = locks->pdata[i];
        if (hidden_at(hidden, lock->path, false) || !path_within(lock->path, root) || same(lock->path, root))
            continue;
        const char *owner = other_holding(others, lock);
        struct hidden_file file = {.live = g_hash_table_lookup(others, owner), .by_lock = true};
        if (tree_stat(guard.tree, lock->path, &file.file) < 0 || S_ISDIR(file.file.st_mode))
            file.file = (struct stat){0};
        file.path = g_string_chunk_insert(hidden->texts, lock->path);
        file.name = path_within(file.path, root);
        file.owner = g_string_chunk_insert_const(hidden->texts, owner);
        g_array_append_val(added, file);
    }
    add_sorted(hidden, added);
}

/* What is found of one of the others. */
struct share {
    const char *owner;
    int64_t holder; /* 0 if it has ended */
    uint64_t state; /* moves with anything that it does through a mount. 0 if that cannot be told */
    struct hidden *files;
    bool recalled;
};

static void share_clear(void *share)
{
    hidden_release(((struct share *)share)->files);
}

static GArray *shares_of(GHashTable *others)
{
    GArray *shares = g_array_new(false, false, sizeof(struct share));
    g_array_set_clear_func(shares, share_clear);
    GHashTableIter position;
    g_hash_table_iter_init(&position, others);
    for (void *name, *id; g_hash_table_iter_next(&position, &name, &id);) {
        struct share share = {name, .holder = id ? *(int64_t *)id : 0};
        share.state = findings_state_of_locks(share.holder);
        g_array_append_val(shares, share);
    }
    return shares;
}

/* Inside the history, whose state is 0 while a file is being written. */
static void begin_share(struct share *share, const char *root, GHashTable *others)
{
    uint64_t work = history_state_of(share->owner);
    share->state = share->state && work ? lockdb_hash(share->state + work, root, strlen(root)) : 0;
    share->recalled = (share->files = findings_recall(share->owner, share->state));
    if (!share->recalled)
        add_work(share->files = hidden_none(), root, others, history_work_of(share->owner));
}

static void finish_share(struct share *share, const char *root, GHashTable *others)
{
    hidden_sort(share->files);
    if (share->holder)
        add_held(share->files, root, others, held_by(others, root, share->holder, UINT_MAX));
    if (share->state)
        findings_remember(share->owner, share->state, share->files);
}

static void add_copy(struct hidden *hidden, const struct hidden_file *original, GArray *files)
{
    struct hidden_file file = *original;
    file.path = g_string_chunk_insert(hidden->texts, original->path);
    file.name = file.path + (original->name - original->path);
    file.owner = g_string_chunk_insert_const(hidden->texts, original->owner);
    g_array_append_val(files, file);
}

/* A file that one agent owns and another holds is its owner's. */
static void add_shares(struct hidden *hidden, const GArray *shares, bool by_lock)
{
    g_autoptr(GArray) added = g_array_new(false, false, sizeof(struct hidden_file));
    for (unsigned i = 0; i < shares->len; i++)
        FOR_EACH_HIDDEN (file, g_array_index(shares, struct share, i).files)
            if (file->by_lock == by_lock && !hidden_at(hidden, file->path, false))
                add_copy(hidden, file, added);
    add_sorted(hidden, added);
}

static void add_all(struct hidden *hidden, const struct caller *caller, const char *root, GHashTable *others)
{
    g_autoptr(GArray) shares = shares_of(others);
    if (!enter_history(caller, others))
        return;
    for (unsigned i = 0; i < shares->len; i++)
        begin_share(&g_array_index(shares, struct share, i), root, others);
    history_unlock();
    for (unsigned i = 0; i < shares->len; i++)
        if (!g_array_index(shares, struct share, i).recalled)
            finish_share(&g_array_index(shares, struct share, i), root, others);
    add_shares(hidden, shares, false);
    add_shares(hidden, shares, true);
}

struct hidden *find_candidates(const struct caller *caller, const char *root, const GPtrArray *paths)
{
    struct hidden *hidden = hidden_none();
    g_autoptr(GHashTable) others = may_hide(caller) ? others_of(caller) : NULL;
    if (others && !paths) {
        add_all(hidden, caller, root, others);
    } else if (others && enter_history(caller, others)) {
        for (unsigned i = 0; i < paths->len; i++)
            add_work(hidden, root, others, history_work_at(paths->pdata[i]));
        history_unlock();
        hidden_sort(hidden);
        add_held(hidden, root, others, held_among(others, paths));
    }
    return hidden;
}
