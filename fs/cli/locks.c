#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/options.h"
#include "fs/cli/paths.h"
#include "fs/cli/show.h"

int command_locks(char **arguments)
{
    gboolean as_json = false;
    const GOptionEntry options[] = {OPTION_FLAG("json", &as_json, "Print a JSON array"), {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 0, G_MAXUINT);
    AUTO_LINK link = NO_LINK;
    json_t *paths = link_open(&link, given[0], NEED_STATE) ? link_paths(&link, given, true) : NULL;
    if (!paths)
        return STATUS_ERROR;
    return show_result(link_ask(&link, json_pack("{ss so}", "do", "locks", "paths", paths)), as_json,
                       locks_table);
}
