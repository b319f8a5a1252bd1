/* A member's uncommitted work, as git sees it. */
#include "fs/gate/keep/keeper.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/share/parts.h"

/* In ms. What git has half done looks like work for a moment. */
enum { STEADY = 200, PATIENCE = 2000 };

static void item_free(void *data)
{
    g_free(((struct work_item *)data)->path);
    g_free(data);
}

void findings_free(struct findings *findings)
{
    g_clear_pointer(&findings->work, g_hash_table_unref);
    g_clear_pointer(&findings->lost, g_hash_table_unref);
    g_free(findings->head);
    g_free(findings);
}

static bool has_file(int directory, const char *name)
{
    return faccessat(directory, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* An unfinished merge has staged what it brought in, which is others' commits. */
static bool is_brought_in(const char *status, bool merging)
{
    bool conflict = status[0] == 'U' || status[1] == 'U' || g_str_has_prefix(status, "AA") ||
                    g_str_has_prefix(status, "DD");
    return conflict || (merging && status[1] == ' ');
}

bool find_work(const struct member *member, const struct position *position, struct findings *findings)
{
    int64_t start = lockdb_now();
    AUTO_FD directory = repository_open(member->root);
    bool busy = has_file(directory, "index.lock");
    g_autoptr(GString) status = GIT(member->root, "status", "--porcelain", "-z", "--no-renames",
                                    "--untracked-files=all", "--ignore-submodules=all");
    if (!status)
        return false;
    busy |= has_file(directory, "index.lock");
    bool merging = has_file(directory, "MERGE_HEAD");
    g_autoptr(GHashTable) old = findings->work;
    GHashTable *before = same(findings->head, position->head) ? old : NULL;
    findings->work = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, item_free);
    FOR_EACH_ITEM (item, status) {
        g_autofree char *path = path_join(member->root, item + MIN(strlen(item), 3));
        /* A repository inside is listed as a directory. */
        if (strlen(item) < 4 || g_str_has_suffix(item, "/") || is_left_out(member, path, false))
            continue;
        char *key = member_key(member, path);
        const struct work_item *seen = before ? g_hash_table_lookup(before, key) : NULL;
        struct work_item found = {g_steal_pointer(&path), seen ? seen->seen : start,
                                  is_brought_in(item, merging), false};
        found.steady = !busy && start >= found.seen + STEADY;
        g_hash_table_insert(findings->work, key, g_memdup2(&found, sizeof found));
    }
    g_free(findings->head);
    findings->head = g_strdup(position->head);
    findings->time = start;
    return true;
}

void name_owners(const struct member *member, const GPtrArray *grants)
{
    bool known = grants->len && history_exists() && keeper_enter(PATIENCE) == 0;
    for (unsigned i = 0; i < grants->len; i++) {
        struct grant *grant = grants->pdata[i];
        g_autofree char *path = path_join(member->root, grant->path);
        g_autoptr(GPtrArray) found = known && !grant->holder ? history_work_at(path) : NULL;
        const struct work *work = found && found->len ? found->pdata[0] : NULL;
        if (grant->holder)
            continue;
        grant->holder = g_strdup(work && work->owner ? work->owner : "somebody");
        grant->intent = g_strdup(work ? work->intent : NULL);
    }
    if (known)
        history_unlock();
}
