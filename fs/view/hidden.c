/* Which files are others' work. */
#include "fs/gate/keep/keeper.h"
#include "fs/gate/section.h"
#include "fs/git/head.h"
#include "fs/git/program.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"
#include "fs/view/parts.h"

#include <limits.h>
#include <stdlib.h>

enum { PATIENCE = 20000 /* ms */, TRUSTED = 1000 /* ms */, REMEMBERED = 61, MOST_PATHS = 32 };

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
        others = lockdb_others(guard.db, &caller->agent);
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

static bool add_holdings(GPtrArray *page, void *data)
{
    struct holdings *holdings = data;
    for (unsigned i = 0; i < page->len; i++) {
        const struct lock *lock = page->pdata[i];
        if (!(lock->flags & LOCK_DIRECTORY) && g_hash_table_contains(holdings->others, lock->holder))
            g_ptr_array_add(holdings->locks, g_steal_pointer(&page->pdata[i]));
    }
    return holdings->locks->len < holdings->enough;
}

/* A file that was staged and then put back has no owner, but stays locked. */
static GPtrArray *held_by(GHashTable *others, const char *root, unsigned enough)
{
    struct holdings holdings = {others, g_ptr_array_new_with_free_func((GDestroyNotify)lock_free), enough};
    section_each_page(root, add_holdings, &holdings);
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
        g_autoptr(GPtrArray) locks = answer.hides ? NULL : held_by(others, "", 1);
        answer.hides = answer.hides || locks->len || has_submodules();
    }
    HOLD(&mutex);
    *known = answer;
    return answer.hides;
}

static void add_work_of(struct hidden *hidden, const char *root, const char *owner, bool live)
{
    g_autoptr(GPtrArray) all = history_work_of(owner);
    for (unsigned i = 0; i < all->len; i++) {
        const struct work *work = all->pdata[i];
        if (!work->owner || !path_within(work->path, root) || same(work->path, root))
            continue;
        struct hidden_file file = {.path = g_string_chunk_insert(hidden->texts, work->path),
                                   .owner = g_string_chunk_insert_const(hidden->texts, owner),
                                   .live = live,
                                   .file = work->file};
        file.name = path_within(file.path, root);
        g_array_append_val(hidden->files, file);
    }
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct hidden_file *)one)->path, ((const struct hidden_file *)other)->path);
}

static void add_held(struct hidden *hidden, const char *root, GHashTable *others)
{
    g_autoptr(GPtrArray) locks = held_by(others, root, UINT_MAX);
    g_autoptr(GArray) added = g_array_new(false, false, sizeof(struct hidden_file));
    for (unsigned i = 0; i < locks->len; i++) {
        const struct lock *lock = locks->pdata[i];
        struct hidden_file file = {.live = g_hash_table_lookup(others, lock->holder), .by_lock = true};
        if (hidden_at(hidden, lock->path, false) || !path_within(lock->path, root) || same(lock->path, root))
            continue;
        if (tree_stat(guard.tree, lock->path, &file.file) < 0 || S_ISDIR(file.file.st_mode))
            file.file = (struct stat){0};
        file.path = g_string_chunk_insert(hidden->texts, lock->path);
        file.name = path_within(file.path, root);
        file.owner = g_string_chunk_insert_const(hidden->texts, lock->holder);
        g_array_append_val(added, file);
    }
    if (added->len)
        g_array_sort(g_array_append_vals(hidden->files, added->data, added->len), by_path);
}

/* An item of `git ls-tree`: "MODE TYPE ID\tNAME". */
static void take_listed(struct hidden *hidden, const char *root, const char *item)
{
    const char *tab = strchr(item, '\t'), *id = tab ? memrchr(item, ' ', (size_t)(tab - item)) : NULL;
    g_autofree char *path = id ? path_join(root, tab + 1) : NULL;
    struct hidden_file *file = path ? (struct hidden_file *)hidden_at(hidden, path, false) : NULL;
    if (!file)
        return;
    file->head_mode = (mode_t)strtoul(item, NULL, 8);
    id++;
    for (size_t i = 0; i < INDEX_ID_MAX && id + 2 * i < tab; i++)
        file->head_id[i] =
            (uint8_t)(g_ascii_xdigit_value(id[2 * i]) * 16 + g_ascii_xdigit_value(id[2 * i + 1]));
}

static bool ask_git_about_head(struct hidden *hidden, const char *root)
{
    static const char *const listing[] = {"ls-tree", "-r", "-z", "HEAD", "--", NULL};
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH_HIDDEN (file, hidden)
        if (hidden->files->len <= MOST_PATHS)
            g_ptr_array_add(names, (char *)file->name);
    g_autoptr(GString) output = git_run(root, NULL, listing, names);
    if (output)
        FOR_EACH_ITEM (item, output)
            take_listed(hidden, root, item);
    g_autofree char *head = output ? NULL : git_line(GIT(root, "rev-parse", "--revs-only", "HEAD"));
    return output || same(head, "");
}

/* The HEAD of this moment: ownership ends only a little after a commit. */
static bool look_up_head(struct hidden *hidden, const char *root, bool waits)
{
    if (!head_read_again(root))
        return waits && ask_git_about_head(hidden, root);
    for (unsigned i = 0; i < hidden->files->len; i++) {
        struct hidden_file *file = &g_array_index(hidden->files, struct hidden_file, i);
        struct head_entry entry = {0};
        if (head_find(root, file->path, &entry) || entry.mode == MODE_SUBMODULE) {
            file->head_mode = entry.mode;
            memcpy(file->head_id, entry.id, sizeof entry.id);
        }
    }
    return true;
}

static bool is_staged(const struct hidden_file *file, const struct index *index)
{
    unsigned first;
    if (!index_find(index, file->name, &first))
        return file->head_mode && !index_sparse_at(index, file->name);
    const struct index_entry *entry = ENTRY_AT(index, first);
    return (entry->flags & (ENTRY_STAGE | ENTRY_INTENT_TO_ADD)) || entry->stat[AT_MODE] != file->head_mode ||
           memcmp(entry->id, file->head_id, sizeof entry->id) != 0;
}

static bool is_work(const struct hidden_file *file, const struct index *index)
{
    if (file->commit)
        return submodule_has_moved(file);
    if (file->by_lock || is_staged(file, index))
        return is_staged(file, index);
    unsigned first;
    if (!index_find(index, file->name, &first) || file->head_mode == MODE_SUBMODULE)
        return file->file.st_mode;
    return !file->file.st_mode || !entry_has_stat(ENTRY_AT(index, first), &file->file);
}

void keep_staged(const char *root, const struct index *index, GPtrArray *names)
{
    g_autoptr(Hidden) all = hidden_none();
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *path = path_join(root, names->pdata[i]);
        struct hidden_file file = {.path = g_string_chunk_insert(all->texts, path), .name = names->pdata[i]};
        g_array_append_val(all->files, file);
    }
    g_array_sort(all->files, by_path);
    if (names->len == 0 || !look_up_head(all, root, true))
        return;
    g_ptr_array_set_size(names, 0);
    FOR_EACH_HIDDEN (file, all)
        if (is_staged(file, index))
            g_ptr_array_add(names, (char *)file->name);
}

static void drop_committed(struct hidden *hidden, const struct index *index)
{
    unsigned kept = 0;
    FOR_EACH_HIDDEN (file, hidden)
        if (is_work(file, index))
            g_array_index(hidden->files, struct hidden_file, kept++) = *file;
    g_array_set_size(hidden->files, kept);
}

struct hidden *hidden_find(const struct caller *caller, const char *root, const struct index *index,
                           bool waits)
{
    struct hidden *hidden = hidden_none();
    g_autoptr(GHashTable) others = may_hide(caller) ? others_of(caller) : NULL;
    if (!others || !enter_history(caller, others))
        return hidden;
    GHashTableIter position;
    g_hash_table_iter_init(&position, others);
    for (void *name, *live; g_hash_table_iter_next(&position, &name, &live);)
        add_work_of(hidden, root, name, live != NULL);
    history_unlock();
    add_submodules(hidden, root, index, others);
    g_array_sort(hidden->files, by_path);
    add_held(hidden, root, others);
    if (hidden->files->len == 0)
        return hidden;
    if (look_up_head(hidden, root, waits)) {
        drop_committed(hidden, index);
    } else if (waits) {
        tell_once(caller, "HEAD", "git shows you other agents' work too, since HEAD cannot be read");
        g_array_set_size(hidden->files, 0);
    }
    return hidden;
}

struct hidden *hidden_none(void)
{
    struct hidden *hidden = g_new(struct hidden, 1);
    *hidden =
        (struct hidden){g_array_new(false, false, sizeof(struct hidden_file)), g_string_chunk_new(4096), 1};
    return hidden;
}

struct hidden *hidden_share(struct hidden *hidden)
{
    if (hidden)
        hidden->users++;
    return hidden;
}

void hidden_release(struct hidden *hidden)
{
    if (!hidden || --hidden->users > 0)
        return;
    g_array_unref(hidden->files);
    g_string_chunk_free(hidden->texts);
    g_free(hidden);
}

const struct hidden_file *hidden_at(const struct hidden *hidden, const char *path, bool beneath)
{
    unsigned place;
    if (g_array_binary_search(hidden->files, &(struct hidden_file){.path = path}, by_path, &place))
        return &g_array_index(hidden->files, struct hidden_file, place);
    if (beneath)
        FOR_EACH_HIDDEN (file, hidden)
            if (path_within(file->path, path))
                return file;
    return NULL;
}
