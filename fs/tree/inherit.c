/* Passing an open tree on to the process that takes the mount over. */
#include "fs/handover/facts.h"
#include "fs/tree/tree.h"
#include "fs/util/text.h"

void tree_bequeath(const struct tree *tree, const struct lockdb *db)
{
    struct lockdb_tenure tenure = lockdb_tenure(db);
    g_autofree char *mount = g_strdup_printf("%" G_GINT64_FORMAT, tenure.mount);
    fact_note("root", tree->root, tree->root_fd);
    fact_note("repo", tree->repo, tree->repo_fd);
    fact_note("git directory", tree->git_dir, tree->git_fd);
    fact_note("state", tree->state, tree->state_fd);
    fact_note("state path", tree->state_path, -1);
    fact_note("prefix", tree->prefix, -1);
    fact_note("disk folds", tree->disk_folds ? "" : NULL, -1);
    fact_note("mount", mount, tenure.directory);
    fact_note("critical section", NULL, tenure.flock);
}

void tree_inherit(struct tree *tree)
{
    g_autofree char *prefix = fact_text("prefix"), *folds = fact_text("disk folds");
    *tree = (struct tree){.root = fact_text("root"),
                          .repo = fact_text("repo"),
                          .git_dir = fact_text("git directory"),
                          .state = fact_text("state"),
                          .root_fd = fact_fd("root"),
                          .repo_fd = fact_fd("repo"),
                          .git_fd = fact_fd("git directory"),
                          .state_fd = fact_fd("state"),
                          .state_path = fact_text("state path"),
                          .prefix = text_intern(prefix),
                          .disk_folds = folds};
    fstat(tree->state_fd, &tree->state_file);
    tree_follow(tree);
}

int tree_inherit_state(const struct tree *tree, struct lockdb_options options, struct lockdb **db, char **why)
{
    g_autofree char *mount = fact_text("mount");
    struct lockdb_tenure tenure = {g_ascii_strtoll(mount, NULL, 10), fact_fd("mount"),
                                   fact_fd("critical section")};
    options.directory = tenure.directory;
    options.inherited = &tenure;
    return tree_open_store(tree, options, db, why);
}
