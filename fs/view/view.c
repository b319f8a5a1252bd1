/* Serving a git process its own index and info/exclude, and a rebase its settings. */
#include "fs/git/layout.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

enum { MOST_NAMED = 3 };

bool view_concerns(const char *name)
{
    static const char *const names[] = {"index", "exclude", "config", "sparse-checkout", NULL};
    return guard.view && g_strv_contains(names, name);
}

int view_stat(const char *path, struct stat *file)
{
    /* The patterns have no real file, so the one beside them stands in. */
    g_autofree char *above = path_parent(path), *exclude = path_join(above, "exclude");
    return tree_stat(guard.tree, same(path_name(path), "sparse-checkout") ? exclude : path, file);
}

bool is_index(const struct git_process *process, const char *path)
{
    return same(path_within(path, process->directory), "index");
}

/* Whether the path is that file, which a linked worktree shares with its main one. */
static bool is_common(const struct git_process *process, const char *path, const char *file)
{
    size_t name = git_file_at(guard.tree, path).name;
    return name && same(path + name, file) && strncmp(process->directory, path, name - 1) == 0;
}

struct git_process *viewer(const struct caller *caller)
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
    if (!process)
        return false;
    bool for_rebase = is_common(process, path, "config") || is_patterns(process, path);
    return (for_rebase ? may_pass(&caller, process)
                       : is_index(process, path) || is_common(process, path, "info/exclude")) &&
           may_hide_in(&caller, process->root);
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

struct hidden *view_look(const struct caller *caller, struct git_process *process, struct index **index,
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
    if (is_patterns(process, path))
        return derive_patterns(caller, process, path);
    if (is_common(process, path, "config")) {
        AUTO_FD config = tree_open(guard.tree, path, O_PATH);
        return may_pass(caller, process) ? derive_config(config) : -ENODATA;
    }
    g_autoptr(GitIndex) index = NULL;
    AUTO_FD real = -1;
    /* The two have to agree, and git reads the index first as a rule. */
    g_autoptr(Hidden) hidden = (is_index(process, path) ? NULL : process_hidden(process))
                                   ?: view_look(caller, process, &index, &real, true);
    int error = check_named(caller, process, hidden);
    if (error)
        return error;
    introduce(caller, hidden);
    if (!is_index(process, path)) {
        AUTO_FD exclude = tree_open(guard.tree, path, O_PATH);
        return derive_exclude(process, hidden, exclude);
    }
    int derived = index ? derive_index(process, index, real, hidden) : -ENODATA;
    if (derived >= 0)
        process_was_served(process);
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
