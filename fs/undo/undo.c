/* Keeping journals, and freeing each when its command ends. */
#include "fs/undo/undo.h"

#include "fs/agent/process.h"
#include "fs/undo/journal.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

#include <sys/epoll.h>

static const struct tree *tree;
static struct lockdb *db;
static int endings = -1;

/* Guards the journals. Lookups take it while they hold the mount's names, so never call the mount inside it.
 */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static GSList *journals;
static _Atomic uint64_t rollbacks;

uint64_t state_of(int fd)
{
    struct stat file;
    if (fd < 0 || stat_afresh(fd, "", &file) < 0)
        return STATE_ABSENT;
    /* Not ctime: saving a link and renaming both move it. */
    uint64_t parts[] = {content_stamp(&file), file.st_mode, lockdb_inode(fd, "")};
    return S_ISDIR(file.st_mode) ? STATE_DIRECTORY : lockdb_hash(LOCKDB_HASH_SEED, parts, sizeof parts) | 1;
}

uint64_t state_at(const struct tree *in, const char *path)
{
    AUTO_FD fd = tree_open(in, path, O_PATH | O_NOFOLLOW);
    return state_of(fd);
}

static void entry_free(void *data)
{
    struct entry *entry = data;
    g_free(entry->path);
    g_free(entry->moved_to);
    g_free(entry);
}

static void journal_free(struct journal *journal)
{
    if (journal->delays)
        settle_later(NULL);
    saved_clear(tree, &journal->saved);
    epoll_ctl(endings, EPOLL_CTL_DEL, journal->watch, NULL);
    close(journal->watch);
    g_hash_table_destroy(journal->by_path);
    g_ptr_array_unref(journal->entries);
    g_free(journal);
}

static void *free_ended(void *unused G_GNUC_UNUSED)
{
    for (struct epoll_event event;;) {
        if (epoll_wait(endings, &event, 1, -1) != 1)
            continue;
        pthread_mutex_lock(&mutex);
        journals = g_slist_remove(journals, event.data.ptr);
        pthread_mutex_unlock(&mutex);
        journal_free(event.data.ptr);
    }
    return NULL;
}

char *undo_start(const struct tree *served, struct lockdb *store)
{
    tree = served;
    db = store;
    endings = epoll_create1(EPOLL_CLOEXEC);
    pthread_t thread;
    start_thread(free_ended, NULL, &thread);
    pthread_detach(thread);
    /* In a step, because a journal is locked only just after it is made. */
    if (lockdb_enter(db, LOCKDB_PATIENCE))
        return NULL;
    g_autofree char *places = saved_recover(tree);
    lockdb_leave(db);
    return places ? g_strdup_printf("a git command was cut off when a mount ended. The files that it had "
                                    "replaced or removed are kept in %s",
                                    places)
                  : NULL;
}

void undo_stop(void)
{
    HOLD(&mutex);
    /* What a command that is still running has saved stays for the next mount to recover. */
    for (GSList *at = journals; at; at = at->next) {
        struct journal *journal = at->data;
        if (!life_goes_on(&journal->command))
            saved_clear(tree, &journal->saved);
    }
}

static struct journal *find(const struct life *command)
{
    for (GSList *at = journals; at; at = at->next)
        if (memcmp(&((struct journal *)at->data)->command, command, sizeof *command) == 0)
            return at->data;
    return NULL;
}

/* NULL if the command has ended, leaving a child behind. */
static struct journal *find_or_start(const struct life *command)
{
    struct journal *journal = find(command);
    int watch = journal ? -1 : process_watch((pid_t)command->pid);
    if (watch < 0)
        return journal;
    journal = g_new(struct journal, 1);
    *journal = (struct journal){
        .command = *command,
        .watch = watch,
        .entries = g_ptr_array_new_with_free_func(entry_free),
        .by_path = g_hash_table_new(g_str_hash, g_str_equal),
    };
    journals = g_slist_prepend(journals, journal);
    epoll_ctl(endings, EPOLL_CTL_ADD, watch, &(struct epoll_event){.events = EPOLLIN, .data.ptr = journal});
    return journal;
}

static bool has(const char *directory, const char *name)
{
    g_autofree char *path = path_join(directory, name);
    struct stat file;
    return tree_stat(tree, path, &file) == 0;
}

/* A branch or a submodule can be called "objects" too. */
static bool is_object(const char *path)
{
    for (const char *at = path; (at = strstr(at + 1, "/objects/"));) {
        g_autofree char *above = g_strndup(path, (size_t)(at - path));
        if (same(path_name(above), ".git") || g_str_has_suffix(above, ".git/lfs") ||
            (has(above, "HEAD") && has(above, "refs")))
            return true;
    }
    return false;
}

bool undo_records(const char *path, bool is_git)
{
    /* What a hook or an editor writes into the work tree is another process's work. */
    if (!is_git_path(path))
        return is_git;
    /* Others may already refer to an object or a shared index. A typed message is worth keeping. */
    return !g_str_has_suffix(path, ".lock") && !g_str_has_prefix(path_name(path), "sharedindex") &&
           !g_str_has_suffix(path, "_EDITMSG") && !is_object(path);
}

bool undo_was_done(const struct life *command)
{
    HOLD(&mutex);
    const struct journal *journal = find(command);
    return journal && journal->rolled_back;
}

int undo_save(const struct life *command, const char *path, bool in_place)
{
    HOLD(&mutex);
    struct journal *journal = find_or_start(command);
    if (!journal)
        return errno == ESRCH ? 0 : -errno;
    AUTO_FD fd = tree_open(tree, path, O_PATH | O_NOFOLLOW);
    if (fd < 0 && fd != -ENOENT)
        return fd;
    uint64_t state = state_of(fd);
    struct entry *known = g_hash_table_lookup(journal->by_path, path);
    if (known && known->after == state)
        return 0;

    /* Another process wrote here since. Undoing goes back to its version, and no further. */
    if (known)
        known->foreign = true;
    struct stat file = {0};
    fstat(fd, &file);
    struct entry entry = {.before = state,
                          .after = state,
                          .mode = file.st_mode,
                          .links = file.st_nlink,
                          .uid = file.st_uid,
                          .gid = file.st_gid};
    if (state != STATE_ABSENT && state != STATE_DIRECTORY)
        entry.saved = saved_add(tree, &journal->saved, fd, path, in_place);
    if (entry.saved < 0)
        return entry.saved;
    entry.path = g_strdup(path);
    known = g_memdup2(&entry, sizeof entry);
    g_ptr_array_add(journal->entries, known);
    g_hash_table_replace(journal->by_path, known->path, known);
    return 0;
}

void undo_note(const struct life *command, const char *path, bool failed, bool locked)
{
    HOLD(&mutex);
    struct journal *journal = find(command);
    struct entry *entry = journal ? g_hash_table_lookup(journal->by_path, path) : NULL;
    if (!entry)
        return;
    entry->after = state_at(tree, path);
    entry->locked |= locked && !failed;
    if (failed && !entry->noted && entry->after == entry->before) {
        if (entry->saved)
            saved_drop(&journal->saved, entry->saved);
        g_hash_table_remove(journal->by_path, path);
        g_ptr_array_remove(journal->entries, entry);
    } else {
        entry->noted = true;
        journal->moves_head |= is_head_or_branch(path);
    }
}

void undo_note_directory_move(const struct life *command, const char *from, const char *to)
{
    HOLD(&mutex);
    struct journal *journal = find_or_start(command);
    if (!journal)
        return;
    struct entry entry = {.path = g_strdup(from), .moved_to = g_strdup(to)};
    g_ptr_array_add(journal->entries, g_memdup2(&entry, sizeof entry));
    /* These paths mean other files from here on. */
    GHashTableIter position;
    g_hash_table_iter_init(&position, journal->by_path);
    for (void *path; g_hash_table_iter_next(&position, &path, NULL);)
        if (path_within(path, from) || path_within(path, to))
            g_hash_table_iter_remove(&position);
}

char *undo_roll_back(const struct life *command, int64_t agent, GPtrArray *restored)
{
    HOLD(&mutex);
    struct journal *journal = find_or_start(command);
    if (!journal || journal->rolled_back)
        return NULL;
    journal->rolled_back = true;
    rollbacks++;
    return journal_roll_back(tree, db, journal, agent, restored);
}

bool undo_may_restore(const char *path)
{
    HOLD(&mutex);
    for (GSList *at = journals; at; at = at->next)
        if (g_hash_table_contains(((struct journal *)at->data)->by_path, path))
            return true;
    return false;
}

uint64_t undo_count(void)
{
    return rollbacks;
}

bool undo_delays_end(const char *path, uint64_t count)
{
    if (count != rollbacks) {
        settle_later(path);
        return true;
    }
    HOLD(&mutex);
    for (GSList *at = journals; at; at = at->next) {
        struct journal *journal = at->data;
        if (!journal->rolled_back && (journal->moves_head || g_hash_table_contains(journal->by_path, path)))
            return journal->delays = true;
    }
    return false;
}
