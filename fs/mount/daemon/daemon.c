#include "fs/mount/daemon/daemon.h"

#include "fs/control/service.h"
#include "fs/gate/keep/keeper.h"
#include "fs/gate/settle.h"
#include "fs/git/exempt.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/git/tracked.h"
#include "fs/mount/cache/notifier.h"
#include "fs/mount/cache/watcher.h"
#include "fs/mount/daemon/loop.h"
#include "fs/mount/ops/operations.h"
#include "fs/mount/session/closer.h"
#include "fs/mount/session/descriptors.h"
#include "fs/mount/virtual/control.h"
#include "fs/tree/mounts.h"
#include "fs/undo/undo.h"
#include "fs/util/path.h"
#include "fs/util/text.h"
#include "fs/view/view.h"

static struct tree tree;
static char *fuse_complaint;

static void keep_complaint(enum fuse_log_level level G_GNUC_UNUSED, const char *format, va_list arguments)
{
    /* libfuse logs one line in several pieces. */
    g_autofree char *piece = g_strdup_vprintf(format, arguments);
    g_autofree char *before = fuse_complaint;
    fuse_complaint = g_strconcat(before ?: "", piece, NULL);
}

static bool has_option(char **options, const char *wanted)
{
    for (; options && *options; options++) {
        g_auto(GStrv) each = g_strsplit(*options, ",", -1);
        if (g_strv_contains((const char *const *)each, wanted))
            return true;
    }
    return false;
}

static int make_session(const struct daemon_options *options, char **why)
{
    if (has_option(options->fuse_options, "auto_unmount"))
        return explain(why, -EINVAL,
                       "-o auto_unmount would leave the tree unguarded after a crash. Leave it out");
    mount.for_others =
        has_option(options->fuse_options, "allow_other") || has_option(options->fuse_options, "allow_root");
    g_autofree char *own = NULL;
    g_autofree char *source = g_strconcat("fsname=", tree.repo, NULL);
    fuse_opt_add_opt_escaped(&own, source);
    fuse_opt_add_opt(&own, "subtype=axisfs");
    /* The kernel walks cached names without asking us, so it has to check the permissions on the way. */
    if (mount.for_others)
        fuse_opt_add_opt(&own, "default_permissions");

    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    fuse_opt_add_arg(&arguments, "axisfs");
    for (char **option = options->fuse_options; option && *option; option++) {
        fuse_opt_add_arg(&arguments, "-o");
        fuse_opt_add_arg(&arguments, *option);
    }
    fuse_opt_add_arg(&arguments, "-o");
    fuse_opt_add_arg(&arguments, own);
    fuse_set_log_func(keep_complaint);
    mount.session = fuse_session_new(&arguments, &operations, sizeof operations, NULL);
    fuse_set_log_func(NULL);
    fuse_opt_free_args(&arguments);
    return mount.session ? 0
                         : explain(why, -EINVAL, "%s. See: man mount.fuse3",
                                   fuse_complaint ? g_strstrip(fuse_complaint) : "bad -o option");
}

static int check_place(const struct daemon_options *options, char **why)
{
    struct stat axis, point, repo;
    if (fstatat(tree.repo_fd, ".axis", &axis, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(axis.st_mode))
        return explain(why, -ENOTDIR, "%s/.axis is not a directory, and the mount needs that name. Rename it",
                       tree.repo);
    if (tree.git_dir && path_within(tree.repo, tree.git_dir))
        return explain(why, -EINVAL, "%s is inside a git directory. Mount the work tree", tree.repo);
    /* By inode, because REPO may have other names. */
    g_autofree char *above = g_strdup(options->mountpoint);
    while (fstat(tree.repo_fd, &repo) == 0 && !same(above, "/")) {
        g_autofree char *child = above;
        above = path_parent(child);
        if (stat(above, &point) == 0 && point.st_dev == repo.st_dev && point.st_ino == repo.st_ino)
            return explain(why, -EINVAL,
                           "the mountpoint %s is inside the repository. Choose one outside it, or "
                           "give none to mount in place",
                           options->mountpoint);
    }
    if (!same(options->mountpoint, options->repo) && !same(options->mountpoint, tree.repo) &&
        path_within(tree.repo, options->mountpoint))
        return explain(why, -EINVAL,
                       "the repository is inside the mountpoint %s, which would hide it. Choose another",
                       options->mountpoint);
    return overlap_check(&tree, options->mountpoint, why);
}

static int join(const char *name, struct agent *agent, char **why)
{
    *agent = lockdb_agent(guard.db, AGENT_MOUNT, name, (struct life){.pid = getpid()});
    bool joined = false;
    struct section section = SECTION;
    while (section_next(&section))
        joined = lockdb_join(guard.db, agent, NULL);
    if (section.error)
        return explain(why, section.error, "%s", lockdb_why());
    return joined ? 0
                  : explain(why, -EEXIST,
                            "an agent named %s is already at work in this tree. Choose another name", name);
}

static int open_tree(const struct daemon_options *options, struct agent *agent, char **why)
{
    struct lockdb_options store = {.boot = boot_id(),
                                   .alive = life_goes_on,
                                   .inode_at = guard_inode_at,
                                   .flock_holder = flock_holder,
                                   .serving = true,
                                   .fold = options->fold,
                                   .ttl = options->ttl};
    int error = check_place(options, why) ?: tree_open_state(&tree, store, &guard.db, why);
    error = error ?: overlap_announce(&tree, options->mountpoint, why);
    if (error)
        return error;
    guard.tree = &tree;
    guard.mountpoint = options->mountpoint;
    guard.fold = options->fold || tree.disk_folds;
    guard.guards_git = !tree.git_dir || path_within(tree.git_dir, tree.repo);
    repositories_start(&tree);
    git_start(&tree, mount.for_others);
    exempt_start(&tree);
    guard.own_view = options->own_view;
    guard.for_others = mount.for_others;
    history_start(&tree);
    if (!options->hurry)
        settings_refresh();
    if (tree.git_dir && !options->hurry)
        tracked_prime(tree.disk_folds);
    return options->agent ? join(options->agent, agent, why) : 0;
}

static bool has_live_agents(void)
{
    g_autoptr(GPtrArray) agents = NULL;
    struct section section = SECTION;
    while (section_next(&section))
        agents = lockdb_agents(guard.db);
    if (!agents)
        return true;
    for (unsigned i = 0; i < agents->len; i++) {
        const struct agent_record *record = agents->pdata[i];
        if (is_launched(record->agent.kind) || record->agent.kind == AGENT_PROGRAM || record->program.pid)
            return true;
    }
    return false;
}

/* Of the axisfs mount that is uppermost at this place; 0 if there is none. */
static dev_t device_at(const char *point)
{
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    const struct mounted *there = mounts_find(mounts, point);
    return there && there->axisfs && same(there->point, point) ? there->device : 0;
}

static void stop_background(void)
{
    view_stop();
    settle_stop();
    keeper_stop();
}

static void serve(const struct daemon_options *options, const struct agent *agent)
{
    dev_t device = device_at(options->mountpoint);
    naming_start(guard.db, options->agent ? agent : NULL);
    watcher_start();
    closer_start();
    undo_start(watcher_restored);
    g_autoptr(GPtrArray) notes = guard_notes();
    g_autofree char *faulty = settings_problem();
    if (faulty)
        say("%s", faulty);
    for (unsigned i = 0; i < notes->len; i++)
        say("%s", (const char *)notes->pdata[i]);
    view_start();
    keeper_start();
    settle_start(&tree, guard.db, guard.fold);
    options->mounted(options->mountpoint);

    /* After a lazy unmount, libfuse would unmount whatever is at that path now. */
    bool unmounted = loop_run(stop_background) || device_at(options->mountpoint) != device;
    control_stop();
    watcher_stop();
    /* Uncovering the tree would let those agents go on without locks. */
    if (!unmounted && !options->agent && same(options->mountpoint, options->repo) && has_live_agents())
        say("agents are still at work, so %s stays closed until the next axisfs mount, run or unmount",
            options->mountpoint);
    else if (!unmounted)
        fuse_session_unmount(mount.session);
    undo_stop();
    struct section section = SECTION;
    while (options->agent && section_next(&section))
        lockdb_dismiss(guard.db, agent, "its mount has ended");
}

int daemon_run(const struct daemon_options *options)
{
    /* Whoever starts the mount must not decide what the state's files allow. */
    umask(022);
    descriptors_start();
    loop_catch_signals();
    notifier_spawn();

    g_autofree char *why = NULL;
    struct agent agent = {0};
    int status = STATUS_ERROR;
    if (chdir("/") == 0 && tree_find(&tree, options->repo, options->uncover, &why) == 0) {
        if (make_session(options, &why))
            status = STATUS_USAGE;
        else if (open_tree(options, &agent, &why) == 0 &&
                 fuse_session_mount(mount.session, options->mountpoint) == 0)
            status = STATUS_DONE;
    }
    if (status == STATUS_DONE)
        serve(options, &agent);
    else
        say("%s", why ?: "the kernel refused the mount. For the cause and the cure, run: axisfs doctor");
    if (guard.db)
        lockdb_close(guard.db);
    return status;
}
