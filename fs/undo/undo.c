/* Keeping journals, and freeing each when its command ends. */
#include "fs/undo/undo.h"

#include "fs/agent/process.h"
#include "fs/gate/keep/keeper.h"
#include "fs/gate/settle.h"
#include "fs/undo/journal.h"
#include "fs/util/stamp.h"
#include "fs/util/text.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

struct undo undo = {.mutex = MUTEX(RANK_JOURNALS)};

static int endings = -1, stop = -1;
static pthread_t thread;
static GSList *journals; /* guarded by undo.mutex */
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

uint64_t state_at(const char *path)
{
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
    return state_of(fd);
}

void journal_release(struct journal *journal)
{
    mutex_lock(&undo.mutex);
    bool last = --journal->users == 0;
    if (last)
        journals = g_slist_remove(journals, journal);
    mutex_unlock(&undo.mutex);
    if (!last)
        return;
    if (journal->delays) {
        settle_later(NULL);
        keeper_prune();
    }
    if (journal->cut_off) {
        g_free(saved_publish(guard.tree, &journal->saved, "axisfs"));
        lockdb_barrier(guard.db, false);
    }
    saved_clear(guard.tree, &journal->saved);
    close(journal->watch);
    journal_free(journal);
}

static void *free_ended(void *unused G_GNUC_UNUSED)
{
    for (struct epoll_event event;;) {
        if (epoll_wait(endings, &event, 1, -1) != 1)
            continue;
        struct journal *journal = event.data.ptr;
        if (!journal)
            return NULL;
        mutex_lock(&undo.mutex);
        epoll_ctl(endings, EPOLL_CTL_DEL, journal->watch, NULL);
        mutex_unlock(&undo.mutex);
        journal_release(journal);
    }
}

void undo_stop(void)
{
    /* A journal that is half freed would look to the next mount like a command that was cut off. */
    eventfd_write(stop, 1);
    pthread_join(thread, NULL);
    HOLD(&undo.mutex);
    /* What a command that is still running has saved stays for the next mount to recover. */
    for (GSList *at = journals; at; at = at->next) {
        struct journal *journal = at->data;
        if (!life_goes_on(&journal->command))
            saved_clear(guard.tree, &journal->saved);
    }
}

struct journal *journal_find(const struct life *command)
{
    for (GSList *at = journals; at; at = at->next)
        if (memcmp(&((struct journal *)at->data)->command, command, sizeof *command) == 0)
            return at->data;
    return NULL;
}

static void await_end(struct journal *journal, int watch)
{
    journal->watch = watch;
    epoll_ctl(endings, EPOLL_CTL_ADD, watch, &(struct epoll_event){.events = EPOLLIN, .data.ptr = journal});
}

struct journal *journal_find_or_start(const struct life *command)
{
    struct journal *journal = journal_find(command);
    int watch = journal ? -1 : process_watch((pid_t)command->pid);
    if (watch < 0)
        return journal;
    journal = journal_new(command);
    journals = g_slist_prepend(journals, journal);
    await_end(journal, watch);
    return journal;
}

bool journal_close(struct journal *journal)
{
    HOLD(&undo.mutex);
    if (journal->rolled_back && !journal->cut_off)
        return false;
    if (journal->cut_off)
        lockdb_barrier(guard.db, false);
    journal->cut_off = false;
    GHashTableIter position;
    g_hash_table_iter_init(&position, journal->copies);
    for (void *copy; g_hash_table_iter_next(&position, NULL, &copy);)
        saved_drop(&journal->saved, MAX(((struct copy *)copy)->saved, 0));
    rollbacks++;
    return journal->rolled_back = true;
}

static char *roll_back(const struct caller *caller)
{
    mutex_lock(&undo.mutex);
    struct journal *journal = journal_find_or_start(&caller->command);
    if (journal)
        journal->users++;
    mutex_unlock(&undo.mutex);
    if (!journal)
        return NULL;
    char *text = journal_roll_back(journal, caller);
    mutex_lock(&undo.mutex);
    journal->undone |= text != NULL;
    rollbacks++;
    mutex_unlock(&undo.mutex);
    journal_release(journal);
    return text;
}

static bool is_cut_off(const struct caller *caller)
{
    HOLD(&undo.mutex);
    const struct journal *journal = journal_find(&caller->command);
    return journal && journal->cut_off;
}

bool undo_may_restore(const char *path)
{
    HOLD(&undo.mutex);
    for (GSList *at = journals; at; at = at->next)
        if (g_hash_table_contains(((struct journal *)at->data)->by_path, path))
            return true;
    return false;
}

static uint64_t count(void)
{
    return rollbacks;
}

static bool delays_end(const char *path, uint64_t seen)
{
    if (seen != rollbacks) {
        settle_later(path);
        return true;
    }
    HOLD(&undo.mutex);
    for (GSList *at = journals; at; at = at->next) {
        struct journal *journal = at->data;
        if (!journal->undone && (journal->moves_head || g_hash_table_contains(journal->by_path, path)))
            return journal->delays = true;
    }
    return false;
}

void undo_open(void (*restored)(const char *path))
{
    static const struct journal_hooks hooks = {
        .before = record_before,
        .after = record_after,
        .before_move = record_before_move,
        .after_move = record_after_move,
        .delays_end = delays_end,
        .goes_on = record_goes_on,
        .copy = record_copy,
        .roll_back = roll_back,
        .is_cut_off = is_cut_off,
        .stop = stop_command,
        .count = count,
    };
    undo.restored = restored;
    guard.journal = guard.guards_git ? &hooks : NULL;
    endings = epoll_create1(EPOLL_CLOEXEC);
    stop = eventfd(0, EFD_CLOEXEC);
    epoll_ctl(endings, EPOLL_CTL_ADD, stop, &(struct epoll_event){.events = EPOLLIN});
    journals = journals_load();
    for (const GSList *at = journals; at; at = at->next)
        await_end(at->data, life_watch(&((struct journal *)at->data)->command));
}

void undo_resume(void)
{
    for (const GSList *at = journals; at; at = at->next)
        if (((struct journal *)at->data)->cut_off)
            lockdb_barrier(guard.db, true);
}

void undo_start(void)
{
    start_thread(free_ended, NULL, &thread);
}

void undo_recover(void)
{
    saved_import(guard.tree);
    g_autoptr(GPtrArray) places = saved_recover(guard.tree);
    for (unsigned i = 0; i < places->len; i++)
        say("a git command was cut off when a mount ended. The files that it had replaced or removed are "
            "kept in %s",
            (const char *)places->pdata[i]);
}
