#include "fs/cli/work/checkout.h"

#include "fs/cli/paths.h"
#include "fs/git/program.h"
#include "fs/util/path.h"

#include <ftw.h>
#include <stdio.h>

static bool is_inner_repository(const struct checkout *checkout, const char *directory)
{
    g_autofree char *entry = g_build_filename(checkout->root, directory, ".git", NULL);
    AUTO_FD fd = open(entry, O_PATH | O_CLOEXEC);
    struct stat file;
    return fstat(fd, &file) == 0 && (S_ISREG(file.st_mode) || is_git_directory(fd));
}

/* As git does, the commands act on the worktree or submodule that the user is in. */
static char *find_inner(const struct checkout *checkout)
{
    g_autofree char *here = NULL;
    char *directory =
        checkout->has_git && path_resolve(".", &here) == 0 ? link_path(&checkout->link, here) : NULL;
    while (directory && *directory && !is_inner_repository(checkout, directory))
        *(strrchr(directory, '/') ?: directory) = '\0';
    return directory ?: g_strdup("");
}

bool checkout_open(struct checkout *checkout, char **paths, enum link_need need)
{
    struct link *link = &checkout->link;
    *checkout = (struct checkout){NO_LINK, .environment = g_get_environ()};
    if (!link_open(link, paths[0], need) || !(checkout->paths = link_entries(link, paths)))
        return false;
    link_prepare_work(link);
    checkout->root = *link->prefix ? link->root : link->point;
    checkout->has_git =
        link->tree ? link->tree->git_dir != NULL : json_object_get(link->about, "git") != NULL;
    /* A hook has these, and they would point git elsewhere or change what a path means. */
    static const char *const dropped[] = {"GIT_DIR",
                                          "GIT_WORK_TREE",
                                          "GIT_INDEX_FILE",
                                          "GIT_LITERAL_PATHSPECS",
                                          "GIT_GLOB_PATHSPECS",
                                          "GIT_ICASE_PATHSPECS"};
    for (size_t i = 0; i < G_N_ELEMENTS(dropped); i++)
        git_setenv(checkout, dropped[i], NULL);
    git_setenv(checkout, PLAIN_GIT, "1");
    checkout->inner = find_inner(checkout);
    checkout->top = path_join(checkout->root, checkout->inner);
    return true;
}

static int remove_entry(const char *path, const struct stat *file G_GNUC_UNUSED, int type G_GNUC_UNUSED,
                        struct FTW *place G_GNUC_UNUSED)
{
    remove(path);
    return 0;
}

void checkout_close(struct checkout *checkout)
{
    if (checkout->scratch)
        nftw(checkout->scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    link_close(&checkout->link);
    json_decref(checkout->paths);
    g_strfreev(checkout->environment);
    g_free(checkout->inner);
    g_free(checkout->top);
    g_free(checkout->scratch);
    g_free(checkout->caller);
}

bool checkout_covers(const struct checkout *checkout, const char *path)
{
    for (size_t i = 0; i < json_array_size(checkout->paths); i++) {
        g_autofree char *given = json_get_path(json_array_get(checkout->paths, i));
        if (path_within(path, given))
            return true;
    }
    return json_array_size(checkout->paths) == 0;
}

char *checkout_scratch(struct checkout *checkout, const char *name)
{
    g_autoptr(GError) error = NULL;
    if (!checkout->scratch && !(checkout->scratch = g_dir_make_tmp("axisfs-XXXXXX", &error)))
        say("%s. Set TMPDIR to a directory that can be written", error->message);
    return checkout->scratch ? path_join(checkout->scratch, name) : NULL;
}

int checkout_ask(struct checkout *checkout, json_t *given, json_t *rows)
{
    g_autoptr(json_t) request = given;
    size_t start = 0;
    do {
        json_t *paths = json_array();
        for (size_t i = start; i < MIN(start + LOCKDB_PAGE, json_array_size(rows)); i++) {
            g_autofree char *path = json_get_path(json_array_get(rows, i));
            json_array_append_new(paths, json_set_path(json_object(), path));
        }
        json_object_set_new(request, "paths", paths);
        g_autoptr(json_t) reply = link_ask(&checkout->link, json_incref(request));
        int status = reply_report(reply);
        if (status != STATUS_DONE)
            return status;
        const json_t *answers = json_object_get(reply, "result");
        for (size_t i = 0; i < json_array_size(answers); i++)
            json_object_update(json_array_get(rows, start + i), json_array_get(answers, i));
        checkout->caller = checkout->caller ?: g_strdup(json_text(reply, "caller"));
    } while ((start += LOCKDB_PAGE) < json_array_size(rows));
    return STATUS_DONE;
}
