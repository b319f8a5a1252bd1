/* Ignore files that are not fully in use, and rules that switch locking off. Read as a daemon reads them. */
#include "fs/cli/bounded.h"
#include "fs/cli/doctor/doctor.h"
#include "fs/git/exempt.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/git/tracked.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <fts.h>

struct place {
    const char *root, *git_dir;
};

struct findings {
    GString *lines; /* one problem each, escaped */
    bool any_exempt, any_locks;
};

static void add_line(struct findings *findings, const struct tree *tree, const char *problem)
{
    g_autofree char *line = g_strdup_printf("in %s, %s", tree->root, problem);
    g_autofree char *escaped = text_escape(line);
    g_string_append_printf(findings->lines, "%s\n", escaped);
}

static void weigh(struct findings *findings, const char *path)
{
    if (findings->any_locks || is_rules_file(path))
        return;
    *(is_exempt(path) ? &findings->any_exempt : &findings->any_locks) = true;
}

static void walk_tree(const struct tree *tree, struct findings *findings)
{
    FTS *walk =
        fts_open((char *[]){tree->root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        const char *path = path_within(entry->fts_path, tree->root);
        if (entry->fts_info == FTS_D && (is_git_path(path) || same(path, ".axis") || !exempt_reads_in(path)))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP && !tree->git_dir)
            weigh(findings, path);
        for (char *problem; (problem = exempt_problem()); g_free(problem))
            add_line(findings, tree, problem);
    }
    if (walk)
        fts_close(walk);
}

/* Runs in a process of its own, which ends with it. */
static char *find_problems(const void *data)
{
    const struct place *place = data;
    static struct tree tree;
    tree = (struct tree){.root = g_strdup(place->root), .git_dir = g_strdup(place->git_dir), .prefix = ""};
    tree.root_fd = tree.repo_fd = open(tree.root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    tree.git_fd = tree.git_dir ? open(tree.git_dir, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    repositories_start(&tree);
    git_start(&tree, true);
    exempt_start(&tree);

    struct findings findings = {.lines = g_string_new(NULL)};
    walk_tree(&tree, &findings);
    g_autoptr(GString) tracked = tree.git_dir ? GIT("", "ls-files", "-z") : NULL;
    if (tracked) {
        tracked_prime(false);
        FOR_EACH_ITEM (path, tracked)
            weigh(&findings, path);
    }
    if (findings.any_exempt && !findings.any_locks)
        add_line(&findings, &tree,
                 ".axisignore exempts every tracked file, so none takes a lock. Remove the rule that is too "
                 "broad");
    return g_string_free(findings.lines, false);
}

void check_rules(const char *root, const char *git_dir)
{
    /* glib aborts if it has to start git without /dev/null. */
    g_autofree char *found =
        access("/dev/null", F_OK) == 0 ? run_bounded(find_problems, &(struct place){root, git_dir}) : NULL;
    if (!found) {
        doctor_note("the ignore files of %s were not checked: that took too long, or git could not start",
                    root);
        return;
    }
    if (!*found)
        doctor_well("the ignore files of %s are fully in use", root);
    g_auto(GStrv) lines = g_strsplit(found, "\n", -1);
    for (char **line = lines; *line && **line; line++)
        doctor_problem("%s", *line);
}
