/* Beginning and ending to share. */
#include "fs/git/program.h"
#include "fs/share/parts.h"

enum { MOST_NAMED = 10, LONGEST_PROJECT = 200 };

/* Never a remote's URL, which has many spellings. */
static char *derive_project(char **why)
{
    g_autofree char *shallow = git_line(GIT("", "rev-parse", "--is-shallow-repository"));
    char *root = same(shallow, "false") ? git_line(GIT("", "--no-replace-objects", "rev-list",
                                                       "--first-parent", "--max-parents=0", "HEAD", "--"))
                                        : NULL;
    if (!root)
        explain(why, -EINVAL,
                "a project is known by its first commit, which %s. Name it, alike in every clone, with "
                "--project NAME",
                same(shallow, "true") ? "a shallow clone lacks" : "this clone does not have yet");
    return root;
}

/* Two clones that took themselves for different projects would both be granted everything. */
static int check_known(const char *project, const GPtrArray *projects, char **why)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; projects && i < projects->len; i++) {
        const char *name = *(char **)projects->pdata[i];
        if (same(name, project))
            return 0;
        if (i <= MOST_NAMED)
            g_string_append_printf(names, "%s%s", i ? ", " : "", i < MOST_NAMED ? name : "...");
    }
    return explain(why, -ENOENT,
                   "the server does not know the project %s. It knows %s. %s --new to begin this one",
                   project, names->len ? names->str : "none",
                   names->len ? "Join one with --project NAME, or give" : "Give");
}

static int check_project(const struct choice *choice, char **why)
{
    struct shared_link *link;
    g_autoptr(GPtrArray) projects = NULL;
    int error = link_make(choice, false, 0, &link) ?: shared_projects(link, &projects);
    shared_close(link);
    if (error && error != -ENOENT && error != -EPROTONOSUPPORT)
        return explain(why, error, "%s", shared_why());
    /* An earlier format is upgraded on the way in. */
    return error == -EPROTONOSUPPORT ? 0 : check_known(choice->project, projects, why);
}

/* Does what a mount will, so that a missing privilege shows now. */
static int enrol(const struct choice *choice, bool is_new, char **why)
{
    AUTO_MEMBER member = member_at(choice, "");
    AUTO_POSITION position = position_of(&member);
    struct shared_link *link;
    g_autoptr(GPtrArray) projects = NULL;
    int error = link_make(choice, true, 0, &link) ?: is_new ? 0 : shared_projects(link, &projects);
    int unknown = error || is_new ? 0 : check_known(choice->project, projects, why);
    if (!error && !unknown)
        error = shared_enrol(link, &position.tree);
    shared_close(link);
    return error ? explain(why, error, "%s", shared_why()) : unknown;
}

/* With `ids`, only those trees. */
static void withdraw(const struct choice *choice, GHashTable *ids, char **why)
{
    struct shared_link *link = NULL;
    g_autoptr(GPtrArray) trees = NULL;
    int error = choice->problem ? 0 : link_make(choice, false, 0, &link) ?: shared_trees(link, choice->project, &trees);
    for (unsigned i = 0; !error && trees && i < trees->len; i++) {
        char **tree = trees->pdata[i];
        if (same(tree[TREE_CLONE], choice->clone) && (!ids || g_hash_table_contains(ids, tree[TREE_ID])))
            error = shared_leave(link, choice->project, tree[TREE_ID], false);
    }
    if (error)
        explain(why, 0,
                "warning: this repository's shared locks stay until they run out or are forced, because %s",
                shared_why());
    shared_close(link);
}

static int check_arguments(const char *where, const char *project, char **why)
{
    const char *problem = NULL;
    if (!guard.tree->git_dir || !git_works(&problem))
        return explain(why, -EINVAL, "sharing needs git, and %s",
                       problem ?: "this tree is no git repository");
    if (!same(where, WORKTREES) && (problem = shared_check_uri(where)))
        return explain(why, -EINVAL, "%s", problem);
    if (project && (!*project || strlen(project) > LONGEST_PROJECT))
        return explain(why, -EINVAL, "a project's name has 1 to %d bytes", LONGEST_PROJECT);
    return 0;
}

int sharing_join(const char *where, const char *project, bool is_new, char **why)
{
    bool local = same(where, WORKTREES);
    int error = check_arguments(where, project, why);
    g_autofree char *name = error ? NULL : g_strdup(local ? WORKTREES : project) ?: derive_project(why);
    if (!name)
        return -EINVAL;
    const struct choice *before = choice_read();
    bool stays = before && same(before->where, where) && same(before->project, name);
    g_autofree char *salt = stays ? g_strdup(before->salt) : g_uuid_string_random();
    struct choice choice = choice_new(where, name, salt);
    error = (local || is_new ? 0 : check_project(&choice, why)) ?: enrol(&choice, local || is_new, why);
    if (error || stays || (error = choice_write(&choice, why)))
        return error;
    /* It may be the same store under another URI. */
    g_autoptr(GHashTable) ids = before ? worktree_ids(before) : NULL;
    if (ids)
        withdraw(before, ids, why);
    return 0;
}

int sharing_leave(char **why)
{
    const struct choice *before = choice_read();
    int error = before ? choice_write(NULL, why) : 0;
    if (before && !error)
        withdraw(before, NULL, why);
    return error;
}
