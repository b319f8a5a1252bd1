/* The git processes that are at work, and tidying up after each. */
#include "fs/gate/section.h"
#include "fs/handover/memory.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

/* For so many ms after the last git has ended, indexes stay in memory. */
enum { INDEXES_STAY = 60000 };

static int endings = -1, stop = -1;
static pthread_t thread;
static _Atomic bool stopping;

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards the list, and what struct git_process says */
static GSList *processes;                     /* the newest first */

static void process_free(struct git_process *process)
{
    process_notes_free(process);
    close_fd(&process->watch);
    g_free(process->directory);
    g_free(process->root);
    g_free(process->spared);
    g_clear_pointer(&process->command.paths, g_ptr_array_unref);
    hidden_release(process->hidden);
    hidden_release(process->shown);
    hidden_release(process->known);
    g_hash_table_destroy(process->left_out);
    g_hash_table_destroy(process->litter);
    g_ptr_array_unref(process->turns);
    g_free(process);
}

void process_release(struct git_process *process)
{
    mutex_lock(&mutex);
    bool last = process && --process->users == 0;
    mutex_unlock(&mutex);
    if (last)
        process_free(process);
}

struct git_process *process_find(const struct life *life)
{
    HOLD(&mutex);
    for (GSList *at = processes; at; at = at->next) {
        struct git_process *process = at->data;
        if (memcmp(&process->life, life, sizeof *life) == 0) {
            process->users++;
            return process;
        }
    }
    return NULL;
}

static struct git_process *process_new(struct git_process made)
{
    struct git_process *process = g_memdup2(&made, sizeof made);
    process->users = 1;
    process->left_out = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    process->litter = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    process->turns = g_ptr_array_new_with_free_func(g_free);
    return process;
}

static void enlist(struct git_process *process)
{
    HOLD(&mutex);
    processes = g_slist_prepend(processes, process);
    epoll_ctl(endings, EPOLL_CTL_ADD, process->watch,
              &(struct epoll_event){.events = EPOLLIN, .data.ptr = process});
}

struct git_process *process_add(struct git_process made)
{
    struct git_process *process = process_new(made);
    process_notes_start(process);
    process->watch = process_watch((pid_t)made.life.pid);
    if (process->watch < 0) {
        process_free(process);
        return NULL;
    }
    if (!process->directory)
        process_notes_commit(process);
    process->users++;
    enlist(process);
    return process;
}

static void leave_out(struct git_process *process, const char *name)
{
    if (g_hash_table_add(process->left_out, g_strdup(name)))
        process_note(process, NOTE_LEFT_OUT, name);
}

void process_was_served(struct git_process *process)
{
    HOLD(&mutex);
    if (!process->served)
        process_note(process, NOTE_SERVED, "");
    process->served = true;
}

struct hidden *process_hidden(struct git_process *process)
{
    HOLD(&mutex);
    return hidden_share(process->hidden);
}

struct hidden *process_shown(struct git_process *process)
{
    HOLD(&mutex);
    return hidden_share(process->shown);
}

struct hidden *process_known(struct git_process *process)
{
    HOLD(&mutex);
    return hidden_share(process->known);
}

void process_locks_index(struct git_process *process)
{
    HOLD(&mutex);
    hidden_release(process->known);
    process->known = process->served || process->passes ? hidden_share(process->hidden) : hidden_none();
}

void process_saw(struct git_process *process, struct hidden *hidden)
{
    HOLD(&mutex);
    hidden_release(process->hidden);
    process->hidden = hidden_share(hidden);
    process->shown = process->shown ?: hidden_share(hidden);
    FOR_EACH_HIDDEN (file, hidden)
        leave_out(process, file->name);
}

void process_leave_out(struct git_process *process, const char *name)
{
    HOLD(&mutex);
    leave_out(process, name);
}

bool process_leaves_out(struct git_process *process, const char *name)
{
    HOLD(&mutex);
    return name ? g_hash_table_contains(process->left_out, name) : g_hash_table_size(process->left_out) > 0;
}

GPtrArray *process_left_out(struct git_process *process)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    HOLD(&mutex);
    GHashTableIter position;
    g_hash_table_iter_init(&position, process->left_out);
    for (void *name; g_hash_table_iter_next(&position, &name, NULL);)
        g_ptr_array_add(names, g_strdup(name));
    return names;
}

static struct git_process *command_of(const struct caller *caller)
{
    return process_find(&caller->command) ?: process_add((struct git_process){.life = caller->command});
}

bool command_note_turn(const struct caller *caller, const char *directory)
{
    g_autoptr(GitProcess) command = command_of(caller);
    HOLD(&mutex);
    bool is_new = command && !g_ptr_array_find_with_equal_func(command->turns, directory, g_str_equal, NULL);
    if (is_new) {
        g_ptr_array_add(command->turns, g_strdup(directory));
        process_note(command, NOTE_TURN, directory);
    }
    return is_new;
}

void command_note_litter(const struct caller *caller, const char *path)
{
    g_autoptr(GitProcess) command = command_of(caller);
    uint64_t inode = guard_inode_at(path);
    g_autofree char *item = g_strdup_printf("%" G_GUINT64_FORMAT " %s", inode, path);
    if (!command)
        return;
    HOLD(&mutex);
    g_hash_table_insert(command->litter, g_strdup(path), g_memdup2(&inode, sizeof inode));
    process_note(command, NOTE_LITTER, item);
}

/* A shared index, unless the stored one is built on it after all. */
static void remove_litter(const char *path, uint64_t inode)
{
    g_autofree char *above = path_parent(path);
    AUTO_FD directory = tree_open(guard.tree, above, O_PATH | O_DIRECTORY);
    AUTO_FD fd = open_beneath(directory, "index", O_RDONLY | O_NONBLOCK, 0);
    g_autoptr(GitIndex) index = index_read(fd, directory);
    if (index && !same(index->shared, path_name(path)) && lockdb_inode(directory, path_name(path)) == inode)
        unlinkat(directory, path_name(path), 0);
}

static void tidy_after(struct git_process *process)
{
    mutex_lock(&mutex);
    processes = g_slist_remove(processes, process);
    epoll_ctl(endings, EPOLL_CTL_DEL, process->watch, NULL);
    g_autoptr(GPtrArray) turns = process->turns;
    g_autoptr(GHashTable) litter = process->litter;
    process->turns = g_ptr_array_new_with_free_func(g_free);
    process->litter = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    mutex_unlock(&mutex);
    GHashTableIter position;
    g_hash_table_iter_init(&position, litter);
    for (void *path, *inode; g_hash_table_iter_next(&position, &path, &inode);)
        remove_litter(path, *(uint64_t *)inode);
    /* A mount in another pid namespace could not tell that it has ended. */
    struct section section = SECTION;
    while (turns->len && section_next(&section))
        for (unsigned i = 0; i < turns->len; i++)
            lockdb_use_remove(guard.db, turns->pdata[i], &process->life);
    process_release(process);
}

static void *tidy(void *unused G_GNUC_UNUSED)
{
    for (int patience = -1; !stopping;) {
        struct epoll_event event;
        int ready = epoll_wait(endings, &event, 1, patience);
        if (ready == 1 && event.data.ptr)
            tidy_after(event.data.ptr);
        if (ready == 0) {
            served_forget();
            indexes_forget();
        }
        patience = ready ? INDEXES_STAY : -1;
    }
    return NULL;
}

static int later_first(const void *one, const void *other)
{
    return !((const struct git_process *)one)->directory - !((const struct git_process *)other)->directory;
}

void processes_open(void)
{
    endings = epoll_create1(EPOLL_CLOEXEC);
    stop = eventfd(0, EFD_CLOEXEC);
    epoll_ctl(endings, EPOLL_CTL_ADD, stop, &(struct epoll_event){.events = EPOLLIN});
    FOR_EACH_FOUND (struct process_notes, notes, PIECE_GIT_PROCESS) {
        struct git_process *process = process_new((struct git_process){0});
        process_notes_load(process, notes);
        process->watch = life_watch(&process->life);
        enlist(process);
    }
    /* A process may be known twice, and the one that has opened a HEAD came later. */
    processes = g_slist_sort(processes, later_first);
}

void processes_start(void)
{
    start_thread(tidy, NULL, &thread);
}

void processes_stop(void)
{
    stopping = true;
    eventfd_write(stop, 1);
    pthread_join(thread, NULL);
}

bool processes_stopping(void)
{
    return stopping;
}

bool processes_any(void)
{
    HOLD(&mutex);
    return processes;
}
