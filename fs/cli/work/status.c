#include "fs/cli/commands.h"
#include "fs/cli/options.h"
#include "fs/cli/show.h"
#include "fs/cli/work/checkout.h"
#include "fs/git/program.h"
#include "fs/util/path.h"

#include <stdio.h>

/* Counting a file's lines takes a copy of it. */
enum { LARGEST_COUNTED = 4 << 20 };

/* Sets "lines" in each row that git can count. */
static void count_lines(struct checkout *checkout, const json_t *rows)
{
    g_autoptr(json_t) counted = json_array();
    g_autoptr(GHashTable) by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        char *path = json_get_path(json_array_get(rows, i));
        g_autofree char *place = path_join(checkout->root, path);
        struct stat file;
        g_hash_table_insert(by_path, path, json_array_get(rows, i));
        if (lstat(place, &file) < 0 || (!S_ISDIR(file.st_mode) && file.st_size <= LARGEST_COUNTED &&
                                        (S_ISLNK(file.st_mode) || access(place, R_OK) == 0)))
            json_array_append(counted, json_array_get(rows, i));
    }
    g_autofree char *head = json_array_size(counted) ? git_set_apart(checkout) : NULL;
    g_autoptr(GString) output = g_string_new(NULL);
    if (head && git_stage(checkout, counted))
        GIT_CALL(checkout, NULL, output, "diff-index", "--cached", "--numstat", "-z", "--no-renames", head);
    FOR_EACH_ITEM (item, output) {
        g_auto(GStrv) fields = g_strsplit(item, "\t", 3);
        json_t *row = g_strv_length(fields) == 3 ? g_hash_table_lookup(by_path, fields[2]) : NULL;
        if (row)
            json_object_set_new(row, "lines",
                                *item == '-' ? json_string("binary")
                                             : json_sprintf("+%s -%s", fields[0], fields[1]));
    }
}

static char *remark_on(const json_t *row)
{
    GString *remark = g_string_new(NULL);
    const json_t *waiting = json_object_get(row, "waiting");
    if (*json_text(row, "holder"))
        g_string_append_printf(remark, "locked by %s", json_text(row, "holder"));
    for (size_t i = 0; i < json_array_size(waiting); i++)
        g_string_append_printf(remark, "%s%s",
                               i ? ", " : "; waiting: ", json_string_value(json_array_get(waiting, i)));
    return g_string_free(remark, false);
}

static void print_group(const json_t *rows)
{
    const json_t *first = json_array_get(rows, 0);
    g_autoptr(GString) heading =
        g_string_new(*json_text(first, "owner") ? json_text(first, "owner") : "No owner");
    if (*json_text(first, "owner"))
        g_string_append(heading, json_is_true(json_object_get(first, "live")) ? " (running)" : " (ended)");
    if (*json_text(first, "intent"))
        g_string_append_printf(heading, " \"%s\"", json_text(first, "intent"));
    g_autoptr(GPtrArray) table = table_new();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        g_autofree char *path = json_get_path(row), *remark = remark_on(row);
        table_add(table, "", json_text(row, "change"), path, json_text(row, "lines"), remark, NULL);
    }
    g_autofree char *escaped = text_escape(heading->str), *text = table_text(table);
    printf("%s\n%s", escaped, text);
}

static int by_owner(const void *one, const void *other)
{
    bool first_none = !*(const char *)one, second_none = !*(const char *)other;
    return first_none != second_none ? first_none - second_none : strcmp(one, other);
}

static void print_groups(const json_t *rows)
{
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)json_decref);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *owner = json_text(json_array_get(rows, i), "owner");
        if (!g_hash_table_contains(groups, owner))
            g_hash_table_insert(groups, (char *)owner, json_array());
        json_array_append(g_hash_table_lookup(groups, owner), json_array_get(rows, i));
    }
    g_autoptr(GList) owners = g_list_sort(g_hash_table_get_keys(groups), by_owner);
    for (const GList *at = owners; at; at = at->next) {
        fputs(at->prev ? "\n" : "", stdout);
        print_group(g_hash_table_lookup(groups, at->data));
    }
    if (!owners)
        puts("No uncommitted work.");
}

int command_status(char **arguments)
{
    gboolean as_json = false;
    const GOptionEntry options[] = {OPTION_FLAG("json", &as_json, "Print a JSON array"), {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 0, G_MAXUINT);
    AUTO_CHECKOUT checkout;
    g_autoptr(json_t) rows = checkout_open(&checkout, given, NEED_STATE) ? work_list(&checkout, false) : NULL;
    if (!rows)
        return STATUS_ERROR;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_object_del(json_array_get(rows, i), "untracked");
        json_object_del(json_array_get(rows, i), "staged");
        json_object_del(json_array_get(rows, i), "repository");
    }
    if (!as_json && checkout.has_git)
        count_lines(&checkout, rows);
    g_autofree char *text = as_json ? json_dumps(rows, SHOWN_JSON) : NULL;
    if (as_json)
        puts(text);
    else
        print_groups(rows);
    return STATUS_DONE;
}
