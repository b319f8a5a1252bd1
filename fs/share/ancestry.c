/* Questions to git about commits. */
#include "fs/git/program.h"
#include "fs/share/parts.h"

enum { COMMITS_AT_ONCE = 2000 };

bool is_object_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return !text[length] && (length == 40 || length == 64);
}

/* Takes over `output`. */
static bool apply_lines(GHashTable *set, GString *output, bool adds)
{
    g_autoptr(GString) text = output;
    g_auto(GStrv) lines = text ? g_strsplit(text->str, "\n", -1) : NULL;
    for (char **line = lines; line && *line; line++)
        if (adds)
            g_hash_table_add(set, g_strdup(*line));
        else
            g_hash_table_remove(set, *line);
    return text;
}

/* Those that the repository has at all, less those that it reaches only by themselves. */
static bool add_within(GHashTable *within, GPtrArray *commits, const char *head, int64_t deadline)
{
    if (!apply_lines(within, GIT_BENEATH(deadline, commits, "rev-list", "--ignore-missing", "--no-walk"),
                     true))
        return false;
    /* What is left of --all is each worktree's HEAD. */
    const char *tips[] = {head ?: "--exclude=refs/*", head ? NULL : "--all", "--branches", "--remotes", NULL};
    g_ptr_array_add(commits, "--not");
    for (const char **tip = tips; *tip; tip++)
        g_ptr_array_add(commits, (char *)*tip);
    return apply_lines(within, GIT_BENEATH(deadline, commits, "rev-list", "--ignore-missing"), false);
}

GHashTable *commits_within(GHashTable *commits, const char *head, int64_t deadline)
{
    g_autoptr(GHashTable) within = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    unsigned count;
    g_autofree void **all = g_hash_table_get_keys_as_array(commits, &count);
    for (unsigned next = 0; next < count;) {
        g_autoptr(GPtrArray) some = g_ptr_array_new();
        for (; next < count && some->len < COMMITS_AT_ONCE; next++)
            if (is_object_id(all[next]))
                g_ptr_array_add(some, all[next]);
        if (some->len && !add_within(within, some, head, deadline))
            return NULL;
    }
    return g_steal_pointer(&within);
}

static void change_free(void *data)
{
    struct change_of_file *change = data;
    char *texts[] = {change->path, change->blob, change->commit, change->parent, change->source};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(change);
}

/* Items are "COMMIT SOURCE PARENT...", or ":MODE... OLD... NEW STATUS" followed by a path. */
static GPtrArray *parse_log(const GString *output)
{
    GPtrArray *changes = g_ptr_array_new_with_free_func(change_free);
    g_auto(GStrv) commit = NULL, fields = NULL;
    FOR_EACH_ITEM (item, output) {
        const char *start = item + (*item == '\n');
        if (fields && commit && g_strv_length(commit) >= 3 && g_strv_length(fields) >= 5) {
            struct change_of_file change = {g_strdup(item), g_strdup(fields[g_strv_length(fields) - 2]),
                                            g_strdup(commit[0]), g_strdup(commit[2]), g_strdup(commit[1])};
            g_ptr_array_add(changes, g_memdup2(&change, sizeof change));
        }
        if (fields) {
            g_clear_pointer(&fields, g_strfreev);
        } else if (*start == ':') {
            fields = g_strsplit(start, " ", -1);
        } else if (*start) {
            g_strfreev(commit);
            commit = g_strsplit(start, " ", -1);
        }
    }
    return changes;
}

GPtrArray *changes_in(const char *const *range, int64_t deadline)
{
    g_autoptr(GPtrArray) more = g_ptr_array_new();
    for (; *range; range++)
        if (**range)
            g_ptr_array_add(more, (char *)*range);
    /* With -c, a merge has changed what it resolved. */
    g_autoptr(GString) output =
        GIT_BENEATH(deadline, more, "-c", "log.follow=false", "log", "-z", "--raw", "-c", "--root",
                    "--no-abbrev", "--no-renames", "--no-show-signature", "--no-mailmap", "--topo-order",
                    "--full-history", "--source", "--format=%H %S %P", "--ignore-missing");
    return output ? parse_log(output) : NULL;
}
