#include "fs/agent/programs.h"
#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/mounting.h"
#include "fs/cli/options.h"
#include "fs/cli/packages.h"
#include "fs/cli/programs/launch.h"
#include "fs/cli/supervise.h"
#include "fs/mount/daemon/daemon.h"
#include "fs/tree/mounts.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

/* Returns the mountpoint, having mounted or repaired it if need be. */
static char *ensure_mount(const char *here)
{
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    const struct mounted *mount = mounts_find_axisfs(mounts, here);
    if (mount && (!same(mount->source, mount->point) || !mount_is_dead(mount->point)))
        return g_strdup(mount->point);
    g_autofree char *root = mount ? g_strdup(mount->point) : tree_root_of(here);
    struct daemon_options options = {.repo = root, .mountpoint = root, .ttl = DEFAULT_TTL};
    return start_mount(&options, false, true) == STATUS_DONE ? g_steal_pointer(&root) : NULL;
}

/* Runs in different pid namespaces can have the same pid, so later attempts add a number. */
static char *default_name(const char *program, int attempt)
{
    enum { ROOM_FOR_PID = 12 };
    g_autofree char *name = text_escape(path_name(program));
    while (strlen(name) > LOCKDB_NAME_MAX - ROOM_FOR_PID)
        *g_utf8_find_prev_char(name, name + strlen(name)) = '\0';
    return attempt > 1 ? g_strdup_printf("%s-%d.%d", name, getpid(), attempt)
                       : g_strdup_printf("%s-%d", name, getpid());
}

static bool is_taken(struct link *link, const char *name)
{
    g_autoptr(json_t) reply = link_ask(link, json_pack("{ss}", "do", "agents"));
    const json_t *agents = json_object_get(reply, "result");
    for (size_t i = 0; i < json_array_size(agents); i++)
        if (same(json_text(json_array_get(agents, i), "name"), name))
            return true;
    return false;
}

static bool can_start(const struct link *link)
{
    g_autofree char *quoted = text_quote(link->point),
                    *git_dir = json_get_path(json_object_get(link->about, "git"));
    g_autofree char *mounted = path_join(link->root, link->prefix);
    if (!json_object_get(link->about, "starts")) {
        say("the mount at %s is of an earlier release, which has axisfs run but not start. To replace it, "
            "end its agents and run: axisfs unmount %s",
            link->point, quoted);
        return false;
    }
    if (git_dir && !path_within(git_dir, mounted))
        say("the git directory %s lies outside the mount, so git shows this agent everybody's work. Files "
            "are still locked",
            git_dir);
    return true;
}

static int join(struct link *link, const char *here, const char *program, const char *given,
                const char *intent, bool own_view)
{
    /* Only by walking the path again do we get from beneath the mount into it. */
    if (!link_open(link, here, NEED_MOUNT))
        return STATUS_ERROR;
    if (own_view && !can_start(link))
        return STATUS_ERROR;
    if (chdir(here) < 0) {
        say("cannot enter %s: %s", here, g_strerror(errno));
        return STATUS_ERROR;
    }
    enum { MOST_ATTEMPTS = 999 };
    for (int attempt = 1;; attempt++) {
        g_autofree char *name = given ? g_strdup(given) : default_name(program, attempt);
        g_autoptr(json_t) reply =
            link_ask(link, json_pack("{ss ss so sb}", "do", "join", "name", name, "intent",
                                     json_of_text(intent), "own_view", own_view));
        if (reply_status_of(reply) == STATUS_DONE || given || attempt == MOST_ATTEMPTS ||
            !is_taken(link, name))
            return reply_report(reply);
    }
}

static int supervise_prepared(char **command, const char *point, const char *here)
{
    /* An agent that a subagent starts is an agent of its own. */
    g_unsetenv("AXIS_SUBAGENT");
    g_unsetenv("CODEX_SESSION_ID");
    g_autoptr(GArray) settings = package_settings(point, here);
    for (unsigned i = 0; i < settings->len; i++) {
        const struct package_setting *setting = &g_array_index(settings, struct package_setting, i);
        g_setenv(setting->variable, setting->value, true);
    }
    __attribute__((cleanup(launch_clear))) struct launch launch;
    launch_prepare(&launch, command);
    return supervise((char **)launch.command->pdata);
}

static int run_agent(char **arguments, bool own_view)
{
    g_autofree char *name = NULL, *intent = NULL, *here = NULL;
    const GOptionEntry options[] = {
        OPTION_TEXT("agent", &name, "The agent's name (default: COMMAND-PID)", "NAME"),
        OPTION_TEXT("intent", &intent, "Tell refused agents what this one is doing", "TEXT"),
        {0}};
    g_auto(GStrv) command = parse_options(arguments, options, 1, G_MAXUINT);
    check_agent_option(name);
    check_intent_option(intent);
    int error = path_resolve(".", &here);
    if (error)
        say("cannot find the current directory: %s. Run: cd \"$PWD\"", g_strerror(-error));
    g_autofree char *point = error ? NULL : ensure_mount(here);
    AUTO_LINK link = NO_LINK;
    int status = point ? join(&link, here, command[0], name, intent, own_view) : STATUS_ERROR;
    if (status != STATUS_DONE)
        return status;

    link_close(&link);
    g_unsetenv(LAUNCH_VARIABLE);
    status = own_view ? supervise_prepared(command, point, here) : supervise(command);
    /* Our end frees the locks in any case. This wakes those who wait, and the daemon may be a new one by now.
     */
    if (link_connect(&link, point) == 0)
        json_decref(link_ask(&link, json_pack("{ss}", "do", "leave")));
    return end_alike(status);
}

int command_run(char **arguments)
{
    return run_agent(arguments, false);
}

int command_start(char **arguments)
{
    return run_agent(arguments, true);
}
