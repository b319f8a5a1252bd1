/* What `lock`, `wait` and the hooks ask of the other trees, and a refusal by one of them in words. */
#include "fs/git/exempt.h"
#include "fs/git/repository.h"
#include "fs/share/parts.h"

static void wish_free(void *data)
{
    g_free(((struct wish *)data)->root);
    g_free(((struct wish *)data)->path);
    g_free(data);
}

void sharing_add_wish(GPtrArray **wishes, const char *path, bool directory)
{
    const char *root = is_git_path(path)                  ? NULL
                       : directory && is_repository(path) ? path
                                                          : exempt_repository(path);
    AUTO_MEMBER member = member_at(choice_now(), root);
    if (!member.root)
        return;
    tend_later(TEND_LOCKS);
    g_autofree char *key = member_key(&member, path);
    struct lease lease = running_lease(&member);
    if (lease.epoch && lockdb_grant_use(guard.db, member.id, lease.epoch, key, directory))
        return;
    AUTO_POSITION position = position_of(&member);
    if (position.prepared && is_left_out(&member, path, directory))
        return;
    struct wish wish = {g_steal_pointer(&member.root), g_strdup(path), directory};
    *wishes = *wishes ?: g_ptr_array_new_with_free_func(wish_free);
    g_ptr_array_add(*wishes, g_memdup2(&wish, sizeof wish));
}

void obstacle_clear(struct obstacle *obstacle)
{
    g_clear_pointer(&obstacle->path, g_free);
    g_clear_pointer(&obstacle->claim, shared_claim_free);
}

/* Asks for the wishes from `*next` on that lie in one member. */
static int ask_member(const struct caller *caller, const GPtrArray *wishes, unsigned *next, bool takes,
                      const char *intent, struct obstacle *obstacle, char **why)
{
    const char *root = ((const struct wish *)wishes->pdata[*next])->root;
    AUTO_MEMBER member = member_at(choice_read(), root);
    AUTO_POSITION position G_GNUC_UNUSED = member.root ? position_prepare(&member) : (struct position){0};
    g_autoptr(GPtrArray) askings = g_ptr_array_new_with_free_func((GDestroyNotify)asking_free);
    for (; *next < wishes->len && same(((const struct wish *)wishes->pdata[*next])->root, root); ++*next) {
        const struct wish *wish = wishes->pdata[*next];
        enum shared_kind kind = wish->directory ? SHARED_RESERVED : SHARED_WORK;
        if (member.root && !is_left_out(&member, wish->path, wish->directory))
            g_ptr_array_add(
                askings, asking_new(grant_new(&member, wish->path, kind, caller->agent.name, intent), takes));
    }
    int error = askings->len ? ask_for(&member, (struct asking **)askings->pdata, askings->len, 0, why) : 0;
    for (unsigned i = 0; !error && i < askings->len; i++) {
        const struct asking *asking = askings->pdata[i];
        if (!asking_blocker(asking))
            continue;
        *obstacle = (struct obstacle){path_join(root, asking->grant->path),
                                      g_ptr_array_steal_index(asking->request.blockers, 0)};
        error = -EBUSY;
    }
    return error;
}

int sharing_ask(const struct caller *caller, const GPtrArray *wishes, bool takes, const char *intent,
                struct obstacle *obstacle, char **why)
{
    /* Several are looked at first, so that one who cannot have them all takes none. Only in a race does it
     * take some, which the tender gives back. */
    int error = takes && wishes->len > 1 ? sharing_ask(caller, wishes, false, intent, obstacle, why) : 0;
    for (unsigned next = 0; !error && next < wishes->len;)
        error = ask_member(caller, wishes, &next, takes, intent, obstacle, why);
    if (takes)
        tend_later(TEND_LOCKS);
    return error;
}

char *sharing_sentence(const struct caller *caller, const struct obstacle *obstacle)
{
    const struct shared_claim *claim = obstacle->claim;
    const char *path = obstacle->path;
    g_autofree char *age = text_duration(claim->age), *quoted = quoted_path(path);
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%s is locked by %s", *path ? path : ".", claim->holder);
    if (*claim->intent)
        g_string_append_printf(line, " for \"%s\"", claim->intent);
    g_string_append_printf(line, " (%s ago) in %s:%s, on branch %s", age, claim->machine, claim->place,
                           claim->branch);
    g_autofree char *ending = g_strconcat("/", claim->path, NULL);
    if (claim->kind == SHARED_RESERVED || claim->kind == SHARED_COVER)
        g_string_append_printf(line, ", who %s %s/",
                               claim->kind == SHARED_COVER ? "is changing all of" : "reserved",
                               *claim->path ? claim->path : ".");
    else if (!same(path, claim->path) && !g_str_has_suffix(path, ending))
        g_string_append_printf(line, ", who has %s", claim->path);
    if (claim->kind == SHARED_COMMITTED)
        g_string_append_printf(line, ". Merge commit %.12s of that branch first", claim->commit);
    if (claim->kind == SHARED_COMMITTED && shallow_mark())
        g_string_append(line, " (if this shallow clone has done so: git fetch --unshallow)");
    g_string_append_printf(line, ". %s, or run: axisfs wait %s%s",
                           caller->agent.kind == AGENT_GUEST ? "Take it over with axisfs unlock --force"
                                                             : "Work on another file",
                           caller->started ? "--timeout 90s " : "", quoted);
    return g_string_free(line, false);
}
