#include "fs/mount/session/progress.h"

#include "fs/handover/leftovers.h"
#include "lockdb/lockdb.h"

/* The kernel's mark on a request that it sends again. Headers before Linux 6.9 lack it. */
#define RESENT (UINT64_C(1) << 63)

/* In ms. A request that has not come again by then had been answered. */
enum { AWAITED = 60000 };

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards `orphans` */
static GHashTable *orphans;                   /* by request */

static __thread struct progress *own, *current;
static __thread bool repeats;

static struct progress *adopt(uint64_t request)
{
    void *orphan = NULL;
    HOLD(&mutex);
    if (orphans)
        g_hash_table_steal_extended(orphans, &request, NULL, &orphan);
    return orphan;
}

void progress_begin(uint64_t request)
{
    repeats = request & RESENT;
    current = repeats ? adopt(request & ~RESENT) : NULL;
    if (current)
        return;
    current = own = own ?: handover_commit(handover_new(sizeof *own), PIECE_PROGRESS);
    *own = (struct progress){.fd = -1};
    handover_fence();
    own->request = request & ~RESENT;
}

void progress_end(void)
{
    int fd = current->fd;
    current->request = 0;
    if (current != own)
        handover_free(current);
    current = NULL;
    close_fd(&fd);
}

void progress_leave(void)
{
    g_clear_pointer(&own, handover_free);
}

struct progress *progress(void)
{
    return current;
}

bool progress_repeats(void)
{
    return repeats;
}

int64_t progress_first_saw(int64_t value)
{
    if (!current->noted)
        current->seen = value;
    handover_fence();
    current->noted = true;
    return current->seen;
}

GList *progress_load(void)
{
    orphans = g_hash_table_new(g_int64_hash, g_int64_equal);
    FOR_EACH_FOUND (struct progress, orphan, PIECE_PROGRESS) {
        orphan->orphaned = orphan->orphaned ?: lockdb_now();
        if (!orphan->request || (!orphan->checkpoint && lockdb_now() > orphan->orphaned + AWAITED)) {
            handover_free(orphan);
            continue;
        }
        leftover_claim(orphan->fd);
        g_hash_table_add(orphans, orphan);
    }
    return g_hash_table_get_keys(orphans);
}
