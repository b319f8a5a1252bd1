/* Which work tree a file belongs to, and its key there. */
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/share/parts.h"

#include <limits.h>

static char *machine;

static void name_machine(void)
{
    g_autofree char *installed = NULL;
    g_file_get_contents("/etc/machine-id", &installed, NULL, NULL);
    machine = g_strconcat(g_get_host_name(), " ", installed, NULL);
}

/* Nothing that can be copied with a repository: the copy and the original would both be granted everything.
 */
void make_id(const char *salt, int directory, char *id)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, name_machine);
    uint64_t inode = lockdb_inode(directory, ""),
             hash = lockdb_hash(LOCKDB_HASH_SEED, machine, strlen(machine));
    hash = lockdb_hash(lockdb_hash(hash, salt, strlen(salt)), &inode, sizeof inode);
    g_snprintf(id, MEMBER_ID_SIZE, "%016" G_GINT64_MODIFIER "x", hash);
}

struct member member_at(const struct choice *choice, const char *root)
{
    struct member member = {.choice = choice};
    if (!choice || !root)
        return member;
    g_strlcpy(member.id, choice->own, sizeof member.id);
    if (*root) {
        char clone[MEMBER_ID_SIZE];
        AUTO_FD own = repository_open(root);
        AUTO_FD common = repository_open_common(root);
        make_id(choice->salt, own, member.id);
        make_id("", common, clone);
        /* A submodule or another clone is a project of its own. */
        if (!same(clone, choice->clone))
            return member;
    }
    member.root = g_strdup(root);
    return member;
}

struct member member_around(const struct choice *choice, const char *path)
{
    g_autofree char *root = is_git_path(path)     ? NULL
                            : is_repository(path) ? g_strdup(path)
                                                  : repository_around(path);
    return member_at(choice, root);
}

void member_clear(struct member *member)
{
    g_clear_pointer(&member->root, g_free);
}

static int open_worktrees(void)
{
    AUTO_FD common = repository_open_common("");
    return open_beneath(common, "worktrees", O_RDONLY | O_DIRECTORY, 0);
}

/* NULL if the worktree lies outside the tree. */
static char *root_of(int worktrees, const char *name)
{
    g_autofree char *pointer = path_join(name, "gitdir"),
                    *base = g_build_filename(guard.tree->git_dir, "worktrees", name, NULL);
    AUTO_FD file = open_beneath(worktrees, pointer, O_RDONLY | O_NONBLOCK, 0);
    g_autofree char *entry = file < 0 ? NULL : git_line(read_all(file, PATH_MAX));
    g_autofree char *named = entry ? path_parent(entry) : NULL;
    g_autofree char *place = named ? g_canonicalize_filename(named, base) : NULL;
    /* It may have been added through a mount elsewhere. */
    const char *root =
        place ? path_within(place, guard.tree->root) ?: path_within(place, guard.mountpoint) : NULL;
    return root && *root && is_repository(root) ? g_strdup(root) : NULL;
}

GArray *members_of(const struct choice *choice)
{
    GArray *members = g_array_new(false, false, sizeof(struct member));
    g_array_set_clear_func(members, (GDestroyNotify)member_clear);
    struct member member = member_at(choice, "");
    g_array_append_val(members, member);
    AUTO_FD worktrees = open_worktrees();
    g_auto(GStrv) names = list_directory(worktrees, ".");
    for (char **name = names; *name; name++) {
        g_autofree char *root = root_of(worktrees, *name);
        member = member_at(choice, root);
        if (member.root)
            g_array_append_val(members, member);
    }
    return members;
}

GHashTable *worktree_ids(const struct choice *choice)
{
    AUTO_FD common = repository_open_common("");
    AUTO_FD worktrees = open_worktrees();
    if (common < 0 || (worktrees < 0 && worktrees != -ENOENT))
        return NULL;
    GHashTable *ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    char id[MEMBER_ID_SIZE];
    make_id(choice->salt, common, id);
    g_hash_table_add(ids, g_strdup(id));
    g_hash_table_add(ids, g_strdup(choice->own));
    g_auto(GStrv) names = list_directory(worktrees, ".");
    for (char **name = names; *name; name++) {
        AUTO_FD own = open_beneath(worktrees, *name, O_PATH | O_DIRECTORY, 0);
        make_id(choice->salt, own, id);
        g_hash_table_add(ids, g_strdup(id));
    }
    return ids;
}

char *member_key(const struct member *member, const char *path)
{
    return shared_key(member->choice->project, path_within(path, member->root));
}
