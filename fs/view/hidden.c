/* Which of the candidates are others' work: those that HEAD lacks as they are. */
#include "fs/git/head.h"
#include "fs/git/program.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

#include <stdlib.h>

enum { MOST_PATHS = 32 };

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct hidden_file *)one)->path, ((const struct hidden_file *)other)->path);
}

void hidden_sort(struct hidden *hidden)
{
    g_array_sort(hidden->files, by_path);
}

void hidden_set_id(struct hidden_file *file, const char *id)
{
    for (size_t i = 0; i < INDEX_ID_MAX && g_ascii_isxdigit(id[2 * i]); i++)
        file->head_id[i] =
            (uint8_t)(g_ascii_xdigit_value(id[2 * i]) * 16 + g_ascii_xdigit_value(id[2 * i + 1]));
}

/* `mode` and `id` start with what git has printed. */
static void set_head(struct hidden *hidden, const char *root, const char *name, const char *mode,
                     const char *id)
{
    g_autofree char *path = path_join(root, name);
    struct hidden_file *file = (struct hidden_file *)hidden_at(hidden, path, false);
    if (!file)
        return;
    file->head_mode = (mode_t)strtoul(mode, NULL, 8);
    hidden_set_id(file, id);
}

/* An item of `git ls-tree`: "MODE TYPE ID\tNAME". */
static void take_listed(struct hidden *hidden, const char *root, const char *item)
{
    const char *tab = strchr(item, '\t'), *id = tab ? memrchr(item, ' ', (size_t)(tab - item)) : NULL;
    if (id)
        set_head(hidden, root, tab + 1, item, id + 1);
}

/* The next commit of a rebase has to have its changes to the files that are passed over. */
static void take_pending(struct hidden *hidden, const char *root)
{
    g_autofree char *tree = pending_tree(root);
    g_autoptr(GString) changes =
        tree ? GIT(root, "diff-tree", "-r", "-z", "--no-renames", "HEAD", tree, "--") : NULL;
    if (changes)
        FOR_EACH_ITEM (item, changes) {
            /* ":MODE MODE ID ID LETTER", and then the name. */
            g_auto(GStrv) words = g_strsplit(item, " ", -1);
            item += strlen(item) + 1;
            if (g_strv_length(words) == 5)
                set_head(hidden, root, item, words[1], words[3]);
        }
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
        if (head_find_again(root, file->path, &entry) || entry.mode == MODE_SUBMODULE) {
            file->head_mode = entry.mode;
            memcpy(file->head_id, entry.id, sizeof entry.id);
        }
    }
    return true;
}

/* `entry` is the file's first, or NULL. */
static bool entry_is_staged(const struct hidden_file *file, const struct index *index,
                            const struct index_entry *entry)
{
    if (!entry)
        return file->head_mode && !index_sparse_at(index, file->name);
    return (entry->flags & (ENTRY_STAGE | ENTRY_INTENT_TO_ADD)) || entry->stat[AT_MODE] != file->head_mode ||
           memcmp(entry->id, file->head_id, sizeof entry->id) != 0;
}

bool is_staged(const struct hidden_file *file, const struct index *index)
{
    struct index_entry entry;
    return entry_is_staged(file, index, index_find(index, file->name, &entry) ? &entry : NULL);
}

static bool is_work(const struct hidden_file *file, const struct index *index)
{
    if (file->passed)
        return true;
    if (file->commit || S_ISDIR(file->file.st_mode))
        return nested_is_work(file, index);
    struct index_entry entry;
    bool found = index_find(index, file->name, &entry),
         staged = entry_is_staged(file, index, found ? &entry : NULL);
    if (file->by_lock || staged)
        return staged;
    if (!found || file->head_mode == MODE_SUBMODULE)
        return file->file.st_mode;
    return !file->file.st_mode || !entry_has_stat(&entry, &file->file);
}

void keep_staged(const char *root, const struct index *index, GPtrArray *names)
{
    g_autoptr(Hidden) all = hidden_none();
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *path = path_join(root, names->pdata[i]);
        struct hidden_file file = {.path = g_string_chunk_insert(all->texts, path)};
        file.name = path_within(file.path, root);
        g_array_append_val(all->files, file);
    }
    hidden_sort(all);
    if (names->len == 0 || !look_up_head(all, root, true))
        return;
    for (unsigned i = names->len; i-- > 0;) {
        g_autofree char *path = path_join(root, names->pdata[i]);
        if (!is_staged(hidden_at(all, path, false), index))
            g_ptr_array_remove_index_fast(names, i);
    }
}

static bool is_among_tracked(const char *name, const struct index *index)
{
    g_autofree char *parent = path_parent(name);
    return !*parent || index_has_beneath(index, parent);
}

static void drop_committed(struct hidden *hidden, const struct index *index)
{
    unsigned kept = 0;
    FOR_EACH_HIDDEN (file, hidden) {
        if (!is_work(file, index))
            continue;
        struct hidden_file *work = &g_array_index(hidden->files, struct hidden_file, kept++);
        *work = *file;
        work->among_tracked = !work->head_mode && is_among_tracked(work->name, index);
    }
    g_array_set_size(hidden->files, kept);
}

static void add_passed(struct hidden *hidden, const char *root, GHashTable *passed, GHashTable *others)
{
    GHashTableIter position;
    g_hash_table_iter_init(&position, passed);
    for (void *path, *owner; g_hash_table_iter_next(&position, &path, &owner);) {
        struct hidden_file *file = hidden_add(hidden, root, path, owner, others);
        struct stat now;
        file->passed = true;
        if (tree_stat(guard.tree, path, &now) == 0 && !S_ISDIR(now.st_mode))
            file->file = now;
    }
}

static void keep_work(const struct caller *caller, struct hidden *hidden, const char *root,
                      const struct index *index, bool waits)
{
    g_autoptr(GHashTable) passed = passed_for(caller, root);
    if (!passed && hidden->files->len == 0 && !may_hide(caller))
        return;
    g_autoptr(GHashTable) others = others_of(caller);
    add_submodules(caller, hidden, root, index, others);
    add_repositories(caller, hidden, root, index, others);
    if (passed)
        add_passed(hidden, root, passed, others);
    if (hidden->files->len == 0)
        return;
    if (look_up_head(hidden, root, waits)) {
        if (passed && waits)
            take_pending(hidden, root);
        drop_committed(hidden, index);
        spare_submodules(caller, hidden);
    } else if (waits) {
        tell_once(caller, "HEAD", "git shows you other agents' work too, since HEAD cannot be read");
        g_array_set_size(hidden->files, 0);
    }
}

bool may_hide_in(const struct caller *caller, const char *root)
{
    if (may_hide(caller) || may_pass_held(caller, root))
        return true;
    g_autoptr(GHashTable) passed = passed_for(caller, root);
    return passed;
}

struct hidden *hidden_find(const struct caller *caller, const char *root, const struct index *index,
                           bool waits)
{
    struct hidden *hidden = find_candidates(caller, root, NULL);
    keep_work(caller, hidden, root, index, waits);
    return hidden;
}

struct hidden *hidden_among(const struct caller *caller, const struct git_process *process,
                            const GPtrArray *names)
{
    if (!process->hides || (names && names->len == 0))
        return hidden_none();
    g_autoptr(GPtrArray) paths =
        names && names->len <= LOCKDB_PAGE ? g_ptr_array_new_with_free_func(g_free) : NULL;
    for (unsigned i = 0; paths && i < names->len; i++)
        g_ptr_array_add(paths, path_join(process->root, names->pdata[i]));
    struct hidden *hidden = find_candidates(caller, process->root, paths);
    AUTO_FD fd = -1;
    g_autoptr(GitIndex) index =
        hidden->files->len || may_hide_in(caller, process->root) ? real_index(process, &fd) : NULL;
    if (index)
        keep_work(caller, hidden, process->root, index, true);
    else
        g_array_set_size(hidden->files, 0);
    return hidden;
}

struct hidden *hidden_none(void)
{
    struct hidden *hidden = g_new(struct hidden, 1);
    *hidden =
        (struct hidden){g_array_new(false, false, sizeof(struct hidden_file)), g_string_chunk_new(4096), 1};
    return hidden;
}

struct hidden_file *hidden_add(struct hidden *hidden, const char *root, const char *path, const char *owner,
                               GHashTable *others)
{
    unsigned place;
    if (g_array_binary_search(hidden->files, &(struct hidden_file){.path = path}, by_path, &place))
        return &g_array_index(hidden->files, struct hidden_file, place);
    struct hidden_file file = {.path = g_string_chunk_insert(hidden->texts, path),
                               .owner = g_string_chunk_insert_const(hidden->texts, owner),
                               .live = g_hash_table_lookup(others, owner)};
    file.name = path_within(file.path, root);
    place = hidden->files->len;
    while (place > 0 && by_path(&g_array_index(hidden->files, struct hidden_file, place - 1), &file) > 0)
        place--;
    return &g_array_index(g_array_insert_val(hidden->files, place, file), struct hidden_file, place);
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
