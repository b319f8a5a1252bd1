/* From the real index and info/exclude to an agent's, and from the index that it writes back to the real one.
 */
#include "fs/git/head.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"
#include "fs/view/parts.h"

/* In place of the device, which git does not compare. An entry that has it is never stored. */
enum { MARK = 0x61786973 };

static int open_git_directory(const struct git_process *process)
{
    return tree_open(guard.tree, process->directory, O_PATH | O_DIRECTORY);
}

struct index *real_index(const struct git_process *process, int *fd)
{
    AUTO_FD directory = open_git_directory(process);
    *fd = open_beneath(directory, "index", O_RDONLY | O_NONBLOCK, 0);
    return *fd == -ENOENT ? index_empty(0) : index_read(*fd, directory);
}

/*
 * git compares the content of a file that is no older than its index, since it may have changed again within
 * the second. An index with another time loses that, so such an entry is given a size that cannot match.
 */
static bool is_racy(const char *root, const struct index_entry *entry, const struct stat *index)
{
    /* A submodule's mode has that bit too. */
    if (entry->stat[AT_MTIME] < (uint32_t)index->st_mtim.tv_sec || (entry->stat[AT_MODE] & S_IFDIR))
        return false;
    g_autofree char *path = path_join(root, entry->name);
    struct stat file;
    return tree_stat(guard.tree, path, &file) < 0 || !entry_has_stat(entry, &file) ||
           file.st_ctim.tv_nsec % 1000000 == 0;
}

/*
 * HEAD's entry, with the times of the file as it is. So git takes the file for unchanged even where it does
 * not heed the two flags, as in a sparse checkout. And a merge goes for the file, where the gate can name its
 * owner, instead of failing by itself.
 */
static struct index_entry as_in_head(const struct hidden_file *file)
{
    struct index_entry entry = {.stat[AT_MODE] = file->head_mode,
                                .flags = ENTRY_SKIP_WORKTREE | ENTRY_ASSUME_UNCHANGED,
                                .name = file->name};
    memcpy(entry.id, file->head_id, sizeof entry.id);
    entry_set_stat(&entry, &file->file);
    entry.stat[AT_DEVICE] = MARK;
    return entry;
}

static bool is_new(const struct hidden_file *file)
{
    return !file->head_mode && file->file.st_mode;
}

/* An entry elsewhere would make git take the directory for a tracked one. */
static bool may_be_unseen(const struct hidden_file *file)
{
    return is_new(file) && file->among_tracked && !S_ISDIR(file->file.st_mode);
}

/* All that a derived index is made from. */
struct ingredients {
    struct index *real;
    struct stat about;
    const struct hidden *hidden;
    GArray *racy; /* entries of `real`, with no size */
    bool with_new;
};

static void add_to_recipe(GString *recipe, const struct index_entry *entry)
{
    g_string_append_len(recipe, (const char *)entry, offsetof(struct index_entry, id) + sizeof entry->id);
    g_string_append_len(recipe, entry->name, (gssize)strlen(entry->name) + 1);
}

static GBytes *recipe_of(const struct ingredients *from)
{
    const uint64_t header[] = {from->real->serial, from->about.st_mode, from->about.st_uid,
                               from->about.st_gid, from->with_new,      from->racy->len};
    GString *recipe = g_string_new_len((const char *)header, sizeof header);
    for (unsigned i = 0; i < from->racy->len; i++)
        add_to_recipe(recipe, ENTRY_AT(from->racy, i));
    FOR_EACH_HIDDEN (file, from->hidden) {
        struct index_entry entry = as_in_head(file);
        add_to_recipe(recipe, &entry);
    }
    return g_string_free_to_bytes(recipe);
}

static int make_index(const struct ingredients *from)
{
    g_autoptr(GitIndex) index = index_copy(from->real);
    index_apply(index, from->racy);
    g_autoptr(GPtrArray) names = g_ptr_array_new(), new = g_ptr_array_new();
    g_autoptr(GArray) entries = entries_new();
    FOR_EACH_HIDDEN (file, from->hidden) {
        struct index_entry entry = as_in_head(file);
        g_ptr_array_add(names, (char *)file->name);
        if (file->head_mode && !index_sparse_at(index, file->name))
            g_array_append_val(entries, entry);
        if (may_be_unseen(file))
            g_ptr_array_add(new, (char *)file->name);
    }
    bool differs = index_replace(index, names, entries);
    if (from->with_new ? !index_add_unseen(index, new) : !differs)
        return index_is_intact(index) ? -ENODATA : -EIO;
    /* Later than any file, or git would look into those that others have just changed. */
    struct stat about = from->about;
    about.st_mtim.tv_sec = g_get_real_time() / G_USEC_PER_SEC + 2;
    return serve_index(index, &about);
}

static int find_or_make(const struct ingredients *from)
{
    g_autoptr(GBytes) recipe = recipe_of(from);
    int fd = served_find(recipe);
    if (fd < 0 && (fd = make_index(from)) >= 0)
        served_keep(recipe, fd);
    return fd;
}

int derive_index(struct git_process *process, struct index *index, int real, const struct hidden *hidden)
{
    g_autoptr(GArray) racy = entries_new();
    g_autoptr(GStringChunk) names = g_string_chunk_new(1 << 12);
    struct ingredients from = {index, .hidden = hidden, .racy = racy};
    if (hidden->files->len == 0 || fstat(real, &from.about) < 0)
        return -ENODATA;
    if (index_latest(index) >= (uint32_t)from.about.st_mtim.tv_sec)
        FOR_EACH_ENTRY (entry, index, "")
            if (is_racy(process->root, entry, &from.about))
                entries_add(racy, entry, g_string_chunk_insert(names, entry->name))->stat[AT_SIZE] = 0;
    /* git tries each line of info/exclude on each directory, but finds an entry at once. */
    FOR_EACH_HIDDEN (file, hidden)
        from.with_new |= (process->command.traits & ONLY_LISTS) && may_be_unseen(file);
    int fd = find_or_make(&from);
    process->knows_new = from.with_new && fd >= 0;
    if (fd != -ENODATA || !from.with_new)
        return fd;
    from.with_new = false;
    return find_or_make(&from);
}

/* No pattern can hold a newline, or end in a carriage return. */
void append_pattern(GString *text, const char *sign, const char *name)
{
    g_string_append_printf(text, "\n%s/", sign);
    for (const char *at = name; *at; at++) {
        if (strchr("\\*?[ ", *at))
            g_string_append_c(text, '\\');
        if (*at == '\n' || *at == '\r')
            g_string_append(text, *at == '\r' ? "[\r]" : "[!\1-\t\v-\377]");
        else
            g_string_append_c(text, *at);
    }
}

int derive_exclude(const struct git_process *process, const struct hidden *hidden, int real)
{
    struct stat about;
    g_autoptr(GString) text = fstat(real, &about) == 0 ? read_content(real, &about, LARGEST_TEXT) : NULL;
    size_t own = text ? text->len : 0;
    FOR_EACH_HIDDEN (file, hidden)
        if (text && is_new(file) && !(process->knows_new && may_be_unseen(file)))
            append_pattern(text, "", file->name);
    if (!text || text->len == own)
        return -ENODATA;
    /* The untracked cache must not take it for the real one. */
    clock_gettime(CLOCK_REALTIME, &about.st_mtim);
    return serve(g_string_append_c(text, '\n'), &about);
}

/*
 * git has folded a directory in which another has something staged into one entry. If that is HEAD's tree,
 * the real entries are still right, and are added to `names`. False if it is not.
 */
static bool unfold(const struct git_process *process, const struct index *written, const char *folded,
                   const struct index *real, GPtrArray *names)
{
    g_autofree char *name = g_strndup(folded, strlen(folded) - 1), *path = path_join(process->root, name);
    struct index_entry tree;
    if (!index_find(written, folded, &tree) || !head_has_tree(process->root, path, tree.id))
        return false;
    FOR_EACH_ENTRY (entry, real, folded) {
        if (!g_str_has_prefix(entry->name, folded))
            break;
        g_ptr_array_add(names, g_strdup(entry->name));
    }
    g_ptr_array_add(names, g_strdup(folded));
    return true;
}

/* NULL if that cannot be done. */
static GPtrArray *names_to_put_back(struct git_process *process, const struct index *written,
                                    const struct index *real)
{
    FOR_EACH_ENTRY (entry, written, "")
        if (entry->stat[AT_DEVICE] == MARK)
            process_leave_out(process, entry->name);
    g_autoptr(GPtrArray) left_out = process_left_out(process), names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) unfolded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < left_out->len; i++) {
        const char *name = left_out->pdata[i];
        g_autofree char *folded = written->sparse ? index_above(written, name, true) : NULL;
        if (index_sparse_at(real, name))
            continue;
        if (!folded)
            g_ptr_array_add(names, g_strdup(name));
        else if (g_hash_table_add(unfolded, g_strdup(folded)) &&
                 !unfold(process, written, folded, real, names))
            return NULL;
    }
    return g_steal_pointer(&names);
}

static int rewrite(int fd, const struct index *index)
{
    AUTO_FD file = checked(open(fd_path(fd).text, O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat about;
    int error = MIN(file, 0) ?: checked(fstat(file, &about));
    error = error ?: index_store(index, file);
    /* git has judged which entries are racy by the time that it gave the file. */
    if (!error)
        futimens(file, (struct timespec[]){about.st_atim, about.st_mtim});
    return error;
}

int put_back_entries(const struct caller *caller, struct git_process *process, int fd)
{
    AUTO_FD directory = open_git_directory(process);
    AUTO_FD real_fd = -1;
    g_autoptr(GitIndex) real = real_index(process, &real_fd), written = index_read(fd, directory);
    if (!real || !written)
        return -EBADMSG;
    struct stat about = {0};
    fstat(real_fd, &about);
    g_autoptr(GPtrArray) names = names_to_put_back(process, written, real);
    if (!names)
        return -EXDEV;
    g_autoptr(GArray) entries = entries_new();
    for (unsigned i = 0; i < names->len; i++)
        index_gather(real, names->pdata[i], entries);
    for (unsigned i = 0; i < entries->len; i++)
        if (is_racy(process->root, ENTRY_AT(entries, i), &about))
            ENTRY_AT(entries, i)->stat[AT_SIZE] = 0;
    g_autoptr(GitIndex) stored = index_copy(written);
    bool differs = index_replace(stored, names, entries);
    if (!index_is_intact(real) || !index_is_intact(written))
        return -EIO;
    if (!differs)
        return 0;
    /* git may write another index on the same shared one before it ends. */
    g_autofree char *shared = written->shared ? path_join(process->directory, written->shared) : NULL;
    if (shared && process->served && !same(written->shared, real->shared))
        command_note_litter(caller, shared);
    return rewrite(fd, stored);
}
