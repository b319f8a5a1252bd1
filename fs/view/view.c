/* Where a git process meets its view: at HEAD, at the index and info/exclude, and in the gate. */
#include "fs/gate/settle.h"
#include "fs/git/layout.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/git/staged.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

enum { MOST_NAMED = 3 };

static bool wants_plain_git(const struct caller *caller)
{
    g_auto(GStrv) environment = process_strings(caller->pid, "environ");
    return g_environ_getenv(environment, PLAIN_GIT);
}

/* git asks for no file that is not there, and `git init` makes this one unless it is given no templates. */
static void make_exclude(const char *root)
{
    AUTO_FD common = repository_open_common(root);
    struct stat file;
    if (fstatat(common, "info/exclude", &file, AT_SYMLINK_NOFOLLOW) == 0 || fstat(common, &file) < 0)
        return;
    make_owned_directory(common, "info", file.st_mode & 07777);
    AUTO_FD info = open_beneath(common, "info", O_PATH | O_DIRECTORY, 0);
    AUTO_FD made = openat(info, "exclude", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file.st_mode & 0666);
    (void)!fchown(made, file.st_uid, file.st_gid);
}

static struct git_process *meet(const struct caller *caller, const char *path)
{
    char *directory = path_parent(path), *root = work_tree_at(guard.tree, directory);
    struct command command = command_read(caller, root);
    bool hides = caller->own_view && root && !(command.traits & SEES_ALL) && !wants_plain_git(caller);
    if (hides)
        make_exclude(root);
    return process_add((struct git_process){caller->life, .directory = directory, .root = root,
                                            .hides = hides, .command = command});
}

static bool is_hidden(const char *path, void *hidden)
{
    return hidden_at(hidden, path, false);
}

static void end_needless_locks(const struct caller *caller, const struct git_process *process)
{
    AUTO_FD fd = -1;
    g_autoptr(GitIndex) index = may_hide(caller) ? real_index(process, &fd) : NULL;
    g_autoptr(Hidden) hidden = index ? hidden_find(caller, process->root, index, true) : hidden_none();
    settle_now(process->root, caller->agent.id, is_hidden, hidden);
}

int view_begin(pid_t thread, const char *path, bool (*gives_up)(void *data), void *data)
{
    if (!guard.view || !same(path + git_file_at(guard.tree, path).name, "HEAD") || !is_git_path(path))
        return 0;
    struct caller caller;
    caller_identify(thread, &caller);
    /* Of other callers, it only matters what they make. */
    if (!caller.is_git || !caller.command.pid ||
        (!caller.own_view && !(traits_of(caller.subcommand) & (OPERATES | STASHES))))
        return 0;
    g_autoptr(GitProcess) known = process_find(&caller.life);
    g_autoptr(GitProcess) process = known && known->directory ? NULL : meet(&caller, path);
    if (!process)
        return 0;
    unsigned traits = process->command.traits;
    struct refusal refusal = {0};
    int error = caller.own_view && (traits & TAKES_TURN)
                    ? turn_take(&caller, process->directory, gives_up, data, &refusal)
                    : 0;
    if (!error && process->root)
        error = guard_operation(&caller, process, &refusal);
    if (!error && process->root && caller.own_view && (traits & UNSTASHES))
        error = guard_stash(&caller, process, &refusal);
    /* A peer may have committed a moment ago what this command is about to rebase. */
    if (!error && process->root && caller.own_view && (traits & MOVES_FILES) &&
        caller.pid == caller.command.pid)
        end_needless_locks(&caller, process);
    if (error)
        refusal_deliver(&refusal, &caller);
    return error;
}

bool view_concerns(const char *name)
{
    return guard.view && (same(name, "index") || same(name, "exclude"));
}

static bool is_index(const struct git_process *process, const char *path)
{
    return same(path_within(path, process->directory), "index");
}

/* A linked worktree shares that of its main one. */
static bool is_exclude(const struct git_process *process, const char *path)
{
    size_t name = git_file_at(guard.tree, path).name;
    return name && same(path + name, "info/exclude") && strncmp(process->directory, path, name - 1) == 0;
}

static struct git_process *viewer(const struct caller *caller)
{
    g_autoptr(GitProcess) process = caller->own_view && caller->is_git ? process_find(&caller->life) : NULL;
    return process && process->hides ? g_steal_pointer(&process) : NULL;
}

bool view_differs(pid_t thread, const char *path)
{
    if (!is_git_path(path) || !processes_any())
        return false;
    struct caller caller;
    caller_identify(thread, &caller);
    g_autoptr(GitProcess) process = viewer(&caller);
    return process && (is_index(process, path) || is_exclude(process, path)) && may_hide(&caller);
}

static void introduce(const struct caller *caller, const struct hidden *hidden)
{
    g_autoptr(GPtrArray) owners = g_ptr_array_new();
    g_autoptr(GString) names = g_string_new(NULL);
    FOR_EACH_HIDDEN (file, hidden) {
        if (owners->len > MOST_NAMED || g_ptr_array_find(owners, file->owner, NULL))
            continue;
        g_string_append_printf(names, "%s%s", owners->len ? ", " : "",
                               owners->len < MOST_NAMED ? file->owner : "...");
        g_ptr_array_add(owners, (char *)file->owner);
    }
    if (owners->len && caller->pid == caller->command.pid)
        tell_once(caller, "view",
                  "git leaves out the uncommitted work of other agents (%s), and acts on yours alone. To see "
                  "everybody's, run: axisfs status",
                  names->str);
}

/* Sets `index` and `fd` as real_index does. */
static struct hidden *look(const struct caller *caller, struct git_process *process, struct index **index,
                           int *fd, bool waits)
{
    *index = real_index(process, fd);
    if (!*index)
        tell_once(caller, "index",
                  "axisfs does not understand %s/index, so git shows you other agents' work too, and is "
                  "refused where "
                  "it meets their files. Name your own files to it",
                  process->directory);
    struct hidden *hidden = *index ? hidden_find(caller, process->root, *index, waits) : hidden_none();
    process_saw(process, hidden);
    return hidden;
}

static int check_named(const struct caller *caller, const struct git_process *process,
                       const struct hidden *hidden)
{
    for (unsigned i = 0; i < process->command.paths->len; i++) {
        const struct hidden_file *file = hidden_at(hidden, process->command.paths->pdata[i], false);
        struct refusal refusal = {0};
        if (!file)
            continue;
        int error = refuse_hidden(&refusal, caller, file);
        refusal_deliver(&refusal, caller);
        return error;
    }
    return 0;
}

static int open_view(const struct caller *caller, struct git_process *process, const char *path)
{
    g_autoptr(GitIndex) index = NULL;
    AUTO_FD real = -1;
    /* The two have to agree, and git reads the index first as a rule. */
    g_autoptr(Hidden) hidden = (is_index(process, path) ? NULL : process_hidden(process))
                                   ?: look(caller, process, &index, &real, true);
    int error = check_named(caller, process, hidden);
    if (error)
        return error;
    introduce(caller, hidden);
    if (!is_index(process, path)) {
        AUTO_FD exclude = tree_open(guard.tree, path, O_PATH);
        return derive_exclude(hidden, exclude);
    }
    int derived = index ? derive_index(process, index, real, hidden) : -ENODATA;
    process->served |= derived >= 0;
    return derived == -ENODATA ? take_fd(&real) : derived;
}

int view_open(pid_t thread, const char *path)
{
    struct caller caller;
    caller_identify(thread, &caller);
    g_autoptr(GitProcess) process = viewer(&caller);
    int fd = process ? open_view(&caller, process, path) : -ENODATA;
    return fd == -ENODATA ? tree_open(guard.tree, path, O_RDONLY | O_NONBLOCK) : fd;
}

/* For a command that has read no index, such as `git apply`. The kernel may have locked a directory. */
static void look_first(struct change *change)
{
    g_autoptr(GitProcess) process = viewer(change->caller);
    g_autoptr(GitIndex) index = NULL;
    AUTO_FD real = -1;
    change->viewed = true;
    if (process && may_hide(change->caller)) {
        hidden_release(look(change->caller, process, &index, &real, false));
    } else if (process) {
        g_autoptr(Hidden) none = hidden_none();
        process_saw(process, none);
    }
}

static int check_work_tree(struct change *change, const struct end *end, struct git_process *process)
{
    g_autoptr(Hidden) hidden = process_hidden(process);
    if (!hidden)
        return change->viewed ? 0 : gate_detour(change, look_first);
    /* git tries to remove the parents of each file that it removes, and only an empty one goes. */
    const struct hidden_file *file =
        change->operation == OP_RMDIR ? NULL : hidden_at(hidden, end->path, is_directory(end));
    return file ? refuse_hidden(&change->refusal, change->caller, file) : 0;
}

static void put_back(struct change *change)
{
    g_autoptr(GitProcess) process = viewer(change->caller);
    int error = process ? put_back_entries(change->caller, process, change->ends[0].fd) : 0;
    change->viewed = true;
    if (error)
        refuse_for(&change->refusal, change->caller, change->ends[1].path, NULL,
                   "cannot keep other agents' entries in %s: %s", change->ends[1].path, g_strerror(-error));
}

/* Nothing is lost if these do not write the index, and a lock file of theirs would fail another's command. */
static bool may_refresh(const struct caller *caller, const char *path, const struct git_process *process)
{
    g_autofree char *directory = path_parent(path);
    return !(process && process->served) && !turn_is_anothers(caller, directory);
}

static int check(struct change *change, struct end *end)
{
    const struct caller *caller = change->caller;
    if (change->undoing || !end->path || end->lost || (!caller->own_view && !caller->is_git))
        return 0;
    g_autoptr(GitProcess) process = viewer(caller);
    if (!is_git_path(end->path))
        return process ? check_work_tree(change, end, process) : 0;
    if (change->operation == OP_CREATE && (traits_of(caller->subcommand) & REFRESHES) &&
        same(path_name(end->path), "index.lock"))
        return may_refresh(caller, end->path, process) ? 0 : -EEXIST;
    if (change->operation == OP_RENAME && end != change->ends && process && is_index(process, end->path) &&
        process_leaves_out(process, NULL))
        return change->viewed ? change->refusal.error : gate_detour(change, put_back);
    return caller->own_view ? lock_file_check(change, end) : 0;
}

void view_start(void)
{
    static const struct view_hooks hooks = {
        .check = check, .finish = lock_file_note, .flush = guard_flush, .keep_unstashed = keep_unstashed};
    guard.view = guard.guards_git ? &hooks : NULL;
    processes_start();
}

void view_stop(void)
{
    processes_stop();
}
