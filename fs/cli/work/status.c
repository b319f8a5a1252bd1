#include "fs/cli/commands.h"
#include "fs/cli/options.h"
#include "fs/cli/show.h"
#include "fs/cli/work/checkout.h"
#include "fs/git/program.h"
#include "fs/util/path.h"

#include <stdio.h>
#include <sys/prctl.h>

/* git tries each path given against each file, so past this it is quicker to ask about everything. */
enum { MOST_PATHS = 32, LARGEST_COUNTED = 4 << 20 };
/* As in git, a file is binary if it has a NUL so early. */
enum { TEXT_SAMPLE = 8000 };

static void count_new(const struct checkout *checkout, json_t *row, const char *path)
{
    g_autofree char *place = path_join(checkout->root, path);
    AUTO_FD fd = open(place, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat file;
    g_autoptr(GString) bytes = fstat(fd, &file) == 0 && file.st_size <= LARGEST_COUNTED
                                   ? read_content(fd, &file, LARGEST_COUNTED)
                                   : NULL;
    size_t lines = 0;
    for (size_t i = 0; bytes && i < bytes->len; i++)
        lines += bytes->str[i] == '\n' || i + 1 == bytes->len;
    if (bytes)
        json_object_set_new(row, "lines",
                            memchr(bytes->str, 0, MIN(bytes->len, TEXT_SAMPLE))
                                ? json_string("binary")
                                : json_sprintf("+%zu -0", lines));
}

static void count_changed(const struct checkout *checkout, GHashTable *by_path)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "--literal-pathspecs", "-c", "core.safecrlf=false", "diff-index",
                            "--numstat", "-z", "--no-renames", "HEAD", "--", NULL);
    g_autofree const char **paths = (const char **)g_hash_table_get_keys_as_array(by_path, NULL);
    if (g_hash_table_size(by_path) <= MOST_PATHS)
        g_strv_builder_addv(builder, paths);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_autoptr(GString) output = g_string_new(NULL);
    git_call(checkout, NULL, output, (const char *const *)arguments);
    FOR_EACH_ITEM (item, output) {
        g_auto(GStrv) fields = g_strsplit(item, "\t", 3);
        json_t *row = g_strv_length(fields) == 3 ? g_hash_table_lookup(by_path, fields[2]) : NULL;
        if (row)
            json_object_set_new(row, "lines",
                                *item == '-' ? json_string("binary")
                                             : json_sprintf("+%s -%s", fields[0], fields[1]));
    }
}

/* Sets "lines" in each row whose lines can be counted. */
static void count_lines(const struct checkout *checkout, const json_t *rows)
{
    g_autoptr(GHashTable) changed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        g_autofree char *path = json_get_path(row);
        if (same(json_text(row, "change"), "added"))
            count_new(checkout, row, path);
        else
            g_hash_table_insert(changed, git_name(checkout, row), row);
    }
    if (g_hash_table_size(changed))
        count_changed(checkout, changed);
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
    if (*json_text(row, "clash"))
        g_string_append_printf(remark, "%sclashes with %s", remark->len ? "; " : "", json_text(row, "clash"));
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
    prctl(PR_SET_NAME, COUNTING);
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
