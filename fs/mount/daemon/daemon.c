#include "fs/mount/daemon/daemon.h"

#include "fs/control/service.h"
#include "fs/gate/keep/keeper.h"
#include "fs/gate/recent.h"
#include "fs/gate/settle.h"
#include "fs/gate/stale.h"
#include "fs/git/exempt.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/git/tracked.h"
#include "fs/handover/facts.h"
#include "fs/handover/leftovers.h"
#include "fs/mount/cache/notifier.h"
#include "fs/mount/cache/watcher.h"
#include "fs/mount/daemon/connection.h"
#include "fs/mount/daemon/loop.h"
#include "fs/mount/daemon/placing.h"
#include "fs/mount/daemon/restart.h"
#include "fs/mount/daemon/supervisor.h"
#include "fs/mount/ops/handle.h"
#include "fs/mount/ops/unfinished.h"
#include "fs/mount/relay/replies.h"
#include "fs/mount/session/descriptors.h"
#include "fs/mount/session/ids.h"
#include "fs/mount/session/program.h"
#include "fs/mount/virtual/control.h"
#include "fs/share/sharing.h"
#include "fs/undo/undo.h"
#include "fs/util/closer.h"
#include "fs/util/path.h"
#include "fs/util/text.h"
#include "fs/view/view.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/prctl.h>

/* In seconds. Every caller waits for a successor, so one that is stuck has to go. */
enum { LONGEST_TAKEOVER = 20 };

static struct tree tree;
static struct agent agent; /* of a mount that has one */

static struct lockdb_options store_options(const struct daemon_options *options)
{
    return (struct lockdb_options){.boot = boot_id(),
                                   .alive = life_goes_on,
                                   .inode_at = guard_inode_at,
                                   .flock_holder = flock_holder,
                                   .serving = true,
                                   .fold = options->fold,
                                   .ttl = options->ttl};
}

static void start_guard(const struct daemon_options *options)
{
    guard.tree = &tree;
    guard.mountpoint = options->mountpoint;
    guard.agent = options->agent;
    guard.supervisor = supervisor_pid();
    guard.fold = options->fold || tree.disk_folds;
    guard.guards_git = !tree.git_dir || path_within(tree.git_dir, tree.repo);
    repositories_start(&tree);
    git_start(&tree, mount.for_others);
    exempt_start(&tree);
    guard.own_view = options->own_view;
    guard.for_others = mount.for_others;
    history_start(&tree);
    stale_start();
    undo_open(watcher_restored);
    view_attach();
}

/* Once the store is open. */
static int join(const char *name, char **why)
{
    supervisor_follow();
    if (name)
        agent = lockdb_agent(guard.db, AGENT_MOUNT, name, (struct life){.pid = supervisor_pid()});
    naming_start(guard.db, name ? &agent : NULL);
    bool joined = true;
    struct section section = SECTION;
    while (name && section_next(&section))
        joined = lockdb_join(guard.db, &agent, NULL);
    if (section.error)
        return explain(why, section.error, "%s", lockdb_why());
    return joined ? 0
                  : explain(why, -EEXIST,
                            "an agent named %s is already at work in this tree. Choose another name", name);
}

static int open_tree(const struct daemon_options *options, char **why)
{
    int error =
        check_place(options, &tree, why) ?: tree_open_state(&tree, store_options(options), &guard.db, why);
    error = error ?: overlap_announce(&tree, options->mountpoint, why);
    if (error)
        return error;
    tree_bequeath(&tree, guard.db);
    start_guard(options);
    if (!options->hurry)
        settings_refresh();
    if (tree.git_dir && !options->hurry)
        tracked_prime(tree.disk_folds);
    return join(options->agent, why);
}

static void announce(const struct daemon_options *options)
{
    undo_recover();
    g_autoptr(GPtrArray) notes = guard_notes();
    g_autofree char *faulty = settings_problem();
    if (faulty)
        say("%s", faulty);
    for (unsigned i = 0; i < notes->len; i++)
        say("%s", (const char *)notes->pdata[i]);
    options->mounted(options->mountpoint);
}

static int mount_anew(const struct daemon_options *options, char **why)
{
    g_autofree char *packed = options_pack(options);
    fact_note("options", packed, -1);
    supervision->former = -1;
    notifier_spawn();
    if (tree_find(&tree, options->repo, options->uncover, why))
        return STATUS_ERROR;
    if (connection_prepare(options, &tree, why))
        return STATUS_USAGE;
    if (open_tree(options, why))
        return STATUS_ERROR;
    if (!connection_mount(options->mountpoint))
        return explain(why, STATUS_ERROR,
                       "the kernel refused the mount. For the cause and the cure, run: axisfs doctor");
    watcher_open();
    handover_sweep();
    announce(options);
    return STATUS_DONE;
}

/* Nothing here may go through the mount, or run git: nobody serves it. */
static int take_over(struct daemon_options *options, char **why)
{
    alarm(LONGEST_TAKEOVER);
    leftover_claim(handover_fd());
    leftover_claim(supervision->former);
    connection_recall_requests();
    facts_load();
    g_autofree char *packed = fact_text("options");
    options_unpack(packed, options);
    tree_inherit(&tree);
    if (connection_prepare(options, &tree, why))
        return STATUS_ERROR;
    start_guard(options);
    notifier_load();
    watcher_open();
    recent_load();
    handles_load();
    writers_load();
    unfinished_load();
    leftovers_close();
    handover_sweep();

    if (tree_inherit_state(&tree, store_options(options), &guard.db, why) || join(options->agent, why))
        return STATUS_ERROR;
    unfinished_resume();
    handles_resume();
    undo_resume();
    restart_log();
    lockdb_let_go(guard.db);
    if (supervision->gives_up || !connection_adopt())
        return explain(why, STATUS_ERROR, "%s stays closed until the next axisfs mount, run or unmount",
                       options->mountpoint);
    alarm(0);
    supervision->phase = PHASE_SERVING;
    restart_conclude();
    return STATUS_DONE;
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

static void stop_background(void)
{
    supervision->phase = PHASE_ENDING;
    view_stop();
    settle_stop();
    sharing_stop();
    keeper_stop();
}

static void serve(const struct daemon_options *options)
{
    replies_start(mount.session);
    watcher_start();
    closer_start();
    undo_start();
    view_start();
    keeper_start();
    sharing_start(options->ttl);
    settle_start(&tree, guard.db, guard.fold);

    /* After a lazy unmount, another mount may be at that path now. */
    bool unmounted = loop_run(restart_consider, stop_background) || !connection_is_at(options->mountpoint);
    control_stop();
    watcher_stop();
    /* Uncovering the tree would let those agents go on without locks. */
    if (!unmounted && !options->agent && same(options->mountpoint, options->repo) && has_live_agents())
        say("agents are still at work, so %s stays closed until the next axisfs mount, run or unmount",
            options->mountpoint);
    else if (!unmounted)
        connection_unmount(options->mountpoint);
    undo_stop();
    struct section section = SECTION;
    while (options->agent && section_next(&section))
        lockdb_dismiss(guard.db, &agent, "its mount has ended");
    if (!connection_is_at(options->mountpoint))
        sharing_finish();
}

static int run_servers(struct handover_head *head, const struct daemon_options *given)
{
    static struct daemon_options inherited;
    inherited.mountpoint = given->mountpoint;
    supervisor_run(head, given->mountpoint);

    /* Left to itself, malloc keeps blocks of up to 32 MB, such as a copy of an index, for each thread anew.
     */
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);

    uint64_t predecessors = handover_load();
    if (predecessors)
        leftovers_list();
    loop_catch_signals();
    ids_start(predecessors);
    g_autofree char *why = NULL;
    int status = predecessors ? take_over(&inherited, &why) : mount_anew(given, &why);
    if (status == STATUS_DONE) {
        serve(predecessors ? &inherited : given);
    } else {
        say("%s", why);
        g_strlcpy(supervision->why, why, sizeof supervision->why);
    }
    /* A successor that has failed leaves all as it is, for the next one. */
    if (guard.db && !(predecessors && status))
        lockdb_close(guard.db);
    /* What its callers would tidy up was the first server's. */
    if (predecessors)
        exit(status);
    return status;
}

int daemon_run(const struct daemon_options *options)
{
    /* Whoever starts the mount must not decide what the state's files allow. */
    umask(022);
    descriptors_start();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct handover_head *head = chdir("/") == 0 ? handover_create() : NULL;
    if (head)
        return run_servers(head, options);
    say("cannot start the daemon: %s", g_strerror(errno));
    return STATUS_ERROR;
}

int daemon_resume(const char *mountpoint, int memory)
{
    prctl(PR_SET_NAME, "axisfs");
    descriptors_start();
    struct handover_head *head = handover_attach(memory);
    if (head && head->format == HANDOVER_FORMAT)
        return run_servers(head, &(struct daemon_options){.mountpoint = mountpoint});
    say(DAEMON_NAME " is for axisfs mount to start");
    return STATUS_USAGE;
}
