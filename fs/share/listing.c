/* What the commands show of the other trees. */
#include "fs/git/exempt.h"
#include "fs/share/parts.h"

int sharing_trees(GPtrArray **rows, char **why)
{
    const struct choice *choice = choice_now();
    struct shared_link *link;
    int error = choice ? link_take(choice, 0, &link, why) : 0;
    return !choice || error ? error : link_give(choice, link, shared_trees(link, choice->project, rows), why);
}

int list_unmerged(const struct member *member, bool only_committed, char **after, GPtrArray **claims,
                  char **why)
{
    AUTO_POSITION position = position_prepare(member);
    struct shared_link *link;
    int error = link_take(member->choice, 0, &link, why);
    error = error
                ?: link_give(member->choice, link,
                             shared_others(link, &position.tree, only_committed, after, claims), why);
    if (!error)
        drop_merged(member, &position, *claims, NULL, lockdb_now() + SHARED_PATIENCE);
    return error;
}

int sharing_list(const char *path, char **after, GPtrArray **claims, char **why)
{
    AUTO_MEMBER member = member_around(choice_now(), path);
    if (!member.root) {
        g_clear_pointer(after, g_free);
        return 0;
    }
    int error = list_unmerged(&member, false, after, claims, why);
    for (unsigned i = 0; !error && i < (*claims)->len; i++) {
        struct shared_claim *claim = (*claims)->pdata[i];
        g_autofree char *name = claim->path;
        claim->path = path_join(member.root, name);
    }
    return error;
}

static bool is_member(const GArray *members, const char *id)
{
    for (unsigned i = 0; i < members->len; i++)
        if (same(g_array_index(members, struct member, i).id, id))
            return true;
    return false;
}

int sharing_events(int64_t *after, int64_t limit, GPtrArray **rows, char **why)
{
    const struct choice *choice = choice_now();
    g_autoptr(GPtrArray) all = NULL;
    struct shared_link *link;
    int error = choice ? link_take(choice, 0, &link, why) : 0;
    if (!choice || error ||
        (error = link_give(choice, link, shared_events(link, choice->project, *after, limit, &all), why)))
        return error;
    g_autoptr(GArray) members = members_of(choice);
    *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    *after = all->len ? g_ascii_strtoll(((char **)all->pdata[0])[EVENT_ID], NULL, 10) : *after;
    for (unsigned i = 0; i < all->len; i++)
        if (!is_member(members, ((char **)all->pdata[i])[EVENT_TREE]))
            g_ptr_array_add(*rows, g_steal_pointer(&all->pdata[i]));
    return 0;
}

void sharing_place(const char *directory, char **tree, char **branch)
{
    AUTO_MEMBER member = member_around(choice_now(), directory);
    AUTO_POSITION position = member.root ? position_of(&member) : (struct position){0};
    *tree = member.root ? g_strdup_printf("%s:%s", position.tree.machine, position.place) : NULL;
    *branch = g_steal_pointer(&position.branch);
}

char *sharing_clash(const char *path)
{
    const struct choice *choice = choice_now();
    AUTO_MEMBER member = member_at(choice, choice ? exempt_repository(path) : NULL);
    g_autofree char *key = member.root ? member_key(&member, path) : NULL;
    return key ? lockdb_grant_clash(guard.db, member.id, key) : NULL;
}
