#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/options.h"
#include "fs/cli/paths.h"
#include "fs/util/text.h"

int command_unlock(char **arguments)
{
    gboolean force = false, all = false;
    g_autofree char *holder = NULL;
    const GOptionEntry options[] = {
        OPTION_FLAG("force", &force, "Release other agents' locks too"),
        OPTION_FLAG("all", &all, "Release all your locks, or with --force everyone's"),
        OPTION_TEXT("holder", &holder, "Release all locks of this agent", "NAME"),
        {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 0, G_MAXUINT);
    if (all + (holder != NULL) + (given[0] != NULL) != 1)
        usage_error("give one of --all, --holder NAME, or paths");
    /* PARENT/ID may be longer than an agent's name. */
    const char *slash = holder ? strrchr(holder, '/') : NULL;
    g_autofree char *parent = slash ? g_strndup(holder, (size_t)(slash - holder)) : NULL;
    if (!slash || !is_agent_name(parent) || !is_agent_name(slash + 1))
        check_agent_option(holder);
    AUTO_LINK link = NO_LINK;
    json_t *paths = link_open(&link, given[0], NEED_STATE) ? link_paths(&link, given, true) : NULL;
    if (!paths)
        return STATUS_ERROR;
    g_autoptr(json_t) reply = link_ask(&link, json_pack("{ss so sb sb ss?}", "do", "unlock", "paths", paths,
                                                        "force", force, "all", all, "holder", holder));
    return reply_report(reply);
}
