#include "fs/cli/commands.h"
#include "fs/cli/options.h"
#include "fs/cli/work/checkout.h"
#include "fs/git/program.h"
#include "fs/util/path.h"

/* Which of the rows' files are in no index yet. */
static GString *untracked_paths(const struct checkout *checkout, const json_t *rows)
{
    g_autoptr(json_t) untracked = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_object_get(json_array_get(rows, i), "untracked"))
            json_array_append(untracked, json_array_get(rows, i));
    return git_paths(checkout, untracked, LITERALLY, NULL);
}

static bool commit_here(const struct checkout *checkout, const json_t *rows, const char *message)
{
    g_autoptr(GString) paths = git_paths(checkout, rows, LITERALLY, NULL),
                       untracked = untracked_paths(checkout, rows);
    if (untracked->len && !GIT_CALL(checkout, untracked, NULL, "add", "--intent-to-add", FROM_INPUT))
        return false;
    if (GIT_CALL(checkout, paths, NULL, "commit", "--only", "-m", message, FROM_INPUT))
        return true;
    if (untracked->len)
        GIT_CALL(checkout, untracked, NULL, "rm", "--cached", "--quiet", "--force", "--ignore-unmatch",
                 FROM_INPUT);
    return false;
}

/* A hook that sets unstaged changes aside must not find any: they are others', or the checked-out branch's.
 */
static bool hide_the_rest(const struct checkout *checkout, const json_t *rows)
{
    g_autoptr(GString) all = g_string_new(NULL), rest = g_string_new(NULL),
                       own = git_paths(checkout, rows, "", NULL);
    g_autoptr(GHashTable) shown = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_ITEM (path, own)
        g_hash_table_add(shown, (char *)path);
    if (!GIT_CALL(checkout, NULL, all, "ls-files", "-z"))
        return false;
    FOR_EACH_ITEM (path, all)
        if (!g_hash_table_contains(shown, path))
            g_string_append_len(rest, path, (gssize)strlen(path) + 1);
    return GIT_CALL(checkout, rest, NULL, "-c", "core.hooksPath=/dev/null", "update-index", "--skip-worktree",
                    "-z", "--stdin");
}

/* Whether a file has become a directory, or a directory a file. `git commit --only` fails at that. */
static bool has_changed_kind(const struct checkout *checkout, const json_t *rows)
{
    g_autoptr(GString) gone = git_paths(checkout, rows, "", "deleted");
    FOR_EACH_ITEM (path, gone) {
        g_autofree char *place = path_join(checkout->top, path);
        struct stat file;
        if (lstat(place, &file) == 0 ? S_ISDIR(file.st_mode) : errno == ENOTDIR)
            return true;
    }
    return false;
}

/* Commits these files alone, in the index that git has been given. */
static bool commit_apart(const struct checkout *checkout, const json_t *rows, const char *message)
{
    return GIT_CALL(checkout, NULL, NULL, "read-tree", "HEAD") && git_stage(checkout, rows) &&
           hide_the_rest(checkout, rows) &&
           GIT_CALL(checkout, NULL, NULL, "commit", "--untracked-files=no", "-m", message);
}

static bool commit_by_index(struct checkout *checkout, const json_t *rows, const char *message)
{
    g_autofree char *unfinished =
        GIT_ANSWER(checkout, "rev-parse", "-q", "--verify", "MERGE_HEAD")
            ?: GIT_ANSWER(checkout, "rev-parse", "-q", "--verify", "CHERRY_PICK_HEAD");
    if (unfinished) {
        say("nothing was committed: a merge or a cherry-pick is unfinished. See: git status");
        return false;
    }
    g_autofree char *index = checkout_scratch(checkout, "index");
    git_setenv(checkout, "GIT_INDEX_FILE", index);
    bool done = index && commit_apart(checkout, rows, message);
    git_setenv(checkout, "GIT_INDEX_FILE", NULL);
    if (done && !git_stage(checkout, rows))
        say("the commit was made, but the index does not have it yet. Stage its files with git add");
    return done;
}

/* A linked worktree gives the branch a HEAD and an index of its own. Its files are those of the checkout. */
static bool commit_in(struct checkout *checkout, const char *worktree, const json_t *rows,
                      const char *message)
{
    g_autofree char *git_dir = GIT_ANSWER(checkout, "-C", worktree, "rev-parse", "--absolute-git-dir");
    if (!git_dir)
        return false;
    git_setenv(checkout, "GIT_DIR", git_dir);
    git_setenv(checkout, "GIT_WORK_TREE", checkout->top);
    bool done = commit_apart(checkout, rows, message);
    git_setenv(checkout, "GIT_DIR", NULL);
    git_setenv(checkout, "GIT_WORK_TREE", NULL);
    return done;
}

/* A rebase that has stopped has taken commits out of HEAD that the files of others still build on. */
static char *checked_out_tip(const struct checkout *checkout)
{
    g_autofree char *git_dir = GIT_ANSWER(checkout, "rev-parse", "--absolute-git-dir");
    g_autofree char *file = path_join(git_dir ?: "", "rebase-merge/orig-head"), *start = NULL;
    bool stopped = git_dir && g_file_get_contents(file, &start, NULL, NULL);
    return GIT_ANSWER(checkout, "rev-parse", "-q", "--verify", stopped ? g_strchomp(start) : "HEAD");
}

static bool commit_to_branch(struct checkout *checkout, const json_t *rows, const char *message,
                             const char *branch)
{
    g_autofree char *ref = g_strconcat("refs/heads/", branch, NULL);
    g_autofree char *current = GIT_ANSWER(checkout, "symbolic-ref", "-q", "HEAD");
    if (*branch == '-' || !GIT_CALL(checkout, NULL, NULL, "check-ref-format", ref)) {
        say("\"%s\" is not a name that git takes for a branch", branch);
        return false;
    }
    if (same(ref, current)) {
        say("%s is the branch that is checked out. To commit to it, leave out --branch", branch);
        return false;
    }
    g_autofree char *tip = GIT_ANSWER(checkout, "rev-parse", "-q", "--verify", ref);
    g_autofree char *head = checked_out_tip(checkout);
    if (!tip && !head) {
        say("%s cannot be made from HEAD, which has no commit yet. Leave out --branch for the first", branch);
        return false;
    }
    g_autofree char *worktree = checkout_scratch(checkout, "axisfs-commit");
    if (!worktree ||
        !(tip ? GIT_CALL(checkout, NULL, NULL, "worktree", "add", "-q", "--no-checkout", worktree, branch)
              : GIT_CALL(checkout, NULL, NULL, "worktree", "add", "-q", "--no-checkout", "--no-track", "-b",
                         branch, worktree, head)))
        return false;
    g_autofree char *start = GIT_ANSWER(checkout, "rev-parse", "-q", "--verify", ref);
    bool done = commit_in(checkout, worktree, rows, message);
    GIT_CALL(checkout, NULL, NULL, "worktree", "remove", "--force", worktree);
    if (!done && !tip && start)
        GIT_CALL(checkout, NULL, NULL, "update-ref", "-d", ref, start);
    return done;
}

int command_commit(char **arguments)
{
    g_autofree char *name = NULL, *branch = NULL;
    g_auto(GStrv) paragraphs = NULL;
    const GOptionEntry options[] = {
        OPTION_TEXT("agent", &name, "Whose work (default: the caller's)", "NAME"),
        OPTION_TEXT("branch", &branch, "Commit on top of this branch, and leave the checkout alone",
                    "BRANCH"),
        {"message", 'm', 0, G_OPTION_ARG_FILENAME_ARRAY, &paragraphs, "The commit's message", "MESSAGE"},
        {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 0, G_MAXUINT);
    check_agent_option(name);
    if (!paragraphs)
        usage_error("a commit needs a message: -m MESSAGE");
    AUTO_CHECKOUT checkout;
    if (!checkout_open(&checkout, given, NEED_STATE) || !git_is_there(&checkout, "commit"))
        return STATUS_ERROR;
    g_autoptr(json_t) rows = work_of(&checkout, name, false);
    if (rows && json_array_size(rows) == 0)
        say("%s has nothing to commit%s. For the owners, run: axisfs status", name ?: checkout.caller,
            *given ? " there" : "");
    if (json_array_size(rows) == 0)
        return STATUS_ERROR;
    int status = checkout_ask(&checkout,
                              json_pack("{ss sb sb}", "do", "check", "record", true, "commits", true), rows);
    if (status != STATUS_DONE)
        return status;
    /* In the caller's own view, a hook that sets unstaged changes aside meets none of others'. */
    if (!name || same(name, checkout.caller))
        git_setenv(&checkout, PLAIN_GIT, NULL);
    g_autofree char *message = g_strjoinv("\n\n", paragraphs);
    bool done = branch                              ? commit_to_branch(&checkout, rows, message, branch)
                : has_changed_kind(&checkout, rows) ? commit_by_index(&checkout, rows, message)
                                                    : commit_here(&checkout, rows, message);
    return done ? STATUS_DONE : STATUS_ERROR;
}
