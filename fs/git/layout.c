#include "fs/git/layout.h"

#include "fs/git/repository.h"
#include "fs/util/path.h"

#include <fnmatch.h>

static bool has(const struct tree *tree, const char *path, const char *end, const char *name)
{
    g_autofree char *entry = g_strdup_printf("%.*s/%s", (int)(end - path), path, name);
    struct stat file;
    return tree_stat(tree, entry, &file) == 0;
}

/* A submodule's name has any number of components, and they may be called "objects" or "refs". */
static const char *past_submodule(const struct tree *tree, const char *path, const char *name)
{
    for (const char *slash = strchr(name, '/'); (slash = strchr(slash + 1, '/'));)
        if (has(tree, path, slash, "HEAD") && has(tree, path, slash, "refs"))
            return slash + 1;
    return NULL;
}

static const char *name_in_git_directory(const struct tree *tree, const char *path)
{
    const char *name = path + strlen(path);
    for (const char *at = path; at; at = strchr(at, '/') ? strchr(at, '/') + 1 : NULL)
        if (g_ascii_strncasecmp(at, ".git/", 5) == 0)
            name = at + 5;
    for (const char *deeper = name; deeper;) {
        name = deeper;
        const char *slash = g_str_has_prefix(name, "worktrees/") ? strchr(strchr(name, '/') + 1, '/') : NULL;
        deeper = g_str_has_prefix(name, "modules/") ? past_submodule(tree, path, name)
                 : slash                            ? slash + 1
                                                    : NULL;
    }
    return name;
}

static enum git_kind kind_of(const char *name)
{
    static const struct {
        const char *pattern;
        enum git_kind kind;
    } kinds[] = {
        {"*.lock", KIND_LOCK_FILE},
        {"objects/*tmp_*", KIND_TEMPORARY},
        {"objects/*.tmp-*", KIND_TEMPORARY},
        {"sharedindex_*", KIND_TEMPORARY},
        {"objects/*", KIND_OBJECT},
        {"lfs/objects/*", KIND_OBJECT},
        {"sharedindex.*", KIND_OBJECT},
        {"HEAD", KIND_REF},
        {"refs/*", KIND_REF},
        {"logs/*", KIND_REF},
        {"packed-refs", KIND_REF},
        {"reftable/*", KIND_REF},
        {"shallow", KIND_REF},
        {"index", KIND_INDEX},
        {"*_EDITMSG", KIND_MESSAGE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (fnmatch(kinds[i].pattern, name, 0) == 0)
            return kinds[i].kind;
    return KIND_OTHER;
}

struct git_file git_file_at(const struct tree *tree, const char *path)
{
    if (!is_git_path(path))
        return (struct git_file){KIND_WORK_TREE, 0};
    const char *name = name_in_git_directory(tree, path);
    return (struct git_file){kind_of(name), (size_t)(name - path)};
}

bool is_head_or_branch(const char *ref)
{
    return same(ref, "HEAD") || path_within(ref, "refs/heads");
}
