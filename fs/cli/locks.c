#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/options.h"
#include "fs/cli/paths.h"
#include "fs/cli/show.h"

#include <stdio.h>

/* Prints an array without its brackets, as a part of a longer one of which `printed` items are out. */
static void print_items(const json_t *items, size_t printed)
{
    if (json_array_size(items) == 0)
        return;
    g_autofree char *text = json_dumps(items, SHOWN_JSON);
    printf("%s%.*s", printed ? "," : "[", (int)(strlen(text) - strlen("[\n]")), text + 1);
}

/* A mount of the first release knows no parts, and sends everything with no "next". */
static int print_parts(struct link *link, json_t *paths, bool as_json)
{
    struct table_layout layout = {0};
    size_t printed = 0;
    for (json_t *from = json_object(); from;) {
        g_autoptr(json_t) reply =
            link_ask(link, json_pack("{ss sO so}", "do", "locks", "paths", paths, "from", from));
        int status = reply_report(reply);
        if (status != STATUS_DONE)
            return status;
        const json_t *locks = json_object_get(reply, "result");
        g_autofree char *rows = as_json ? NULL : locks_table(locks, &layout);
        if (as_json)
            print_items(locks, printed);
        else
            fputs(rows, stdout);
        printed += json_array_size(locks);
        from = ferror(stdout) ? NULL : json_incref(json_object_get(reply, "next"));
    }
    if (as_json)
        puts(printed ? "\n]" : "[]");
    return STATUS_DONE;
}

int command_locks(char **arguments)
{
    gboolean as_json = false;
    const GOptionEntry options[] = {OPTION_FLAG("json", &as_json, "Print a JSON array"), {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 0, G_MAXUINT);
    AUTO_LINK link = NO_LINK;
    g_autoptr(json_t) paths = link_open(&link, given[0], NEED_STATE) ? link_paths(&link, given, true) : NULL;
    return paths ? print_parts(&link, paths, as_json) : STATUS_ERROR;
}
