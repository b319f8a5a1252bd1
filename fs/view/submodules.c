/*
 * A submodule that has another commit checked out than HEAD records is the work of whoever last moved it. If
 * it was HEAD that moved, the submodule is only behind: anybody may bring it up to date, but nobody is to
 * commit it back by accident.
 *
 * A move is noted as GIT_DIRECTORY//COMMIT, with BEHIND after that for one of HEAD. So one that is undone
 * leaves the earlier note in force.
 */
#include "fs/gate/section.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/git/staged.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

#define BEHIND " behind"

static char *resolve(const char *root, const char *head)
{
    g_autofree char *value =
        head && g_str_has_prefix(head, SYMBOLIC) ? head_ref(root, head + strlen(SYMBOLIC)) : g_strdup(head);
    return is_commit(value) ? g_steal_pointer(&value) : NULL;
}

static char *checked_out(const char *root)
{
    g_autofree char *head = is_repository(root) ? head_ref(root, "HEAD") : NULL;
    return resolve(root, head);
}

/* The commit that these refs put in the place of the one that is checked out, or NULL. */
static char *moved_to(const char *root, GHashTable *refs)
{
    g_autofree char *head = head_ref(root, "HEAD"), *old = resolve(root, head);
    const char *next = g_hash_table_lookup(refs, "HEAD");
    if (!(next && *next) && head && g_str_has_prefix(head, SYMBOLIC))
        next = g_hash_table_lookup(refs, head + strlen(SYMBOLIC));
    g_autofree char *commit = resolve(root, next);
    return same(commit, old) ? NULL : g_steal_pointer(&commit);
}

/* What a commit of the repository around it has for a submodule, or NULL. */
static char *recorded(const char *submodule, const char *commit)
{
    g_autofree char *outer = repository_around(submodule);
    g_autofree char *name = outer ? g_strconcat(commit, ":", path_within(submodule, outer), NULL) : NULL;
    return name ? git_line(GIT(outer, "rev-parse", "-q", "--verify", name)) : NULL;
}

static char *id_of(const char *submodule, const char *commit)
{
    g_autofree char *directory = repository_git_path(submodule);
    return g_strconcat(directory ?: submodule, "//", commit, NULL);
}

static const char *mover_of(GHashTable *moved, const char *id, bool *behind)
{
    g_autofree char *left = g_strconcat(id, BEHIND, NULL);
    *behind = g_hash_table_contains(moved, left);
    return g_hash_table_lookup(moved, *behind ? left : id);
}

static void note(const struct caller *caller, const char *id, const char *suffix)
{
    g_autofree char *whole = g_strconcat(id, suffix, NULL);
    struct section section = SECTION;
    while (section_next(&section)) {
        lockdb_made_remove(guard.db, MADE_NESTED_COMMIT, id);
        lockdb_made_add(guard.db, MADE_NESTED_COMMIT, whole, caller->family.name);
    }
}

/* With `uncommits`, what HEAD loses stays as the caller's work, as after `git reset HEAD~`. */
static void note_left_behind(const struct caller *caller, const char *root, const char *commit,
                             bool uncommits)
{
    g_autoptr(GPtrArray) changed = changes_to(root, "HEAD", commit);
    g_autoptr(GHashTable) moved = made_by_all(MADE_NESTED_COMMIT), passed = passed_for(NULL, root);
    for (unsigned i = 0; changed && i < changed->len; i++) {
        g_autofree char *path = path_join(root, changed->pdata[i]), *stays = checked_out(path);
        if (!stays || (passed && g_hash_table_contains(passed, path)))
            continue;
        g_autofree char *id = id_of(path, stays), *was = recorded(path, "HEAD"),
                        *next = recorded(path, commit);
        bool behind;
        if (was && !next && !uncommits)
            nested_note_left(caller, path);
        if (same(stays, was) || (mover_of(moved, id, &behind) && behind))
            note(caller, id, uncommits && same(stays, was) ? "" : BEHIND);
    }
}

/* Going back to the commit that HEAD records does not make that one's own. */
static bool only_returns(const char *submodule, const char *commit, const char *id)
{
    g_autoptr(GHashTable) moved = made_by_all(MADE_NESTED_COMMIT);
    g_autofree char *in_head = g_hash_table_contains(moved, id) ? recorded(submodule, "HEAD") : NULL;
    return same(in_head, commit);
}

void submodules_note(const struct caller *caller, const char *root, GHashTable *refs, bool uncommits)
{
    g_autofree char *modules = path_join(root, ".gitmodules");
    /* By now, a commit that removes the last submodule has taken that file away. */
    bool has_some = is_known(root, modules);
    g_autofree char *commit = *root || has_some ? moved_to(root, refs) : NULL;
    g_autofree char *id = commit && *root ? id_of(root, commit) : NULL;
    if (id && !only_returns(root, commit, id))
        note(caller, id, "");
    if (commit && has_some)
        note_left_behind(caller, root, commit, uncommits);
}

/* An ended agent's is taken over as a file is, by locking it. */
static bool is_others(const struct caller *caller, const char *path, const char *mover, GHashTable *others)
{
    void *live = NULL;
    if (!mover || !g_hash_table_lookup_extended(others, mover, NULL, &live))
        return false;
    bool taken = false;
    struct section section = SECTION;
    while (!live && section_next(&section))
        taken = lockdb_holds(guard.db, caller->agent.id, path);
    return !taken;
}

char *submodule_mover(const struct caller *caller, const char *path)
{
    g_autofree char *commit = checked_out(path), *id = commit ? id_of(path, commit) : NULL;
    if (!id)
        return NULL;
    g_autoptr(GHashTable) moved = made_by_all(MADE_NESTED_COMMIT), made = made_by_all(MADE_REPOSITORY),
                          others = others_of(caller);
    bool behind;
    const char *mover = mover_of(moved, id, &behind) ?: g_hash_table_lookup(made, path);
    return is_others(caller, path, mover, others) ? g_strdup(mover) : NULL;
}

static bool updates_submodules(const struct caller *caller)
{
    return same(caller->subcommand, "submodule--helper");
}

void add_submodules(const struct caller *caller, struct hidden *hidden, const char *root,
                    const struct index *index, GHashTable *others)
{
    g_autoptr(GHashTable) moved = made_by_all(MADE_NESTED_COMMIT);
    bool catches_up = updates_submodules(caller) || (traits_of(caller->subcommand) & MOVES_FILES);
    if (g_hash_table_size(moved) == 0)
        return;
    FOR_EACH_ENTRY (entry, index, "") {
        if (entry->stat[AT_MODE] != MODE_SUBMODULE || (entry->flags & ENTRY_STAGE))
            continue;
        g_autofree char *path = path_join(root, entry->name), *commit = checked_out(path);
        g_autofree char *id = commit ? id_of(path, commit) : NULL;
        bool behind = false;
        const char *mover = id ? mover_of(moved, id, &behind) : NULL;
        if ((behind && catches_up) || !is_others(caller, path, mover, others))
            continue;
        struct hidden_file *file = hidden_add(hidden, root, path, mover, others);
        file->commit = g_string_chunk_insert(hidden->texts, commit);
        file->behind = behind;
    }
}

void spare_submodules(const struct caller *caller, struct hidden *hidden)
{
    for (unsigned i = 0; updates_submodules(caller) && i < hidden->files->len; i++) {
        struct hidden_file *file = &g_array_index(hidden->files, struct hidden_file, i);
        if (file->commit)
            hidden_set_id(file, file->commit);
    }
}

static bool leaves_branch(const char *root, GHashTable *refs)
{
    g_autofree char *head = head_ref(root, "HEAD");
    return head && g_str_has_prefix(head, SYMBOLIC) &&
           !g_hash_table_contains(refs, head + strlen(SYMBOLIC)) &&
           is_commit(g_hash_table_lookup(refs, "HEAD"));
}

int guard_submodule(const struct flush *flush, GHashTable *refs, enum submodule_move move)
{
    const struct caller *caller = flush->caller;
    const char *root = flush->process->root;
    g_autofree char *next = *root ? moved_to(root, refs) : NULL;
    g_autofree char *old = next || (*root && leaves_branch(root, refs)) ? checked_out(root) : NULL;
    if (!old)
        return 0;
    g_autofree char *id = id_of(root, old);
    g_autoptr(GHashTable) moved = made_by_all(MADE_NESTED_COMMIT);
    bool behind;
    const char *mover = mover_of(moved, id, &behind);
    /* Anybody may bring one that is behind up to date. A commit on it would later be recorded in place of
     * that. */
    g_autofree char *in_head = mover && behind == (move == BY_COMMIT) ? recorded(root, "HEAD") : NULL;
    if (!in_head || same(in_head, old))
        return 0;
    g_autoptr(GString) contained =
        next && !behind ? GIT(root, "merge-base", "--is-ancestor", old, next) : NULL;
    if (contained)
        return 0;
    g_autoptr(GHashTable) others = others_of(caller);
    /* The caller may have gone on from another's commit. */
    g_autofree char *maker = move != BY_OTHER_MEANS || !next || is_others(caller, root, mover, others)
                                 ? NULL
                                 : other_in(caller, root, old, next, in_head);
    const char *owner = maker ?: mover;
    if (!is_others(caller, root, owner, others))
        return 0;
    struct hidden_file file = {.path = root,
                               .owner = owner,
                               .live = g_hash_table_lookup(others, owner),
                               .behind = behind,
                               .commit = old};
    return refuse_hidden(flush->refusal, caller, &file);
}

int guard_submodule_entries(const struct flush *flush, const struct index *written)
{
    g_autoptr(Hidden) hidden =
        flush->process->command.traits & MOVES_FILES ? process_hidden(flush->process) : NULL;
    if (!hidden)
        return 0;
    FOR_EACH_HIDDEN (file, hidden) {
        if (!file->commit || !is_staged(file, written))
            continue;
        g_autoptr(GHashTable) passed = passed_for(flush->caller, flush->process->root);
        if (!passed || !g_hash_table_contains(passed, file->path))
            return refuse_hidden(flush->refusal, flush->caller, file);
    }
    return 0;
}
