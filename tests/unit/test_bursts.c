/* What one section of a burst does, the next has to see: they are microseconds apart. */
#include "tests/unit/fixture.h"

#include "lockdb/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* Enough that some fall between two of the burst's looks at the state. */
enum { ROUNDS = 200 };

static void enter_change(void)
{
    enter();
    lockdb_expect_more(db);
}

static enum claim_result change(const struct agent *agent, const char *path, unsigned flags)
{
    struct lock_target target = {path, 0, REACH_RESERVED};
    enter_change();
    g_autoptr(LockdbLock) other = lockdb_conflict(db, agent, &target);
    enum claim_result result = other ? CLAIM_NONE : lockdb_claim(db, agent, &target, flags, NULL);
    leave();
    return result;
}

static void begin_burst(void)
{
    for (int i = 0; i < 100000 && !db->burst.on; i++)
        change(&alice, "first", 0);
    change(&alice, "first", 0);
}

static void release(const char *path)
{
    enter_change();
    g_autoptr(GPtrArray) locks = lockdb_locks(db, &(struct lock_target){.path = path}, 0, 1);
    assert_int_equal(locks->len, 1);
    lockdb_release(db, locks->pdata[0], "done");
    leave();
}

static void a_new_reservation_counts(void **state G_GNUC_UNUSED)
{
    for (int round = 0; round < ROUNDS; round++) {
        begin_burst();
        assert_int_equal(change(&alice, "reserved", LOCK_DIRECTORY), CLAIM_TAKEN);
        assert_int_equal(change(&bob, "reserved/file", 0), CLAIM_NONE);
        release("reserved");
    }
}

static void an_agent_that_was_dismissed_gets_no_lock(void **state G_GNUC_UNUSED)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct agent carol = join(AGENT_RUN, "carol", 3);
        begin_burst();
        assert_int_equal(change(&carol, "hers", 0), CLAIM_TAKEN);
        enter_change();
        lockdb_dismiss(db, &carol, "done");
        leave();
        assert_int_equal(change(&carol, "hers", 0), CLAIM_NONE);
    }
}

static void an_agent_that_has_just_died_keeps_nobody_out(void **state G_GNUC_UNUSED)
{
    for (int round = 0; round < ROUNDS; round++) {
        dead_pid = 0;
        struct agent carol = join(AGENT_RUN, "carol", 3);
        begin_burst();
        assert_int_equal(change(&carol, "hers", 0), CLAIM_TAKEN);
        dead_pid = 3;
        assert_string_equal(blocker(&bob, "hers", 0, 0), "nobody");
    }
}

static void change_until_a_look(void)
{
    for (int64_t until = lockdb_now() + 6; lockdb_now() < until;)
        change(&alice, "first", 0);
    change(&alice, "first", 0);
}

static void fail_a_section(void)
{
    enter_change();
    lockdb_claim(db, &alice, &(struct lock_target){.path = "lost"}, 0, NULL);
    store_fail(db, -EPERM, "for the test");
    assert_int_equal(lockdb_leave(db), -EPERM);
}

static void a_log_that_is_emptied_loses_no_claim(void **state G_GNUC_UNUSED)
{
    for (int round = 0; round < ROUNDS / 10; round++) {
        begin_burst();
        assert_int_equal(change(&alice, "kept", 0), CLAIM_TAKEN);
        assert_int_equal(ftruncate(db->redo.fd, 0), 0);
        change_until_a_look();
        fail_a_section();
        assert_string_equal(all_locks(), "first:alice kept:alice");
        release("kept");
    }
}

static void a_section_that_fails_takes_back_only_its_own_work(void **state G_GNUC_UNUSED)
{
    for (int round = 0; round < ROUNDS; round++) {
        begin_burst();
        assert_int_equal(change(&alice, "kept", 0), CLAIM_TAKEN);
        fail_a_section();
        assert_string_equal(all_locks(), "first:alice kept:alice");
        release("kept");
    }
}

static void a_claim_that_is_not_logged_is_committed(void **state G_GNUC_UNUSED)
{
    for (int round = 0; round < ROUNDS; round++) {
        begin_burst();
        release("first");
        /* The first takes the log in. */
        for (const char *const *path = (const char *const[]){"first", "kept", NULL}; *path; path++) {
            enter();
            lockdb_log(db, &(struct event){.event = "refused", .agent = "bob", .path = *path});
            lockdb_claim(db, &alice, &(struct lock_target){.path = *path}, 0, NULL);
            leave();
        }
        fail_a_section();
        assert_string_equal(all_locks(), "first:alice kept:alice");
        release("kept");
    }
}

static void a_waiter_ends_it(void **state G_GNUC_UNUSED)
{
    int other = open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    begin_burst();
    assert_int_equal(
        fcntl(other, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = BYTE_WAITING, .l_len = 1}),
        0);
    change_until_a_look();
    assert_int_equal(flock(other, LOCK_EX | LOCK_NB), 0);
    close(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_new_reservation_counts),
        STORE_TEST(an_agent_that_was_dismissed_gets_no_lock),
        STORE_TEST(an_agent_that_has_just_died_keeps_nobody_out),
        STORE_TEST(a_log_that_is_emptied_loses_no_claim),
        STORE_TEST(a_section_that_fails_takes_back_only_its_own_work),
        STORE_TEST(a_claim_that_is_not_logged_is_committed),
        STORE_TEST(a_waiter_ends_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
