/* git says which files are work, and the mount says whose. */
#include "fs/cli/work/checkout.h"
#include "fs/git/program.h"
#include "fs/util/path.h"

/* From the two letters of `git status`, which compare HEAD with the index, and that with the file. */
static const char *change_of(const char *letters)
{
    bool conflict = letters[0] == 'U' || letters[1] == 'U' || (letters[0] == 'A' && letters[1] == 'A');
    if (conflict)
        return "modified";
    if (letters[0] == 'D' || letters[1] == 'D')
        return "deleted";
    return letters[0] == '?' || letters[0] == 'A' || letters[1] == 'A' ? "added" : "modified";
}

static void add_listed(const struct checkout *checkout, json_t *rows, GHashTable *seen, const char *item)
{
    g_autofree char *path = path_join(checkout->inner, item + strlen("XY "));
    if (!checkout_covers(checkout, path))
        return;
    /* A file that `git rm --cached` has left is listed twice. */
    json_t *row = g_hash_table_lookup(seen, path);
    if (!row) {
        bool is_repository = g_str_has_suffix(path, "/");
        g_autofree char *name = g_strndup(path, strlen(path) - is_repository);
        json_array_append_new(rows, row = json_set_path(json_object(), name));
        g_hash_table_insert(seen, g_strdup(path), row);
        if (is_repository)
            json_object_set_new(row, "repository", json_true());
    }
    json_object_set_new(row, "change",
                        json_string(json_object_get(row, "change") ? "modified" : change_of(item)));
    if ((*item != '?' && *item != ' ') || item[1] == 'A')
        json_object_set_new(row, "staged", json_true());
    if (*item == '?')
        json_object_set_new(row, "untracked", json_true());
}

static bool list_by_git(const struct checkout *checkout, json_t *rows)
{
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!GIT_CALL(checkout, NULL, output, "--no-optional-locks", "status", "--porcelain", "-z",
                  "--no-renames", "--untracked-files=all"))
        return false;
    FOR_EACH_ITEM (item, output)
        if (strlen(item) > strlen("XY "))
            add_listed(checkout, rows, seen, item);
    return true;
}

static bool list_by_mount(struct checkout *checkout, json_t *rows)
{
    for (json_t *after = json_object(); after;) {
        g_autoptr(json_t) reply =
            link_ask(&checkout->link, json_pack("{ss so}", "do", "owned", "after", after));
        if (reply_report(reply) != STATUS_DONE)
            return false;
        const json_t *page = json_object_get(reply, "result");
        for (size_t i = 0; i < json_array_size(page); i++) {
            g_autofree char *path = json_get_path(json_array_get(page, i));
            if (checkout_covers(checkout, path))
                json_array_append(rows, json_array_get(page, i));
        }
        after = json_incref(json_object_get(reply, "next"));
    }
    return true;
}

json_t *work_list(struct checkout *checkout, bool with_bases)
{
    g_autoptr(json_t) rows = json_array();
    if (!(checkout->has_git ? list_by_git(checkout, rows) : list_by_mount(checkout, rows)))
        return NULL;
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_update_new(json_array_get(rows, i), json_pack("{sn sb sn s[] sn}", "owner", "live", false,
                                                                  "holder", "waiting", "intent"));
    int status = checkout_ask(checkout, json_pack("{ss sb}", "do", "work", "bases", with_bases), rows);
    return status == STATUS_DONE ? g_steal_pointer(&rows) : NULL;
}

static bool is_listed(struct checkout *checkout, const char *verb, const char *name)
{
    g_autoptr(json_t) reply = link_ask(&checkout->link, json_pack("{ss}", "do", verb));
    const json_t *all = json_object_get(reply, "result");
    for (size_t i = 0; i < json_array_size(all); i++)
        if (same(json_text(json_array_get(all, i), "name"), name))
            return true;
    return false;
}

json_t *work_of(struct checkout *checkout, const char *name, bool with_bases)
{
    g_autoptr(json_t) all = work_list(checkout, with_bases), rows = json_array();
    if (!all)
        return NULL;
    name = name ?: checkout->caller;
    for (size_t i = 0; i < json_array_size(all); i++)
        if (*name && same(json_text(json_array_get(all, i), "owner"), name))
            json_array_append(rows, json_array_get(all, i));
    if (json_array_size(rows) || same(name, checkout->caller) || is_listed(checkout, "agents", name) ||
        is_listed(checkout, "owners", name))
        return g_steal_pointer(&rows);
    say("no agent named %s is running or has work in this tree. For the owners, run: axisfs status", name);
    return NULL;
}
