#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/options.h"
#include "fs/share/sharing.h"

#include <stdio.h>

static void print_trees(const json_t *sharing)
{
    const json_t *trees = json_object_get(sharing, "trees");
    g_autofree char *where = text_escape(json_text(sharing, "where")),
                    *project = text_escape(json_text(sharing, "project"));
    if (!*where)
        puts("This repository shares no locks. To begin, run: axisfs share worktrees");
    else if (same(where, WORKTREES))
        puts("Locks are shared between the worktrees of this repository.");
    else
        printf("Locks are shared in the project %s, on %s\n", project, where);
    g_autoptr(GPtrArray) table = table_new();
    table_add(table, "MACHINE", "TREE", "BRANCH", "LAST HEARD", NULL);
    for (size_t i = 0; i < json_array_size(trees); i++) {
        const json_t *tree = json_array_get(trees, i);
        g_autofree char *age = text_duration(MAX(json_integer_value(json_object_get(tree, "silence")), 0));
        g_autofree char *ago = g_strconcat(age, " ago", NULL);
        table_add(table, json_text(tree, "machine"), json_text(tree, "tree"), json_text(tree, "branch"), ago,
                  NULL);
    }
    g_autofree char *text = table_text(table);
    if (table->len > 1)
        printf("\n%s", text);
}

int command_share(char **arguments)
{
    g_autofree char *project = NULL;
    gboolean is_new = false;
    const GOptionEntry options[] = {
        OPTION_FLAG("new", &is_new, "Begin a project that the server does not know"),
        OPTION_TEXT("project", &project, "The project's name (default: its first commit)", "NAME"),
        {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 0, 1);
    bool is_uri =
        *given && (g_str_has_prefix(*given, "postgresql://") || g_str_has_prefix(*given, "postgres://"));
    /* Not quoted: it may hold a password. */
    if (*given && !is_uri && !same(*given, WORKTREES) && !same(*given, "off"))
        usage_error("give worktrees, off, or a URI such as postgresql://USER@HOST/DATABASE");
    if ((is_new || project) && !is_uri)
        usage_error("--new and --project go with a server's URI");
    AUTO_LINK link = NO_LINK;
    if (!link_open(&link, NULL, NEED_STATE) || !link_make_state(&link))
        return STATUS_ERROR;
    link_prepare_work(&link);
    if (*given) {
        g_autoptr(json_t) reply =
            link_ask(&link, json_pack("{ss so so sb}", "do", "share", "where", json_of_text(*given),
                                      "project", json_of_text(project), "new", is_new));
        if (reply_report(reply) != STATUS_DONE || same(*given, "off"))
            return reply_status_of(reply);
    }
    g_autoptr(json_t) reply = link_ask(&link, json_pack("{ss}", "do", "share"));
    if (json_object_get(reply, "result"))
        print_trees(json_object_get(reply, "result"));
    return reply_report(reply);
}
