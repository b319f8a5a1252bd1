/* Running git as the user who typed the command, with that user's settings. */
#include "fs/cli/work/checkout.h"
#include "fs/util/path.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

bool git_is_there(const struct checkout *checkout, const char *command)
{
    if (!checkout->has_git)
        say("axisfs %s needs git, and %s is no git repository. axisfs status and discard work without it",
            command, checkout->root);
    return checkout->has_git;
}

void git_setenv(struct checkout *checkout, const char *name, const char *value)
{
    checkout->environment = value ? g_environ_setenv(checkout->environment, name, value, true)
                                  : g_environ_unsetenv(checkout->environment, name);
}

static volatile sig_atomic_t awaited;

static void pass_on(int number)
{
    kill(awaited, number);
}

static bool await(GPid child, int stream, GString *output)
{
    /* Ctrl-C and a caller's time limit are git's to act on. We still have to tidy up. */
    awaited = child;
    sighandler_t interrupt = signal(SIGINT, SIG_IGN), terminate = signal(SIGTERM, pass_on),
                 hang_up = signal(SIGHUP, pass_on);
    g_autoptr(GString) text = output ? read_all(stream, SIZE_MAX) : NULL;
    if (text)
        g_string_append_len(output, text->str, (gssize)text->len);
    /* Until it is reaped, the id is still git's. */
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT));
    signal(SIGINT, interrupt);
    signal(SIGTERM, terminate);
    signal(SIGHUP, hang_up);
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0 || (!output && WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE);
}

bool git_call(const struct checkout *checkout, const GString *input, GString *output,
              const char *const *arguments)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "git", "-C", checkout->top, NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    AUTO_FD source = memfd_create("input", MFD_CLOEXEC);
    AUTO_FD stream = -1;
    int failure = checked(source) < 0 ? -errno : input ? write_all(source, input->str, input->len) : 0;
    g_autoptr(GError) error = NULL;
    GPid child;
    fflush(stdout);
    lseek(source, 0, SEEK_SET);
    if (!failure && g_spawn_async_with_pipes_and_fds(
                        NULL, (const char *const *)command, (const char *const *)checkout->environment,
                        G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, source, -1, -1, NULL,
                        NULL, 0, &child, NULL, output ? &stream : NULL, NULL, &error))
        return await(child, stream, output);
    say("cannot run git: %s", error ? error->message : g_strerror(-failure));
    return false;
}

char *git_answer(const struct checkout *checkout, const char *const *arguments)
{
    g_autoptr(GString) output = g_string_new(NULL);
    return git_call(checkout, NULL, output, arguments) && output->len
               ? g_strndup(output->str, output->len - 1)
               : NULL;
}

char *git_name(const struct checkout *checkout, const json_t *row)
{
    g_autofree char *path = json_get_path(row);
    return g_strdup(path_within(path, checkout->inner) ?: path);
}

GString *git_paths(const struct checkout *checkout, const json_t *rows, const char *prefix,
                   const char *change)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        g_autofree char *path = git_name(checkout, json_array_get(rows, i));
        if (!change || same(json_text(json_array_get(rows, i), "change"), change))
            g_string_append_c(g_string_append(g_string_append(list, prefix), path), '\0');
    }
    return list;
}

/* Neither may a temporary index leave a shared one in the repository, nor is it any hook's business. */
#define QUIETLY "-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null", "-c", "core.safecrlf=false"

char *git_set_apart(struct checkout *checkout)
{
    g_autofree char *index = checkout_scratch(checkout, "index");
    g_autofree char *real =
        GIT_ANSWER(checkout, "rev-parse", "--path-format=absolute", "--git-path", "objects");
    if (!index || !real)
        return NULL;
    g_autofree char *objects = checkout_scratch(checkout, "objects"), *info = path_join(objects, "info");
    g_autofree char *alternates = path_join(info, "alternates");
    g_autoptr(GError) error = NULL;
    g_mkdir_with_parents(info, 0700);
    if (!g_file_set_contents_full(alternates, real, -1, G_FILE_SET_CONTENTS_NONE, 0600, &error)) {
        say("%s", error->message);
        return NULL;
    }
    git_setenv(checkout, "GIT_INDEX_FILE", index);
    git_setenv(checkout, "GIT_OBJECT_DIRECTORY", objects);
    g_autofree char *tree = GIT_ANSWER(checkout, "rev-parse", "-q", "--verify", "HEAD^{tree}")
                                ?: GIT_ANSWER(checkout, "hash-object", "-t", "tree", "--stdin");
    return tree && GIT_CALL(checkout, NULL, NULL, QUIETLY, "read-tree", tree) ? g_steal_pointer(&tree) : NULL;
}

bool git_stage(const struct checkout *checkout, const json_t *rows)
{
    g_autoptr(GString) gone = git_paths(checkout, rows, "", "deleted"),
                       there = git_paths(checkout, rows, "", "modified");
    g_autoptr(GString) added = git_paths(checkout, rows, "", "added");
    g_string_append_len(there, added->str, (gssize)added->len);
    return (!gone->len ||
            GIT_CALL(checkout, gone, NULL, QUIETLY, "update-index", "--force-remove", "-z", "--stdin")) &&
           (!there->len || GIT_CALL(checkout, there, NULL, QUIETLY, "update-index", "--add", "--remove",
                                    "--replace", "-z", "--stdin"));
}
