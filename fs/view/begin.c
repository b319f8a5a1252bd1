/* As a git process opens its first HEAD: it becomes known, waits for its turn and meets the first guards. */
#include "fs/gate/settle.h"
#include "fs/git/layout.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/git/staged.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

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

/* It works for a command that has the turn already, and has passed the guards. */
static bool is_daemons(const struct caller *caller)
{
    struct process command;
    return process_read((pid_t)caller->command.pid, &command) && command.parent == getpid();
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
        (!caller.own_view && !(traits_of(caller.subcommand) & (OPERATES | STASHES))) || is_daemons(&caller))
        return 0;
    g_autoptr(GitProcess) known = process_find(&caller.life);
    g_autoptr(GitProcess) process = known && known->directory ? NULL : meet(&caller, path);
    if (!process)
        return 0;
    unsigned traits = process->command.traits;
    struct refusal refusal = {0};
    bool takes_turn = caller.own_view && (traits & TAKES_TURN);
    int error = takes_turn ? turn_take(&caller, process->directory, gives_up, data, &refusal) : 0;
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
    else
        process_notes_commit(process);
    return error ?: takes_turn;
}
