#include "fs/cli/commands.h"
#include "fs/cli/options.h"
#include "fs/cli/work/checkout.h"

#include <stdio.h>

static void print_table(const json_t *versions, struct table_layout *layout, GHashTable *seen)
{
    g_autoptr(GPtrArray) table = table_new();
    if (!layout->begun && json_array_size(versions))
        table_add(table, "ID", "TIME", "PATH", "OWNER", "REPLACED BY", "COMMAND", NULL);
    for (size_t i = 0; i < json_array_size(versions); i++) {
        const json_t *version = json_array_get(versions, i);
        g_autofree char *path = json_get_path(version);
        g_autofree char *command =
            g_strconcat(json_text(version, "command"),
                        json_is_true(json_object_get(version, "kept")) ? "" : " (not kept)", NULL);
        /* The id alone stands for the first version of each path that its command replaced. */
        bool first = g_hash_table_add(seen, g_strconcat(json_text(version, "id"), path, NULL));
        table_add(table, json_text(version, first ? "id" : "version"), json_text(version, "time"), path,
                  *json_text(version, "owner") ? json_text(version, "owner") : "-",
                  json_text(version, "agent"), command, NULL);
    }
    g_autofree char *text = table->len ? table_part(table, layout) : NULL;
    fputs(text ?: "", stdout);
}

static int list(struct checkout *checkout, bool as_json)
{
    struct table_layout layout = {0};
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_int_t after = 0;
    do {
        g_autoptr(json_t) reply = link_ask(&checkout->link, json_pack("{ss sO sI}", "do", "history", "paths",
                                                                      checkout->paths, "after", after));
        if (reply_report(reply) != STATUS_DONE)
            return STATUS_ERROR;
        const json_t *versions = json_object_get(reply, "result");
        for (size_t i = 0; as_json && i < json_array_size(versions); i++) {
            json_dumpf(json_array_get(versions, i), stdout, JSON_ENSURE_ASCII);
            putchar('\n');
        }
        if (!as_json)
            print_table(versions, &layout, seen);
        after = ferror(stdout) ? 0 : json_integer_value(json_object_get(reply, "next"));
    } while (after);
    if (!as_json && !layout.begun)
        puts("No kept versions.");
    return STATUS_DONE;
}

static int forget(struct checkout *checkout)
{
    g_autoptr(json_t) reply =
        link_ask(&checkout->link, json_pack("{ss sO}", "do", "forget", "paths", checkout->paths));
    json_int_t count = json_integer_value(json_object_get(reply, "result"));
    if (reply_status_of(reply) == STATUS_DONE)
        say("erased %" JSON_INTEGER_FORMAT " version%s", count, count == 1 ? "" : "s");
    return reply_report(reply);
}

int command_history(char **arguments)
{
    gboolean as_json = false, forgets = false;
    const GOptionEntry options[] = {
        OPTION_FLAG("json", &as_json, "Print one JSON object a line"),
        OPTION_FLAG("forget", &forgets, "Erase the versions of these paths for good"),
        {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 0, G_MAXUINT);
    if (forgets && !*given)
        usage_error("--forget needs a PATH. For everything, give the tree's root");
    AUTO_CHECKOUT checkout;
    if (!checkout_open(&checkout, given, NEED_STATE))
        return STATUS_ERROR;
    return forgets ? forget(&checkout) : list(&checkout, as_json);
}
