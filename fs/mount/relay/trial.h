/*
 * Whether the relay pays. That depends on the machine, on its load and on the callers, so it is measured all
 * the time: a few replies are written directly, and the relay keeps the next ones for as long as the request
 * after a reply comes clearly sooner. After each loss it rests twice as long.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Times are in µs. All zeros is a new one. */
struct trial {
    unsigned round; /* 0 is the direct one */
    unsigned gaps;
    int64_t sum, to_beat;
    int64_t rest, rests_until;
};

/* Notes the time between a reply and the next request. */
void trial_note(struct trial *trial, int64_t gap, int64_t now);
void trial_lose(struct trial *trial, int64_t now);

static inline bool trial_relays(const struct trial *trial)
{
    return trial->round > 0;
}
