/* Hooks as a plugin in the launch's directory. --plugin-dir can be repeated, so the user's own stay. */
#include "fs/cli/bounded.h"
#include "fs/cli/programs/launch.h"

#include <signal.h>
#include <sys/prctl.h>

static void end_with_parent(void *data G_GNUC_UNUSED)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static char *help_of(const void *data)
{
    const struct launch *launch = data;
    g_autofree char **command = g_new0(char *, launch->first + 2);
    memcpy(command, launch->command->pdata, launch->first * sizeof *command);
    command[launch->first] = "--help";
    char *help = NULL;
    g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, end_with_parent, NULL, &help, NULL, NULL, NULL);
    return help;
}

/* An option that it does not know would keep the program from starting. */
static bool lacks_plugins(const struct launch *launch)
{
    g_autofree char *help = run_bounded(help_of, launch);
    return help && strstr(help, "--version") && !strstr(help, "--plugin-dir");
}

void launch_add_plugin(struct launch *launch, const char *manifest, const json_t *hooks)
{
    if (lacks_plugins(launch)) {
        say("this version of %s has no --plugin-dir, so it starts without hooks. Files are still locked. For "
            "its edit tools to name the holder, update it",
            launch->adapter->program);
        return;
    }
    g_autofree char *text = json_dumps(hooks, 0);
    g_autofree char *written = launch_write(launch, "hooks/hooks.json", text);
    g_autofree char *named =
        written
            ? launch_write(launch, manifest, "{\"name\": \"axisfs\", \"version\": \"" AXISFS_VERSION "\"}")
            : NULL;
    if (named)
        launch_insert(launch, launch->first, "--plugin-dir", launch->directory);
}
