/* Choosing between direct replies and the relay. */
#include "fs/mount/relay/trial.h"
#include "tests/unit/fixture.h"

struct machine {
    struct trial trial;
    int64_t now;
    unsigned replies;
    unsigned thinks_every; /* so many replies, the caller works for a millisecond */
};

/* Returns how many in a thousand replies went through the relay, where each way gives that gap. */
static unsigned run(struct machine *machine, int64_t direct, int64_t relayed, unsigned count)
{
    unsigned through = 0;
    for (unsigned i = 0; i < count; i++) {
        bool relays = trial_relays(&machine->trial);
        bool thinks = machine->thinks_every && ++machine->replies % machine->thinks_every == 0;
        int64_t gap = (relays ? relayed : direct) + (thinks ? 1000 : 0);
        through += relays;
        trial_note(&machine->trial, gap, machine->now += gap);
    }
    return through * 1000 / count;
}

static void a_relay_that_is_quicker_gets_nearly_all_replies(void **state G_GNUC_UNUSED)
{
    assert_in_range(run(&(struct machine){0}, 20, 8, 100000), 950, 999);
}

static void a_callers_own_work_does_not_count_against_it(void **state G_GNUC_UNUSED)
{
    assert_in_range(run(&(struct machine){.thinks_every = 100}, 20, 8, 100000), 950, 999);
}

static void one_that_is_no_quicker_is_seldom_tried(void **state G_GNUC_UNUSED)
{
    assert_in_range(run(&(struct machine){0}, 20, 19, 100000), 1, 10);
    assert_in_range(run(&(struct machine){0}, 20, 300, 100000), 0, 3);
}

static void it_is_not_tried_for_callers_who_take_their_time(void **state G_GNUC_UNUSED)
{
    assert_int_equal(run(&(struct machine){.thinks_every = 1}, 20, 8, 1000), 0);
}

static void the_choice_follows_the_machine(void **state G_GNUC_UNUSED)
{
    struct machine machine = {0};
    run(&machine, 20, 8, 10000);
    /* Still quicker than direct replies were, but not than they have become. */
    assert_in_range(run(&machine, 8, 8, 100000), 0, 30);
    assert_in_range(run(&machine, 20, 8, 100000), 900, 999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_relay_that_is_quicker_gets_nearly_all_replies),
        cmocka_unit_test(a_callers_own_work_does_not_count_against_it),
        cmocka_unit_test(one_that_is_no_quicker_is_seldom_tried),
        cmocka_unit_test(it_is_not_tried_for_callers_who_take_their_time),
        cmocka_unit_test(the_choice_follows_the_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
