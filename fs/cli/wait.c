#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/options.h"
#include "fs/cli/paths.h"
#include "fs/cli/waiting.h"
#include "fs/util/text.h"

int command_wait(char **arguments)
{
    g_autofree char *timeout = NULL;
    const GOptionEntry options[] = {
        OPTION_TEXT("timeout", &timeout, "Give up after this long (default: 5m)", "DURATION"), {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 1, G_MAXUINT);
    int64_t patience = duration_option("--timeout", timeout, parse_duration("5m"));
    AUTO_LINK link = NO_LINK;
    json_t *paths = link_open(&link, given[0], NEED_MOUNT) ? link_paths(&link, given, true) : NULL;
    if (!paths)
        return STATUS_ERROR;
    return ask_until_free(&link, json_pack("{ss so}", "do", "check", "paths", paths), patience);
}
