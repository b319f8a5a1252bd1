#include "fs/cli/commands.h"
#include "fs/cli/mounting.h"
#include "fs/cli/options.h"
#include "fs/mount/daemon/daemon.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

static char *resolved(const char *path)
{
    char *result = NULL;
    int error = path_resolve(path, &result);
    if (error)
        say("cannot resolve %s: %s", path, g_strerror(-error));
    return result;
}

int command_mount(char **arguments)
{
    g_autofree char *agent = NULL, *ttl = NULL;
    g_auto(GStrv) fuse_options = NULL;
    gboolean fold = false, own_view = false, foreground = false;
    const GOptionEntry options[] = {
        OPTION_TEXT("agent", &agent, "Count everything done in this mount as this agent's", "NAME"),
        OPTION_TEXT("ttl", &ttl,
                    "End an agent's locks after it has changed nothing for this long (default: 30m)",
                    "DURATION"),
        OPTION_FLAG("fold-names", &fold, "Treat names that differ only in case or Unicode form as one"),
        OPTION_FLAG("own-view", &own_view, "Leave other agents' work out of what each agent's git sees"),
        OPTION_FLAG("foreground", &foreground, "Stay in the foreground until unmounted"),
        {"option", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &fuse_options,
         "Pass an option to FUSE, such as allow_other", "FUSE_OPTION"},
        {0},
    };
    g_auto(GStrv) given = parse_options(arguments, options, 1, 2);
    check_agent_option(agent);
    struct daemon_options daemon = {.agent = agent,
                                    .ttl = duration_option("--ttl", ttl, DEFAULT_TTL),
                                    .fold = fold,
                                    .own_view = own_view,
                                    .fuse_options = fuse_options};
    if (daemon.ttl == 0)
        usage_error("--ttl %s would end every lock at once", ttl);
    g_autofree char *repo = resolved(given[0]);
    g_autofree char *point = repo ? resolved(given[1] ?: given[0]) : NULL;
    daemon.repo = repo;
    daemon.mountpoint = point;
    return point ? start_mount(&daemon, foreground, false) : STATUS_ERROR;
}
