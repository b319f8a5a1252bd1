/* A stash entry is its maker's. */
#include "fs/git/program.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

/* The commits of the entries, from the newest on; NULL if git cannot tell. */
static GStrv stash_entries(const char *root)
{
    g_autofree char *list = git_line(GIT(root, "stash", "list", "--format=%H"));
    return list ? g_strsplit(list, "\n", -1) : NULL;
}

GString *stash_files(const char *root, const char *commit)
{
    return GIT(root, "stash", "show", "--include-untracked", "--name-only", "--no-renames", "--no-relative",
               "-z", commit);
}

/* The place of the caller's newest entry, or NO_ENTRY. */
static int own_entry(const struct caller *caller, char **entries, GHashTable *made)
{
    for (int i = 0; entries[i]; i++)
        if (same(g_hash_table_lookup(made, entries[i]), caller->family.name))
            return i;
    return NO_ENTRY;
}

static char *way_forward(int own)
{
    return own == NO_ENTRY
               ? g_strdup("You have no entry, so there is nothing to pop")
               : g_strdup_printf("Your newest is stash@{%d}: name that, as in git stash pop %d", own, own);
}

/* It is stored again before it is dropped, so whatever fails, it is in the stash. */
static bool raise_entry(const char *root, int place, const char *commit)
{
    g_autofree char *name = g_strdup_printf("stash@{%d}", place);
    g_autofree char *message =
        git_line(GIT(root, "log", "-g", "-1", "--no-show-signature", "--format=%gs", name, "--"));
    g_autoptr(GString) stored = message ? GIT(root, "stash", "store", "-m", message, commit) : NULL;
    /* Not all who use the stash take turns. */
    g_auto(GStrv) entries = stored ? stash_entries(root) : NULL;
    if (!entries || g_strv_length(entries) <= (unsigned)place + 1 || !same(entries[0], commit) ||
        !same(entries[place + 1], commit))
        return false;
    g_autofree char *old = g_strdup_printf("stash@{%d}", place + 1);
    g_free(git_line(GIT(root, "stash", "drop", old)));
    return true;
}

int guard_stash(const struct caller *caller, const struct git_process *process, struct refusal *refusal)
{
    g_autoptr(GHashTable) made = made_by_all(MADE_STASH), others = others_of(caller);
    if (g_hash_table_size(made) == 0 || g_hash_table_size(others) == 0)
        return 0;
    g_auto(GStrv) entries = stash_entries(process->root);
    if (!entries)
        return refuse_for(refusal, caller, process->directory, NULL,
                          "git could not tell whose the stash is. Try again");
    for (int i = 0; entries[i]; i++) {
        const char *maker = g_hash_table_lookup(made, entries[i]);
        if (!maker || !g_hash_table_contains(others, maker) ||
            (process->command.entry != EVERY_ENTRY && process->command.entry != i))
            continue;
        int own = own_entry(caller, entries, made);
        if ((process->command.traits & MEANS_OWN) && own != NO_ENTRY)
            return raise_entry(process->root, own, entries[own])
                       ? 0
                       : refuse_for(refusal, caller, process->directory, maker,
                                    "your entry lies beneath one of %s, and git could not bring it to the "
                                    "top. Name it: see git stash list",
                                    maker);
        g_autofree char *way = way_forward(own), *path = path_join(process->directory, "refs/stash");
        return refuse_for(refusal, caller, path, maker,
                          "stash@{%d} is the entry of %s, and stays in the stash. %s", i, maker, way);
    }
    return 0;
}

/* The maker, or one of its subagents. */
static bool is_held_by(const struct lock *lock, const char *maker)
{
    return maker && path_within(lock->holder, maker);
}

static bool holds_any(const GPtrArray *locks, const char *maker)
{
    for (unsigned i = 0; i < locks->len; i++)
        if (is_held_by(locks->pdata[i], maker))
            return true;
    return false;
}

static void keep_outside(const char *root, GPtrArray *locks, const char *entry, const char *maker)
{
    g_autoptr(GString) files = stash_files(root, entry);
    g_autoptr(GHashTable) stashed = g_hash_table_new(g_str_hash, g_str_equal);
    if (files)
        FOR_EACH_ITEM (name, files)
            g_hash_table_add(stashed, (char *)name);
    for (unsigned i = locks->len; i-- > 0;) {
        const struct lock *lock = locks->pdata[i];
        if (is_held_by(lock, maker) &&
            (!files || g_hash_table_contains(stashed, path_within(lock->path, root))))
            g_ptr_array_remove_index_fast(locks, i);
    }
}

void keep_unstashed(const char *root, GPtrArray *locks)
{
    g_autoptr(GHashTable) made = made_by_all(MADE_HOLDING_STASH);
    g_autoptr(GList) makers = g_hash_table_get_values(made);
    const GList *maker = makers;
    while (maker && !holds_any(locks, maker->data))
        maker = maker->next;
    if (!maker)
        return;
    g_auto(GStrv) entries = stash_entries(root);
    if (!entries)
        g_ptr_array_set_size(locks, 0);
    for (char **entry = entries; entry && *entry; entry++)
        if (holds_any(locks, g_hash_table_lookup(made, *entry)))
            keep_outside(root, locks, *entry, g_hash_table_lookup(made, *entry));
}
