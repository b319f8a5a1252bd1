/* What a command's journal records of each change. */
#include "fs/git/reftable.h"
#include "fs/undo/journal.h"
#include "fs/util/path.h"

/* In the state directory. It holds one number, of which only changes matter. */
#define PRUNES "prunes"

enum { MOST_BY_TOOLS = 10000 };

uint64_t prunes_count(void)
{
    AUTO_FD file = open_beneath(guard.tree->state_fd, PRUNES, O_RDONLY | O_NONBLOCK, 0);
    uint64_t count;
    return pread(file, &count, sizeof count, 0) == sizeof count ? count : 0;
}

static void count_prune(struct journal *journal)
{
    uint64_t count = prunes_count();
    /* A predecessor may have got as far as writing it. */
    if (count == journal->pruning)
        journal->prunes = count;
    bool alone = count++ == journal->prunes;
    handover_fence();
    journal->pruning = alone ? count : journal->prunes;
    handover_fence();
    AUTO_FD file = openat(guard.tree->state_fd, PRUNES, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    (void)!fchown(file, guard.tree->state_file.st_uid, (gid_t)-1);
    if (pwrite(file, &count, sizeof count, 0) == sizeof count && alone)
        journal->prunes = count;
    handover_fence();
    journal->pruning = journal->prunes;
}

int journal_keep(struct journal *journal, const char *path, off_t most)
{
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
    struct stat file;
    if (fstat(fd, &file) < 0 || S_ISDIR(file.st_mode) || file.st_size > most)
        return 0;
    int number = saved_add(guard.tree, &journal->saved, path);
    return number < 0 ? number : saved_copy(journal->saved.directory, number, fd);
}

static void copy_ahead(const struct caller *caller, const char *path)
{
    mutex_lock(&undo.mutex);
    struct journal *journal = journal_find(&caller->command);
    bool wanted = journal && !journal->rolled_back;
    struct copy copy = {wanted ? saved_add(guard.tree, &journal->saved, path) : 0, 0};
    AUTO_FD directory = copy.saved > 0 ? fcntl(journal->saved.directory, F_DUPFD_CLOEXEC, 0) : -1;
    if (wanted)
        journal->users++;
    mutex_unlock(&undo.mutex);
    if (!wanted)
        return;
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
    copy.state = state_of(fd);
    if (copy.saved > 0)
        copy.saved = saved_copy(directory, copy.saved, fd) ?: copy.saved;
    mutex_lock(&undo.mutex);
    if (!journal->rolled_back)
        g_hash_table_insert(journal->copies, g_strdup(path), g_memdup2(&copy, sizeof copy));
    mutex_unlock(&undo.mutex);
    journal_release(journal);
}

void record_copy(const struct caller *caller, const char *path)
{
    copy_ahead(caller, path);
    g_autoptr(GPtrArray) tables = tables_dropped_from(path, git_file_at(guard.tree, path));
    for (unsigned i = 0; i < tables->len; i++)
        copy_ahead(caller, tables->pdata[i]);
}

static bool is_slow_to_copy(int fd, const struct stat *file)
{
    if (!S_ISREG(file->st_mode) || file->st_size > SMALL)
        return S_ISREG(file->st_mode);
    AUTO_FD unleased = checked(open(fd_path(fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    return unleased == -EWOULDBLOCK;
}

static char *key_of(const struct stat *file)
{
    return g_strdup_printf("%" G_GUINT64_FORMAT, (guint64)file->st_ino);
}

/* Returns the saved file's number, or 0 if it takes a copy that is too slow to make now. */
static int save(struct journal *journal, const char *path, int fd, const struct stat *file, uint64_t state,
                bool in_place)
{
    const struct copy *found = g_hash_table_lookup(journal->copies, path);
    struct copy copy = found ? *found : (struct copy){0};
    g_hash_table_remove(journal->copies, path);
    if (copy.state == state)
        return copy.saved;
    if (copy.saved > 0)
        saved_drop(&journal->saved, copy.saved);
    if (in_place && is_slow_to_copy(fd, file))
        return 0;
    int number = saved_add(guard.tree, &journal->saved, path);
    if (number < 0)
        return number;
    if (!in_place && saved_link(&journal->saved, number, fd) == 0) {
        g_autofree char *key = key_of(file);
        journal_note(journal, LINKED, key, (uint64_t)number);
        return number;
    }
    if (!in_place && is_slow_to_copy(fd, file))
        return 0;
    return saved_copy(journal->saved.directory, number, fd) ?: number;
}

/* A file that was saved by a hard link may live on under another name, as a renamed reflog does. */
static int unshare_saved(struct journal *journal, const char *path, int fd, const struct stat *file)
{
    g_autofree char *key = key_of(file);
    const struct note *note = g_hash_table_lookup(journal->linked, key);
    int link = note ? (int)note->value : 0;
    if (!link || !saved_is(&journal->saved, link, file))
        return 0;
    int copy = save(journal, path, fd, file, state_of(fd), true);
    return copy > 0 ? saved_replace(&journal->saved, link, copy) : copy ?: JOURNAL_COPIES_FIRST;
}

static int add_entry(struct journal *journal, const char *path, struct git_file git, bool in_place)
{
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
    if (fd < 0 && fd != -ENOENT)
        return fd;
    struct stat file = {0};
    fstat(fd, &file);
    int answer = in_place ? unshare_saved(journal, path, fd, &file) : 0;
    if (answer)
        return answer;
    uint64_t state = state_of(fd);
    struct entry *known = g_hash_table_lookup(journal->by_path, path);
    if (known && known->after == state)
        return JOURNAL_RECORDS;

    /* Another process wrote here since. Undoing goes back to its version, and no further. */
    if (known)
        known->foreign = true;
    struct entry entry = {.git = git,
                          .before = state,
                          .after = state,
                          .mode = file.st_mode,
                          .links = file.st_nlink,
                          .uid = file.st_uid,
                          .gid = file.st_gid};
    bool is_file = state != STATE_ABSENT && state != STATE_DIRECTORY;
    if (is_file && (entry.saved = save(journal, path, fd, &file, state, in_place)) <= 0)
        return entry.saved ?: JOURNAL_COPIES_FIRST;
    if (entry.saved && git.kind == KIND_OBJECT)
        count_prune(journal);
    entry.path = (char *)path;
    journal_add(journal, &entry);
    return JOURNAL_RECORDS;
}

static int add_with_tables(struct journal *journal, const char *path, struct git_file git, bool in_place)
{
    int answer = add_entry(journal, path, git, in_place);
    g_autoptr(GPtrArray) tables = tables_dropped_from(path, git);
    for (unsigned i = 0; answer == JOURNAL_RECORDS && i < tables->len; i++)
        answer = add_entry(journal, tables->pdata[i], git, false);
    return answer;
}

/* What a hook, an editor or a diff tool puts into the work tree is somebody's work, and is never undone. */
static bool is_by_a_tool(const struct caller *caller, struct git_file git)
{
    return git.kind == KIND_WORK_TREE && (!caller->is_git || caller->is_difftool);
}

static void note_tool(struct journal *journal, const char *path)
{
    if (journal->rolled_back || g_hash_table_contains(journal->by_tools, path) ||
        g_hash_table_size(journal->by_tools) >= MOST_BY_TOOLS)
        return;
    journal_note(journal, BY_TOOLS, path, state_at(path));
}

/*
 * Others may already refer to a new object, and a new message is worth keeping, so only their removal is
 * undone. But a directory that the command made has to go with all that is in it.
 */
static bool is_undone(const struct journal *journal, const char *path, struct git_file git, bool in_place)
{
    if (git.kind == KIND_LOCK_FILE)
        return created_has(journal, path, (size_t)(path_name(path) - path) - 1);
    if ((git.kind != KIND_OBJECT && git.kind != KIND_TEMPORARY && git.kind != KIND_MESSAGE) ||
        created_has(journal, path, git.name - 1))
        return true;
    return git.kind != KIND_TEMPORARY && !in_place && state_at(path) != STATE_ABSENT;
}

int record_before(const struct caller *caller, const char *path, bool in_place)
{
    struct git_file git = git_file_at(guard.tree, path);
    HOLD(&undo.mutex);
    struct journal *journal = journal_find_or_start(&caller->command);
    if (!journal)
        return errno == ESRCH ? JOURNAL_IGNORES : -errno;
    if (is_by_a_tool(caller, git)) {
        note_tool(journal, path);
        return JOURNAL_IGNORES;
    }
    /* Its own lock files it may still remove, but only once: the next one of that name is another's. */
    bool lock_file = git.kind == KIND_LOCK_FILE;
    if (journal->rolled_back && lock_file && g_hash_table_contains(journal->lock_files, path))
        return in_place ? JOURNAL_IGNORES : JOURNAL_FOLLOWS;
    bool undone = is_undone(journal, path, git, in_place);
    if (journal->rolled_back && (undone || lock_file))
        return -EBUSY;
    bool typed = caller->is_git && !journal->rolled_back && g_hash_table_remove(journal->typed, path);
    int error = typed ? journal_keep(journal, path, SMALL) : 0;
    if (error || undone)
        return error ?: add_with_tables(journal, path, git, in_place);
    return (lock_file && !in_place) || git.kind == KIND_MESSAGE ? JOURNAL_FOLLOWS : JOURNAL_IGNORES;
}

bool record_goes_on(const struct caller *caller, const char *path)
{
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
    struct stat file;
    if (fstat(fd, &file) < 0 || file.st_nlink != 1)
        return false;
    uint64_t state = state_of(fd);
    HOLD(&undo.mutex);
    const struct journal *journal = journal_find(&caller->command);
    const struct entry *entry =
        journal && !journal->rolled_back ? g_hash_table_lookup(journal->by_path, path) : NULL;
    return entry && entry->after == state;
}

static gboolean names_head_or_branch(void *ref, void *value G_GNUC_UNUSED, void *unused G_GNUC_UNUSED)
{
    return is_head_or_branch(ref);
}

static bool moves_head(const struct entry *entry)
{
    const char *name = entry->path + entry->git.name;
    if (entry->git.kind != KIND_REF || entry->after == STATE_DIRECTORY)
        return false;
    if (entry->after == STATE_ABSENT || !is_table(entry->path, entry->git))
        return is_head_or_branch(name);
    AUTO_FD table = tree_open(guard.tree, entry->path, O_PATH | O_NOFOLLOW);
    struct stat file;
    g_autoptr(GHashTable) refs =
        fstat(table, &file) == 0 && file.st_size <= SMALL ? reftable_changes(table) : NULL;
    return !refs || g_hash_table_find(refs, names_head_or_branch, NULL);
}

/* After a detour the change comes again, and can use the same copy. */
static void set_aside(struct journal *journal, const char *path, struct copy copy)
{
    struct stat file;
    if (copy.saved && tree_stat(guard.tree, path, &file) == 0 && file.st_size > SMALL &&
        !saved_is(&journal->saved, copy.saved, &file))
        g_hash_table_insert(journal->copies, g_strdup(path), g_memdup2(&copy, sizeof copy));
    else
        saved_drop(&journal->saved, copy.saved);
}

/* A directory's removal gets an entry of its own, so that it is back in time for the move that crossed it. */
static struct entry *split_removal(struct journal *journal, const struct entry *directory)
{
    struct entry removal = *directory;
    removal.before = STATE_DIRECTORY;
    removal.saved = 0;
    removal.crossed = false;
    if (directory->before != STATE_DIRECTORY) {
        removal.mode = 0700;
        removal.uid = (uid_t)-1;
        removal.gid = (gid_t)-1;
    }
    journal_add(journal, &removal);
    return g_hash_table_lookup(journal->by_path, directory->path);
}

static void finish_entry(struct journal *journal, struct entry *entry, bool failed, bool locked)
{
    uint64_t state = state_at(entry->path);
    if (entry->crossed && state != STATE_DIRECTORY)
        entry = split_removal(journal, entry);
    created_note(journal, entry, state);
    entry->after = state;
    entry->locked |= locked && !failed;
    if (failed && !entry->noted && entry->after == entry->before) {
        struct copy copy = {entry->saved, entry->before};
        g_autofree char *path = g_strdup(entry->path);
        g_hash_table_remove(journal->by_path, entry->path);
        unsigned place = journal->entries->len;
        while (journal->entries->pdata[--place] != entry) {
        }
        g_ptr_array_remove_index(journal->entries, place);
        set_aside(journal, path, copy);
    } else {
        entry->noted = true;
        journal->moves_head = journal->moves_head || moves_head(entry);
    }
}

void record_after(const struct caller *caller, const char *path, bool failed, bool locked)
{
    enum git_kind kind = git_file_at(guard.tree, path).kind;
    HOLD(&undo.mutex);
    struct journal *journal = journal_find(&caller->command);
    if (!journal)
        return;
    if (!failed && kind == KIND_LOCK_FILE && state_at(path) == STATE_ABSENT)
        g_hash_table_remove(journal->lock_files, path);
    else if (!failed && kind == KIND_LOCK_FILE)
        journal_note(journal, LOCK_FILES, path, (uint64_t)caller->pid);
    if (journal->rolled_back)
        return;
    if (!failed && !caller->is_git && (kind == KIND_MESSAGE || kind == KIND_OTHER))
        journal_note(journal, TYPED, path, 0);
    struct entry *entry = g_hash_table_lookup(journal->by_path, path);
    if (entry)
        finish_entry(journal, entry, failed, locked);
}

int record_before_move(const struct caller *caller, const char *to)
{
    if (is_by_a_tool(caller, git_file_at(guard.tree, to)))
        return record_before(caller, to, false);
    HOLD(&undo.mutex);
    const struct journal *journal = journal_find(&caller->command);
    return journal && journal->rolled_back ? -EBUSY : JOURNAL_FOLLOWS;
}

void record_after_move(const struct caller *caller, const char *from, const char *to)
{
    HOLD(&undo.mutex);
    struct journal *journal = journal_find_or_start(&caller->command);
    if (!journal || journal->rolled_back)
        return;
    /* A successor may say it again. */
    const struct entry *last =
        journal->entries->len ? journal->entries->pdata[journal->entries->len - 1] : NULL;
    if (!last || !same(last->path, from) || !same(last->moved_to, to))
        journal_add(journal, &(struct entry){.path = (char *)from, .moved_to = (char *)to});
    created_move(journal, from, to);
    /* These paths mean other files from here on. */
    GHashTableIter position;
    g_hash_table_iter_init(&position, journal->by_path);
    for (void *path, *entry; g_hash_table_iter_next(&position, &path, &entry);)
        if (path_within(path, from) || path_within(path, to)) {
            ((struct entry *)entry)->until = journal->added;
            ((struct entry *)entry)->current = false;
            g_hash_table_iter_remove(&position);
        } else if (path_within(from, path) || path_within(to, path)) {
            ((struct entry *)entry)->crossed = true;
        }
}
