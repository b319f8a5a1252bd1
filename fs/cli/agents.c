#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/options.h"
#include "fs/cli/show.h"

int command_agents(char **arguments)
{
    gboolean as_json = false;
    const GOptionEntry options[] = {OPTION_FLAG("json", &as_json, "Print a JSON array"), {0}};
    g_strfreev(parse_options(arguments, options, 0, 0));
    AUTO_LINK link = NO_LINK;
    if (!link_open(&link, NULL, NEED_STATE))
        return STATUS_ERROR;
    return show_result(link_ask(&link, json_pack("{ss}", "do", "agents")), as_json, agents_table);
}
