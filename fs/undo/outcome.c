/* Saying how a roll-back went, and only what is true. */
#include "fs/undo/journal.h"

enum { MOST_NAMED = 5 };

static void append_paths(GString *text, const GPtrArray *paths)
{
    for (unsigned i = 0; i < MIN(paths->len, MOST_NAMED); i++)
        g_string_append_printf(text, "%s %s", i ? "," : "", (const char *)paths->pdata[i]);
    if (paths->len > MOST_NAMED)
        g_string_append_printf(text, " and %u more", paths->len - MOST_NAMED);
}

static GPtrArray *changed_by_tools(const struct journal *journal)
{
    GPtrArray *paths = g_ptr_array_new();
    GHashTableIter position;
    g_hash_table_iter_init(&position, journal->by_tools);
    for (void *path, *before; g_hash_table_iter_next(&position, &path, &before);)
        if (state_at(path) != ((struct note *)before)->value)
            g_ptr_array_add(paths, path);
    return paths;
}

char *outcome_text(const struct journal *journal, const struct outcome *outcome)
{
    GString *text = g_string_new("the git command was stopped ");
    g_autoptr(GPtrArray) by_tools = changed_by_tools(journal);
    if (outcome->obstacle) {
        g_string_append_printf(text, "but stays partly applied: %s", outcome->obstacle);
    } else if (outcome->left->len && outcome->error) {
        g_string_append_printf(text,
                               "and undone, but stays partly applied (%s):", g_strerror(-outcome->error));
        append_paths(text, outcome->left);
    } else if (outcome->left->len) {
        g_string_append(text, "and undone, but stays partly applied where another process wrote meanwhile:");
        append_paths(text, outcome->left);
    } else if (by_tools->len) {
        g_string_append(text, "and undone, except for what its hooks or tools wrote:");
        append_paths(text, by_tools);
    } else {
        g_string_append(text, "and undone: nothing was changed");
    }
    bool whole = !outcome->obstacle && !outcome->left->len;
    if (outcome->place)
        g_string_append_printf(text, ". %s kept in %s",
                               whole ? "What its editor or hooks wrote for git is" : "The other versions are",
                               outcome->place);
    return g_string_free(text, false);
}
