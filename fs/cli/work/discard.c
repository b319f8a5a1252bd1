#include "fs/cli/commands.h"
#include "fs/cli/options.h"
#include "fs/cli/work/checkout.h"
#include "fs/git/program.h"
#include "fs/util/path.h"

#include <sys/prctl.h>

static void take_from(json_t *row, const char *file)
{
    json_object_set_new(row, "file", json_set_path(json_object(), file));
}

/* git writes the files, so that its filters and line endings apply. */
static bool take_from_head(struct checkout *checkout, const json_t *rows)
{
    g_auto(GStrv) usual = g_strdupv(checkout->environment);
    g_autofree char *head = git_set_apart(checkout),
                    *files = head ? checkout_scratch(checkout, "files/") : NULL;
    g_autoptr(GString) listing = g_string_new(NULL), wanted = g_string_new(NULL);
    if (!files || !GIT_CALL(checkout, NULL, listing, "ls-files", "-z"))
        return false;
    g_autoptr(GHashTable) in_head = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_ITEM (path, listing)
        g_hash_table_add(in_head, (char *)path);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        g_autofree char *path = git_name(checkout, row), *file = g_strconcat(files, path, NULL);
        if (g_hash_table_contains(in_head, path)) {
            g_string_append_len(wanted, path, (gssize)strlen(path) + 1);
            take_from(row, file);
        } else {
            json_object_set_new(row, "remove", json_true());
        }
    }
    bool done = GIT_CALL(checkout, wanted, NULL, "checkout-index", "--prefix", files, "-z", "--stdin");
    g_strfreev(checkout->environment);
    checkout->environment = g_steal_pointer(&usual);
    return done;
}

/* In a tree that is no repository itself, a file may have been as in the HEAD of one inside it. */
static bool take_from_blob(struct checkout *checkout, json_t *row, const json_t *base)
{
    g_autofree char *path = json_get_path(row), *directory = path_join(checkout->root, path);
    do
        *strrchr(directory, '/') = '\0';
    while (*directory && !g_file_test(directory, G_FILE_TEST_IS_DIR));
    g_autofree char *file = checkout_scratch(checkout, json_text(base, "version"));
    mode_t mode = (mode_t)json_integer_value(json_object_get(base, "mode"));
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autofree char *as = g_strconcat("--path=", path_name(path), NULL);
    const char *blob = json_text(base, "hash");
    if (!file || !(S_ISLNK(mode)
                       ? GIT_CALL(checkout, NULL, bytes, "-C", directory, "cat-file", "blob", blob)
                       : GIT_CALL(checkout, NULL, bytes, "-C", directory, "cat-file", "--filters", as, blob)))
        return false;
    AUTO_FD fd = S_ISLNK(mode) ? -1 : open(file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    int error = S_ISLNK(mode) ? checked(symlink(bytes->str, file))
                              : write_all(fd, bytes->str, bytes->len) ?: checked(fchmod(fd, mode));
    if (error)
        say("cannot write %s: %s", file, g_strerror(-error));
    take_from(row, file);
    return !error;
}

/* The old name of a renamed file that git never knew is no difference from HEAD, so no row has it. Without
 * one, taking the rename back would only remove the file. */
static void add_origins(const struct checkout *checkout, json_t *rows)
{
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t count = json_array_size(rows);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(listed, json_get_path(json_array_get(rows, i)));
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_array_get(rows, i), *origin = json_object_get(row, "origin");
        g_autofree char *path = json_get_path(origin);
        /* Otherwise the rename may be one that was committed long ago. */
        bool is_current = same(json_text(row, "change"), "added") ||
                          same(json_text(json_object_get(origin, "base"), "kind"), "moved");
        if (path && is_current && checkout_covers(checkout, path) && g_hash_table_add(listed, g_strdup(path)))
            json_array_append(rows, origin);
    }
}

/* Says in each row what is to be at its path. */
static bool plan(struct checkout *checkout, const json_t *rows)
{
    g_autoptr(json_t) as_in_head = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i), *base = json_object_get(row, "base");
        const char *kind = json_text(base, "kind");
        g_autofree char *path = json_get_path(row), *at = json_get_path(base);
        g_autofree char *moved = at ? path_join(checkout->root, at) : NULL;
        if (same(kind, "head")) {
            json_array_append(as_in_head, row);
        } else if (same(kind, "nothing")) {
            json_object_set_new(row, "remove", json_true());
        } else if (same(kind, "moved")) {
            take_from(row, moved);
        } else if (same(kind, "version")) {
            json_object_set(row, "version", base);
        } else if (!same(kind, "committed")) {
            say("nothing was discarded: the version of %s that %s found has expired, was too large to keep "
                "or is "
                "another user's. Name the other paths",
                path, json_text(row, "owner"));
            return false;
        } else if (!take_from_blob(checkout, row, base)) {
            return false;
        }
    }
    return json_array_size(as_in_head) == 0 || take_from_head(checkout, as_in_head);
}

static bool unstage(const struct checkout *checkout, const json_t *rows)
{
    g_autoptr(json_t) staged = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_object_get(json_array_get(rows, i), "staged"))
            json_array_append(staged, json_array_get(rows, i));
    g_autoptr(GString) paths = git_paths(checkout, staged, LITERALLY, NULL);
    /* The "--" tells the mount that this leaves another's unfinished merge alone. */
    if (!paths->len || GIT_CALL(checkout, paths, NULL, "reset", "--quiet", FROM_INPUT, "--"))
        return true;
    say("the files are back as they were found, but what was staged of them still is. Unstage them with git "
        "reset");
    return false;
}

int command_discard(char **arguments)
{
    g_autofree char *name = NULL;
    const GOptionEntry options[] = {OPTION_TEXT("agent", &name, "Whose work (default: the caller's)", "NAME"),
                                    {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 0, G_MAXUINT);
    check_agent_option(name);
    prctl(PR_SET_NAME, DISCARDING);
    AUTO_CHECKOUT checkout;
    g_autoptr(json_t) rows =
        checkout_open(&checkout, given, NEED_STATE) ? work_of(&checkout, name, true) : NULL;
    if (rows && json_array_size(rows) == 0)
        say("%s has nothing to discard%s. For the owners, run: axisfs status", name ?: checkout.caller,
            *given ? " there" : "");
    add_origins(&checkout, rows);
    if (json_array_size(rows) == 0 || !plan(&checkout, rows))
        return STATUS_ERROR;
    return put_files(&checkout, rows) ?: unstage(&checkout, rows) ? STATUS_DONE : STATUS_ERROR;
}
