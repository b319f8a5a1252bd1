/* A repository that another agent has made inside this one is its work, until HEAD records it. */
#include "fs/git/head.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"
#include "fs/util/text.h"
#include "fs/view/parts.h"

/* Follows the path of a submodule that a commit has removed. git leaves its directory. */
#define LEFT "//left"

static void note_made(const struct change *change, const char *root)
{
    g_autofree char *left = g_strconcat(root, LEFT, NULL);
    lockdb_made_remove(guard.db, MADE_REPOSITORY, left);
    lockdb_made_add(guard.db, MADE_REPOSITORY, root, change->caller->family.name);
}

static void note_moved(const struct change *change)
{
    const char *from = change->ends[0].path, *to = change->ends[1].path;
    g_autoptr(GHashTable) made = lockdb_made(guard.db, MADE_REPOSITORY);
    GHashTableIter position;
    g_hash_table_iter_init(&position, made);
    for (void *root; g_hash_table_iter_next(&position, &root, NULL);) {
        const char *rest = path_within(root, from);
        g_autofree char *moved = rest && *rest ? path_join(to, rest) : NULL;
        if (moved)
            note_made(change, moved);
    }
    if (is_repository(to))
        note_made(change, to);
}

void nested_note(const struct change *change)
{
    bool renames = change->operation == OP_RENAME;
    const char *path = change->ends[renames].path;
    if (!path || change->undoing ||
        !(renames || change->operation == OP_MKDIR || change->operation == OP_CREATE))
        return;
    g_autofree char *root = g_str_has_suffix(path, "/.git") ? path_parent(path) : NULL;
    if (root)
        note_made(change, root);
    else if (renames && is_directory(change->ends) && change->ends[0].path && !is_git_path(path))
        note_moved(change);
}

void nested_note_left(const struct caller *caller, const char *path)
{
    g_autofree char *left = g_strconcat(path, LEFT, NULL);
    made_by(caller, MADE_REPOSITORY, left);
}

bool others_have_nested(GHashTable *others)
{
    return made_by_any(MADE_REPOSITORY, others) || made_by_any(MADE_NESTED_COMMIT, others);
}

void add_repositories(const struct caller *caller, struct hidden *hidden, const char *root,
                      const struct index *index, GHashTable *others)
{
    bool moves_files = traits_of(caller->subcommand) & MOVES_FILES;
    g_autoptr(GHashTable) made = made_by_all(MADE_REPOSITORY);
    GHashTableIter position;
    g_hash_table_iter_init(&position, made);
    for (void *id, *maker; g_hash_table_iter_next(&position, &id, &maker);) {
        bool is_left = g_str_has_suffix(id, LEFT);
        g_autofree char *path = g_strndup(id, strlen(id) - (is_left ? strlen(LEFT) : 0)),
                        *left = g_strconcat(id, LEFT, NULL);
        /* One that was left is not to be added by accident, but a commit that has it may be checked out. */
        if (is_left ? moves_files : g_hash_table_contains(made, left))
            continue;
        const char *name = path_within(path, root);
        struct stat directory;
        /* To git, one that has tracked files in it is a directory like any other. */
        if (name && *name && g_hash_table_contains(others, maker) && is_repository(path) &&
            !index_has_beneath(index, name) && tree_stat(guard.tree, path, &directory) == 0)
            hidden_add(hidden, root, path, maker, others)->file = directory;
    }
}

bool nested_is_work(const struct hidden_file *file, const struct index *index)
{
    /* What is staged is the next commit of a merge, whoever left the submodule behind. */
    if (file->behind && is_staged(file, index))
        return false;
    g_autofree char *recorded = text_hex("", file->head_id, sizeof file->head_id);
    return file->head_mode != MODE_SUBMODULE || (file->commit && !g_str_has_prefix(recorded, file->commit));
}

const struct hidden_file *nested_around(const struct hidden *hidden, const char *path)
{
    g_autofree char *above = g_strdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        const struct hidden_file *file = hidden_at(hidden, above, false);
        if (file && S_ISDIR(file->file.st_mode))
            return file;
    }
    return NULL;
}
