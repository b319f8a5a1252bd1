#include "fs/git/program.h"
#include "fs/git/orphans.h"
#include "fs/git/owner.h"
#include "fs/git/repository.h"
#include "fs/handover/facts.h"
#include "fs/util/path.h"

#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

enum { TIME_LIMIT = 30000, PAUSE = 1500 };
#define PASSED_FD 3

/* Constant after git_start. */
static const struct tree *tree;
static char *program;
static bool switches_user;
static const char *problem;

static _Atomic int64_t paused_until;

static void become(void *data)
{
    const struct git_user *user = data;
    if (setgroups(0, NULL) < 0 || setgid(user->gid) < 0 || setuid(user->uid) < 0)
        _exit(126);
}

static GStrv make_environment(const struct git_user *user)
{
    /* These would point git at another repository, or name it as an agent. */
    static const char *const dropped[] = {
        "GIT_DIR",        "GIT_WORK_TREE", "GIT_INDEX_FILE",     "GIT_OBJECT_DIRECTORY",
        "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
        "AXIS_AGENT_ID",  "AXIS_SUBAGENT"};
    GStrv variables =
        user->uid ? g_environ_setenv(NULL, "PATH", g_getenv("PATH") ?: "/usr/bin", true) : g_get_environ();
    for (size_t i = 0; i < G_N_ELEMENTS(dropped); i++)
        variables = g_environ_unsetenv(variables, dropped[i]);
    variables = g_environ_setenv(variables, PLAIN_GIT, "1", true);
    return user->home ? g_environ_setenv(variables, "HOME", user->home, true) : variables;
}

void git_start(const struct tree *served, bool as_owner)
{
    tree = served;
    switches_user = as_owner && geteuid() == 0;
    orphans_start();
    if (facts_are_known()) {
        program = fact_text("git");
        problem = fact_text("git's problem");
        return;
    }
    program = g_find_program_in_path("git");
    if (!program) {
        problem = "git is not installed";
    } else if (tree->git_dir) {
        g_autoptr(GString) answer = GIT("", "rev-parse", "--show-toplevel");
        if (!answer)
            problem = "git does not accept this repository (see: git status)";
    }
    fact_note("git", program, -1);
    fact_note("git's problem", problem, -1);
}

bool git_works(const char **why)
{
    if (why)
        *why = problem;
    return !problem;
}

void git_pause(void)
{
    paused_until = lockdb_now() + PAUSE;
}

bool git_is_paused(void)
{
    return lockdb_now() < paused_until;
}

void git_resume(void)
{
    paused_until = 0;
}

static GString *collect(int fd, int64_t deadline)
{
    g_autoptr(GString) output = g_string_new(NULL);
    for (char buffer[16384]; lockdb_now() < deadline && !git_is_paused();) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 100) <= 0)
            continue;
        ssize_t size = read(fd, buffer, sizeof buffer);
        if (size <= 0)
            return size == 0 ? g_steal_pointer(&output) : NULL;
        g_string_append_len(output, buffer, size);
    }
    return NULL;
}

/* `passed`, unless it is negative, becomes the child's PASSED_FD. */
static GString *run(GStrv command, GStrv variables, struct git_user *user, int passed, int64_t deadline)
{
    GPid child;
    AUTO_FD stream = -1;
    /* Leaving descriptors open lets GLib spawn without a fork. Another user must get none of root's. */
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES | G_SPAWN_STDERR_TO_DEV_NULL |
                        (user->uid ? 0 : G_SPAWN_LEAVE_DESCRIPTORS_OPEN);
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)command, (const char *const *)variables,
                                          flags, user->uid ? become : NULL, user, orphans_await(), -1, -1,
                                          &passed, &(int){PASSED_FD}, passed >= 0, &child, NULL, &stream,
                                          NULL, NULL))
        return NULL;
    g_autoptr(GString) output = collect(stream, deadline);
    if (!output)
        kill(child, SIGKILL);
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status == 0 ? g_steal_pointer(&output) : NULL;
}

static GStrv finish_command(GStrvBuilder *builder, const char *const *arguments, const GPtrArray *more)
{
    g_strv_builder_addv(builder, (const char **)arguments);
    for (unsigned i = 0; more && i < more->len; i++)
        g_strv_builder_add(builder, more->pdata[i]);
    return g_strv_builder_end(builder);
}

GString *git_run(const char *directory, const char *index, const char *const *arguments,
                 const GPtrArray *paths)
{
    g_assert(!rank_is_held(RANK_SECTION));
    g_autofree char *root = fd_location(tree->root_fd);
    if (problem || !root || git_is_paused())
        return NULL;
    /* -C, because a child that changed directory before exec would enter the mount holding /dev/fuse. */
    g_autofree char *place = path_join(root, directory);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, program, "-C", place, "--no-optional-locks", "--literal-pathspecs", "-c",
                            "core.fsmonitor=", NULL);
    struct git_user user = switches_user ? git_user_for(tree, directory) : (struct git_user){0};
    g_autofree char *trusted = g_strconcat("safe.directory=", *directory ? place : root, NULL);
    if (user.stands_in)
        g_strv_builder_add_many(builder, "-c", trusted, NULL);
    g_auto(GStrv) command = finish_command(builder, arguments, paths);
    g_auto(GStrv) variables = make_environment(&user);
    g_free(user.home);
    if (index) {
        g_autofree char *file = path_join(root, index);
        variables = g_environ_setenv(variables, "GIT_INDEX_FILE", file, true);
    }
    return run(command, variables, &user, -1, lockdb_now() + TIME_LIMIT);
}

GString *git_run_beneath(int64_t deadline, const char *const *arguments, const GPtrArray *more)
{
    g_assert(!rank_is_held(RANK_SECTION));
    AUTO_FD common = repository_open_common("");
    if (problem || common < 0 || git_is_paused())
        return NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    /* A partial clone would fetch what it lacks. */
    g_strv_builder_add_many(builder, program, "--bare", "--git-dir=/proc/self/fd/" G_STRINGIFY(PASSED_FD),
                            "--literal-pathspecs", "--no-replace-objects", "-c", "protocol.allow=never",
                            NULL);
    g_auto(GStrv) command = finish_command(builder, arguments, more);
    struct git_user user = switches_user ? git_user_for(tree, "") : (struct git_user){0};
    /* For includeIf, git would look up the directory's path. */
    g_auto(GStrv) variables =
        g_environ_setenv(make_environment(&user), "GIT_CONFIG_GLOBAL", "/dev/null", true);
    variables = g_environ_setenv(variables, "GIT_CONFIG_NOSYSTEM", "1", true);
    g_free(user.home);
    return run(command, variables, &user, common, deadline ?: lockdb_now() + TIME_LIMIT);
}

char *git_line(GString *output)
{
    if (output && g_str_has_suffix(output->str, "\n"))
        g_string_truncate(output, output->len - 1);
    return output ? g_string_free(output, false) : NULL;
}
