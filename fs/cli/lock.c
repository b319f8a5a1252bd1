#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/options.h"
#include "fs/cli/paths.h"
#include "fs/cli/waiting.h"

int command_lock(char **arguments)
{
    g_autofree char *intent = NULL, *wait = NULL;
    const GOptionEntry options[] = {
        OPTION_TEXT("intent", &intent, "Tell refused agents why", "TEXT"),
        OPTION_TEXT("wait", &wait, "Wait this long for the paths (such as 30s or 5m), in turn", "DURATION"),
        {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 1, G_MAXUINT);
    int64_t patience = duration_option("--wait", wait, 0);
    check_intent_option(intent);
    AUTO_LINK link = NO_LINK;
    json_t *paths = link_open(&link, given[0], NEED_MOUNT) ? link_paths(&link, given, false) : NULL;
    if (!paths)
        return STATUS_ERROR;
    return ask_until_free(
        &link, json_pack("{ss so so}", "do", "lock", "paths", paths, "intent", json_of_text(intent)),
        patience);
}
