/* Locks that end with time, or with their holder. */
#include "tests/unit/fixture.h"

static void outlast_short_ttl(void)
{
    g_usleep((2L * LOCKDB_RENEWAL + 50) * 1000);
}

static int64_t time_left(const char *path)
{
    enter();
    g_autoptr(LockdbLock) lock = lockdb_conflict(db, 0, &(struct lock_target){.path = path});
    leave();
    return lock->expires - lock->since;
}

static void the_ttl_is_that_of_the_store_that_the_holder_used(void **state G_GNUC_UNUSED)
{
    claim(&bob, "long", 0, 0);
    store_reopen((struct lockdb_options){.ttl = 1});
    claim(&alice, "short", 0, LOCK_PINNED);
    outlast_short_ttl();
    assert_string_equal(all_locks(), "long:bob");
    assert_string_equal(history(), "locked bob long; locked alice short; released alice short");
}

static void an_expired_lock_does_not_return_with_its_holder(void **state G_GNUC_UNUSED)
{
    store_reopen((struct lockdb_options){.ttl = 1});
    claim(&alice, "old", 0, 0);
    outlast_short_ttl();
    store_reopen((struct lockdb_options){0});
    claim(&alice, "new", 0, 0);
    assert_string_equal(all_locks(), "new:alice");
}

static void only_the_holders_own_handle_stops_expiry(void **state G_GNUC_UNUSED)
{
    store_reopen((struct lockdb_options){.ttl = 1});
    const uint64_t hers = UINT64_C(1) << 40 | 1, his = UINT64_C(2) << 40 | 1;
    lockdb_writer_add(db, alice.id, hers);
    lockdb_writer_add(db, alice.id, hers);
    lockdb_writer_add(db, bob.id, his);
    claim(&alice, "hers", hers, 0);
    claim(&alice, "his", his, 0);
    outlast_short_ttl();
    lockdb_writer_remove(db, alice.id, hers);
    assert_string_equal(all_locks(), "hers:alice");
    lockdb_writer_remove(db, alice.id, hers);
    outlast_short_ttl();
    assert_string_equal(all_locks(), "");
}

static void a_guests_write_holds_briefly_and_its_lock_for_the_ttl(void **state G_GNUC_UNUSED)
{
    struct agent guest = lockdb_agent(db, AGENT_GUEST, "me-3", (struct life){.pid = 3});
    claim(&guest, "written", 0, 0);
    claim(&guest, "asked", 0, LOCK_PINNED);
    assert_in_range(time_left("written"), LOCKDB_GUEST_HOLD / 2, 2 * LOCKDB_GUEST_HOLD);
    assert_in_range(time_left("asked"), HOUR / 2, 2 * HOUR);
}

static void a_dead_holder_loses_every_lock_and_takes_no_more(void **state G_GNUC_UNUSED)
{
    claim(&alice, "one", 0, 0);
    claim(&alice, "two", 0, 0);
    dead_pid = alice.life.pid;
    assert_int_equal(claim(&bob, "one", 0, 0), CLAIM_TAKEN);
    assert_int_equal(claim(&alice, "three", 0, 0), CLAIM_NONE);
    assert_string_equal(all_locks(), "one:bob");
}

static void a_dead_holders_lock_does_not_hide_a_live_one(void **state G_GNUC_UNUSED)
{
    struct agent carol = join(AGENT_RUN, "carol", 3);
    claim(&alice, "src/a", 0, 0);
    claim(&carol, "src/b", 0, 0);
    dead_pid = alice.life.pid;
    assert_string_equal(blocker(&bob, "src", 0, REACH_BENEATH), "carol");
}

static void a_name_is_taken_while_its_agent_lives(void **state G_GNUC_UNUSED)
{
    struct agent second = lockdb_agent(db, AGENT_RUN, "alice", (struct life){.pid = 3});
    claim(&alice, "file", 0, 0);
    enter();
    bool beside = lockdb_join(db, &second, NULL);
    dead_pid = alice.life.pid;
    bool after = lockdb_join(db, &second, NULL);
    leave();
    assert_false(beside);
    assert_true(after);
    assert_string_equal(all_locks(), "");
}

static void only_a_mounts_own_agent_ends_with_its_store(void **state G_GNUC_UNUSED)
{
    struct agent mounted = join(AGENT_MOUNT, "carol", 3);
    claim(&mounted, "hers", 0, 0);
    claim(&alice, "kept", 0, 0);
    assert_string_equal(all_locks(), "hers:carol kept:alice");
    store_reopen((struct lockdb_options){0});
    assert_string_equal(all_locks(), "kept:alice");
}

static void a_restart_of_the_machine_ends_every_lock(void **state G_GNUC_UNUSED)
{
    claim(&alice, "file", 0, 0);
    store_reopen((struct lockdb_options){.boot = 1});
    assert_string_equal(all_locks(), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(the_ttl_is_that_of_the_store_that_the_holder_used),
        STORE_TEST(an_expired_lock_does_not_return_with_its_holder),
        STORE_TEST(only_the_holders_own_handle_stops_expiry),
        STORE_TEST(a_guests_write_holds_briefly_and_its_lock_for_the_ttl),
        STORE_TEST(a_dead_holder_loses_every_lock_and_takes_no_more),
        STORE_TEST(a_dead_holders_lock_does_not_hide_a_live_one),
        STORE_TEST(a_name_is_taken_while_its_agent_lives),
        STORE_TEST(only_a_mounts_own_agent_ends_with_its_store),
        STORE_TEST(a_restart_of_the_machine_ends_every_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
