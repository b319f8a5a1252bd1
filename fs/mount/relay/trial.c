#include "fs/mount/relay/trial.h"

#include <glib.h>

enum { GAPS = 32, ROUNDS = 64 };
/* A longer gap is the caller's own work, and counts only so much. Where that is the rule, nothing is tried.
 */
enum { LONGEST_GAP = 80, MOSTLY_LONG = GAPS * LONGEST_GAP * 7 / 8 };
enum { SHORTEST_REST = 500, LONGEST_REST = 128000 };

void trial_lose(struct trial *trial, int64_t now)
{
    int64_t rest = CLAMP(2 * trial->rest, SHORTEST_REST, LONGEST_REST);
    *trial = (struct trial){.rest = rest, .rests_until = now + rest};
}

void trial_note(struct trial *trial, int64_t gap, int64_t now)
{
    if (now < trial->rests_until)
        return;
    trial->sum += MIN(gap, LONGEST_GAP);
    if (trial_relays(trial) && trial->sum >= trial->to_beat) {
        trial_lose(trial, now);
        return;
    }
    if (++trial->gaps < GAPS)
        return;
    if (trial_relays(trial))
        trial->rest = 0;
    else
        trial->to_beat = trial->sum * 9 / 10;
    trial->round = trial->sum < MOSTLY_LONG ? (trial->round + 1) % ROUNDS : 0;
    trial->sum = trial->gaps = 0;
}
