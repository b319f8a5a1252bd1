#include "fs/cli/commands.h"
#include "fs/cli/options.h"
#include "fs/cli/work/checkout.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"

#include <sys/prctl.h>

/* A ref or an index from another time can wreck a repository, so those come back only by their own names. */
static bool is_wanted(const struct checkout *checkout, const char *path, bool copies)
{
    if (copies || !is_git_path(path))
        return checkout_covers(checkout, path);
    for (size_t i = 0; i < json_array_size(checkout->paths); i++) {
        g_autofree char *given = json_get_path(json_array_get(checkout->paths, i));
        if (is_git_path(given) && path_within(path, given))
            return true;
    }
    return false;
}

static bool add_row(json_t *rows, json_t *version, const char *path, GHashTable *seen, bool copies)
{
    bool first = g_hash_table_add(seen, g_strdup(path));
    if (!first && !copies)
        return true;
    if (!copies && json_is_true(json_object_get(version, "repeats"))) {
        say("nothing was restored: the first version of %s that this command replaced has expired. For a "
            "later one, "
            "give the id %s",
            path, json_text(version, "version"));
        return false;
    }
    if (!json_is_true(json_object_get(version, "kept"))) {
        g_autofree char *size = g_format_size_full(
            (guint64)json_integer_value(json_object_get(version, "size")), G_FORMAT_SIZE_IEC_UNITS);
        say("nothing was restored: %s (%s) was not kept, being over axisfs.historyFileSize "
            "(or unreadable, or damaged). Name the other paths after the id",
            path, size);
        return false;
    }
    g_autofree char *name =
        g_strconcat(path, first ? NULL : strchr(json_text(version, "version"), '.'), NULL);
    json_array_append_new(rows, json_set_path(json_pack("{sO}", "version", version), name));
    return true;
}

static bool has_each_path(const struct checkout *checkout, const json_t *rows, const char *id)
{
    for (size_t i = 0; i < json_array_size(checkout->paths); i++) {
        g_autofree char *given = json_get_path(json_array_get(checkout->paths, i));
        bool found = false;
        for (size_t k = 0; !found && k < json_array_size(rows); k++) {
            g_autofree char *path = json_get_path(json_array_get(rows, k));
            found = path_within(path, given);
        }
        if (!found) {
            say("nothing was restored: %s has no kept version of %s. For those there are, run: axisfs "
                "history",
                id, *given ? given : ".");
            return false;
        }
    }
    if (json_array_size(rows) == 0)
        say("%s has only files of a git directory. Name them after the id, or get a copy with --to DIRECTORY",
            id);
    return json_array_size(rows) > 0;
}

static json_t *plan(struct checkout *checkout, const char *id, bool copies)
{
    g_autoptr(json_t) reply =
        link_ask(&checkout->link,
                 json_pack("{ss so sO}", "do", "versions", "id", json_of_text(id), "paths", checkout->paths));
    const json_t *versions = json_object_get(reply, "result");
    if (reply_report(reply) != STATUS_DONE)
        return NULL;
    if (json_integer_value(json_object_get(reply, "hidden")) && !json_array_size(checkout->paths)) {
        say("nothing was restored: %s has versions that only another user could read. Name the other paths "
            "after the id",
            id);
        return NULL;
    }
    if (json_array_size(versions) == 0) {
        say("there is no version with the id %.100s, or it has expired. For those there are, run: axisfs "
            "history",
            id);
        return NULL;
    }
    g_autoptr(json_t) rows = json_array();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < json_array_size(versions); i++) {
        g_autofree char *path = json_get_path(json_array_get(versions, i));
        if (path && path_is_plain(path) && is_wanted(checkout, path, copies) &&
            !add_row(rows, json_array_get(versions, i), path, seen, copies))
            return NULL;
    }
    return has_each_path(checkout, rows, id) ? g_steal_pointer(&rows) : NULL;
}

/* Makes the directories above a path. One whose name a file has taken gets a number after it. */
static char *make_place(const char *directory, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    GString *place = g_string_new(directory);
    for (char **name = names; *name; name++) {
        struct stat file;
        g_string_append_printf(place, "/%s", *name);
        while (lstat(place->str, &file) == 0 && !(name[1] && S_ISDIR(file.st_mode)))
            g_string_append(place, ".1");
        if (name[1])
            mkdir(place->str, 0777);
    }
    return g_string_free(place, false);
}

static int copy_to(struct checkout *checkout, const json_t *rows, const char *directory)
{
    if (mkdir(directory, 0700) < 0) {
        say("cannot make %s: %s. Give --to a directory that does not exist yet", directory,
            g_strerror(errno));
        return STATUS_ERROR;
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        g_autofree char *path = json_get_path(json_array_get(rows, i)), *place = make_place(directory, path);
        if (!copy_out(checkout, json_array_get(rows, i), place))
            return STATUS_ERROR;
    }
    return STATUS_DONE;
}

int command_restore(char **arguments)
{
    g_autofree char *directory = NULL;
    const GOptionEntry options[] = {
        OPTION_TEXT("to", &directory, "Copy the versions into this new directory, and leave the tree alone",
                    "DIRECTORY"),
        {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 1, G_MAXUINT);
    prctl(PR_SET_NAME, RESTORING);
    AUTO_CHECKOUT checkout;
    g_autoptr(json_t) rows =
        checkout_open(&checkout, given + 1, NEED_STATE) ? plan(&checkout, given[0], directory != NULL) : NULL;
    if (!rows)
        return STATUS_ERROR;
    return directory ? copy_to(&checkout, rows, directory) : put_files(&checkout, rows);
}
