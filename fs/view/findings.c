/* Each owner's candidates as they were last found. They stand until that owner works, or any lock ends. */
#include "fs/gate/section.h"
#include "fs/view/parts.h"

/* How long a change behind the mount may go unnoticed, in ms. */
enum { FOUND_STANDS = 10000 };

struct finding {
    uint64_t state;
    int64_t until;
    struct hidden *candidates;
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards `findings` */
static GHashTable *findings;                  /* by owner */

/* While no lock ends, their number can only grow. */
uint64_t findings_state_of_locks(int64_t holder)
{
    AUTO_CURSOR cursor = {0};
    uint64_t releases = lockdb_counter(guard.db, COUNT_RELEASES);
    unsigned count = 0;
    struct section section = SECTION;
    while (holder && section_next(&section)) {
        lockdb_count(guard.db, holder, &cursor, &count);
        section.again = !cursor.done;
    }
    uint64_t parts[] = {(uint64_t)holder, releases, count};
    return section.error ? 0 : lockdb_hash(LOCKDB_HASH_SEED, parts, sizeof parts) | 1;
}

struct hidden *findings_recall(const char *owner, uint64_t state)
{
    HOLD(&mutex);
    const struct finding *last = findings ? g_hash_table_lookup(findings, owner) : NULL;
    return last && last->state == state && lockdb_now() < last->until ? hidden_share(last->candidates) : NULL;
}

static void finding_free(void *finding)
{
    hidden_release(((struct finding *)finding)->candidates);
    g_free(finding);
}

static gboolean has_expired(void *owner G_GNUC_UNUSED, void *finding, void *now)
{
    return *(int64_t *)now >= ((struct finding *)finding)->until;
}

void findings_remember(const char *owner, uint64_t state, struct hidden *candidates)
{
    int64_t now = lockdb_now();
    struct finding finding = {state, now + FOUND_STANDS, hidden_share(candidates)};
    HOLD(&mutex);
    findings = findings ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finding_free);
    g_hash_table_foreach_remove(findings, has_expired, &now);
    g_hash_table_insert(findings, g_strdup(owner), g_memdup2(&finding, sizeof finding));
}
