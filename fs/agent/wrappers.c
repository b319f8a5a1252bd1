/*
 * Telling a wrapper from a process that starts further agents of its own kind, such as a script named
 * claude.sh or an agent that calls `claude -p`. A wrapper stands for one copy at a time, in its own session.
 */
#include "fs/agent/caller.h"

struct pairing {
    struct life wrapper, copy;
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards `pairings`; /proc is never read inside it */
static GArray *pairings;

static bool same_life(const struct life *one, const struct life *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

/* A copy that has acted as a program of its own stays one, or it would meet its own locks. */
static bool stands_alone(const struct life *copy, const GPtrArray *agents)
{
    for (unsigned i = 0; i < agents->len; i++) {
        const struct agent_record *record = agents->pdata[i];
        if (same_life(&record->program, copy) ||
            (record->agent.kind == AGENT_PROGRAM && same_life(&record->agent.life, copy)))
            return true;
    }
    return false;
}

/* Returns the wrapper's copy, which is the one offered if it had none. */
static struct life pair(const struct pairing *offered, bool *added)
{
    HOLD(&mutex);
    pairings = pairings ?: g_array_new(false, false, sizeof(struct pairing));
    for (unsigned i = 0; i < pairings->len; i++)
        if (same_life(&g_array_index(pairings, struct pairing, i).wrapper, &offered->wrapper))
            return g_array_index(pairings, struct pairing, i).copy;
    g_array_append_val(pairings, *offered);
    *added = true;
    return offered->copy;
}

static void forget(const struct life *copy)
{
    HOLD(&mutex);
    for (unsigned i = pairings->len; i-- > 0;)
        if (same_life(&g_array_index(pairings, struct pairing, i).copy, copy))
            g_array_remove_index_fast(pairings, i);
}

static void forget_the_dead(void)
{
    mutex_lock(&mutex);
    g_autoptr(GArray) known = g_array_copy(pairings);
    mutex_unlock(&mutex);
    for (unsigned i = 0; i < known->len; i++)
        if (!life_goes_on(&g_array_index(known, struct pairing, i).copy))
            forget(&g_array_index(known, struct pairing, i).copy);
}

bool wraps(const struct process *wrapper, const struct process *copy, const GPtrArray *agents)
{
    struct pairing offered = {process_life(wrapper), process_life(copy)};
    /* Agents run their commands in new sessions. */
    if (wrapper->session != copy->session || stands_alone(&offered.copy, agents))
        return false;
    for (bool added = false;;) {
        struct life chosen = pair(&offered, &added);
        if (added)
            forget_the_dead();
        if (same_life(&chosen, &offered.copy))
            return true;
        if (life_goes_on(&chosen))
            return false;
        forget(&chosen);
    }
}
