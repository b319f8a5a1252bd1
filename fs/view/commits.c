/* Another agent's commit stays on the branch. */
#include "fs/git/program.h"
#include "fs/view/parts.h"

/* After the id and a newline comes what a rebase leaves as it is. */
#define LOG "log", "-z", "--no-show-signature", "--format=%H%n%at %ae%n%B"

static const char *identity_of(const char *item)
{
    return strchrnul(item, '\n');
}

static char *id_of(const char *item)
{
    return g_strndup(item, (size_t)(identity_of(item) - item));
}

/* Identity -> agent, for commits that a rebase has copied since they were made. */
static GHashTable *makers_by_identity(const struct caller *caller, const char *root, GHashTable *made)
{
    static const char *const listing[] = {LOG, "--no-walk", "--ignore-missing", NULL};
    GHashTable *makers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    GHashTableIter position;
    g_hash_table_iter_init(&position, made);
    for (void *id; g_hash_table_iter_next(&position, &id, NULL);)
        g_ptr_array_add(ids, id);
    g_autoptr(GString) output = git_run(root, NULL, listing, ids);
    if (output)
        FOR_EACH_ITEM (item, output) {
            g_autofree char *id = id_of(item);
            /* Of two that look alike, one of which is the caller's, either may be another's. */
            const char *known = g_hash_table_lookup(makers, identity_of(item));
            if (!known || same(known, caller->family.name))
                g_hash_table_insert(makers, g_strdup(identity_of(item)), g_hash_table_lookup(made, id));
        }
    return makers;
}

/* Identity -> how many such commits the branch gains. */
static GHashTable *copies_in(const char *root, const char *both)
{
    GHashTable *copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) output = GIT(root, LOG, "--cherry-pick", "--left-only", both, "--");
    if (output)
        FOR_EACH_ITEM (item, output)
            g_hash_table_insert(
                copies, g_strdup(identity_of(item)),
                GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(copies, identity_of(item))) + 1));
    return copies;
}

static bool use_copy(GHashTable *copies, const char *item)
{
    int count = copies ? GPOINTER_TO_INT(g_hash_table_lookup(copies, identity_of(item))) : 0;
    if (count)
        g_hash_table_insert(copies, g_strdup(identity_of(item)), GINT_TO_POINTER(count - 1));
    return count;
}

/* The first commit in a log that is another agent's and has no copy. Returns that agent, or NULL. */
static char *find_others(const struct caller *caller, const char *root, const GString *log,
                         GHashTable *copies, char **commit)
{
    if (log->len == 0)
        return NULL;
    g_autoptr(GHashTable) others = others_of(caller), made = made_by_all(MADE_COMMIT);
    g_autoptr(GHashTable) makers = makers_by_identity(caller, root, made);
    FOR_EACH_ITEM (item, log) {
        g_autofree char *id = id_of(item);
        const char *maker = g_hash_table_lookup(made, id) ?: g_hash_table_lookup(makers, identity_of(item));
        if (maker && g_hash_table_contains(others, maker) && !use_copy(copies, item)) {
            *commit = g_steal_pointer(&id);
            return g_strdup(maker);
        }
    }
    return NULL;
}

char *other_in(const struct caller *caller, const char *root, const char *old, const char *tip,
               const char *base)
{
    g_autoptr(GString) log = GIT(root, LOG, "--ignore-missing", old, "--not", tip, base, "--");
    g_autofree char *commit = NULL;
    return log ? find_others(caller, root, log, NULL, &commit) : NULL;
}

static char *show(const char *root, const char *format, const char *commit)
{
    return git_line(GIT(root, "log", "-1", "--no-show-signature", format, commit, "--"));
}

bool is_amendment(const char *root, const char *old, const char *new)
{
    g_autofree char *parents = show(root, "--format=%P", old), *tree = show(root, "--format=%T", old);
    g_autofree char *new_parents = show(root, "--format=%P", new), *new_tree = show(root, "--format=%T", new);
    return same(parents, new_parents) && !same(tree, new_tree);
}

int guard_commits(const struct caller *caller, const char *root, const char *old, const char *tip,
                  bool carries, struct refusal *refusal)
{
    g_autoptr(GHashTable) others = others_of(caller);
    if (!made_by_any(MADE_COMMIT, others))
        return 0;
    g_autofree char *range = g_strconcat(tip, carries ? "..." : "..", old, NULL);
    /* A rebase leaves out merges, and commits whose change is there already. */
    g_autoptr(GString) dropped =
        carries ? GIT(root, LOG, "--cherry-pick", "--right-only", "--no-merges", range, "--")
                : GIT(root, LOG, range, "--");
    if (!dropped)
        return refuse_for(refusal, caller, root, NULL,
                          "git could not tell whose commits this would drop. Try again");
    g_autoptr(GHashTable) copies = dropped->len && carries ? copies_in(root, range) : NULL;
    g_autofree char *id = NULL, *maker = find_others(caller, root, dropped, copies, &id);
    if (!maker)
        return 0;
    return refuse_for(refusal, caller, root, maker,
                      "this would take commit %.12s of %s off the branch. Make a new commit instead, or to "
                      "undo one of yours, run git revert",
                      id, maker);
}
