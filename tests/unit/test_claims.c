/* Claiming, meeting, moving and releasing locks. */
#include "tests/unit/fixture.h"

#include <sys/wait.h>
#include <unistd.h>

static void either_key_is_a_conflict(void **state G_GNUC_UNUSED)
{
    assert_int_equal(claim(&alice, "file", 11, 0), CLAIM_TAKEN);
    assert_string_equal(blocker(&bob, "file", 0, 0), "alice");
    assert_string_equal(blocker(&bob, "file", 13, 0), "alice");
    assert_string_equal(blocker(&bob, "hard", 11, 0), "alice");
    assert_string_equal(blocker(&bob, NULL, 11, 0), "alice");
    assert_string_equal(blocker(&bob, "other", 13, 0), "nobody");
    assert_string_equal(blocker(&alice, "file", 11, 0), "nobody");
}

static void names_without_files_share_no_inode(void **state G_GNUC_UNUSED)
{
    claim(&alice, "one", 0, 0);
    assert_int_equal(claim(&bob, "two", 0, 0), CLAIM_TAKEN);
}

static void a_second_claim_renews_and_follows_the_new_file(void **state G_GNUC_UNUSED)
{
    claim(&alice, "file", 11, 0);
    assert_int_equal(claim(&alice, "file", 13, 0), CLAIM_RENEWED);
    assert_string_equal(blocker(&bob, NULL, 13, 0), "alice");
    assert_string_equal(blocker(&bob, NULL, 11, 0), "nobody");
    assert_string_equal(history(), "locked alice file");
}

static void reach_follows_whole_components(void **state G_GNUC_UNUSED)
{
    claim(&alice, "src/net/socket.c", 0, 0);
    claim(&alice, "docs", 0, LOCK_DIRECTORY);
    assert_string_equal(blocker(&bob, "src", 0, 0), "nobody");
    assert_string_equal(blocker(&bob, "src", 0, REACH_BENEATH), "alice");
    assert_string_equal(blocker(&bob, "", 0, REACH_BENEATH), "alice");
    assert_string_equal(blocker(&bob, "src/ne", 0, REACH_BENEATH), "nobody");
    assert_string_equal(blocker(&bob, "s%", 0, REACH_BENEATH), "nobody");
    assert_string_equal(blocker(&bob, "docs/a/b", 0, 0), "nobody");
    assert_string_equal(blocker(&bob, "docs/a/b", 0, REACH_RESERVED), "alice");
    assert_string_equal(blocker(&bob, "docs.old/a", 0, REACH_RESERVED), "nobody");
    assert_string_equal(blocker(&bob, "src/net/socket.c/a", 0, REACH_RESERVED), "nobody");
    assert_string_equal(blocker(&bob, "src/net/socket.c/a", 0, REACH_ABOVE), "alice");
    claim(&bob, "", 0, LOCK_DIRECTORY);
    assert_string_equal(blocker(&alice, "any/thing", 0, REACH_RESERVED), "bob");
}

static void spellings_are_one_name_if_either_side_folds(void **state G_GNUC_UNUSED)
{
    claim(&alice, "Plain", 0, 0);
    assert_string_equal(blocker(&bob, "plain", 0, 0), "nobody");
    store_reopen((struct lockdb_options){.fold = true});
    assert_string_equal(blocker(&bob, "plain", 0, 0), "alice");
    claim(&alice, "Dir/Folded", 0, 0);
    assert_int_equal(claim(&alice, "DIR/FOLDED", 0, 0), CLAIM_RENEWED);
    store_reopen((struct lockdb_options){0});
    assert_string_equal(blocker(&bob, "dir", 0, REACH_BENEATH), "alice");
}

static void retracting_leaves_only_what_was_there(void **state G_GNUC_UNUSED)
{
    claim(&alice, "old", 0, 0);
    enter();
    lockdb_claim(db, &alice, &(struct lock_target){.path = "old"}, 0, NULL);
    lockdb_claim(db, &alice, &(struct lock_target){.path = "new"}, 0, NULL);
    lockdb_commit(db);
    lockdb_retract(db);
    leave();
    assert_string_equal(all_locks(), "old:alice");
    assert_string_equal(history(), "locked alice old");
}

static void move(const char *from, const char *to, bool exchange)
{
    enter();
    lockdb_move_begin(db, &alice, from, to, exchange);
    lockdb_move_finish(db, &alice);
    leave();
}

static void locks_move_with_their_directory(void **state G_GNUC_UNUSED)
{
    claim(&alice, "src/a", 11, 0);
    claim(&alice, "src/net", 0, LOCK_DIRECTORY);
    claim(&alice, "src.old/b", 0, 0);
    claim(&alice, "SRC/c", 0, 0);
    move("src", "deep/lib", false);
    assert_string_equal(all_locks(), "SRC/c:alice deep/lib/a:alice deep/lib/net:alice src.old/b:alice");
    assert_string_equal(blocker(&bob, NULL, 11, 0), "alice");
    assert_string_equal(blocker(&bob, "deep/lib/net/new", 0, REACH_RESERVED), "alice");
}

static void an_exchange_swaps_them(void **state G_GNUC_UNUSED)
{
    claim(&alice, "one/a", 0, 0);
    claim(&alice, "one/both", 11, 0);
    claim(&alice, "two/both", 13, 0);
    move("one", "two", true);
    assert_string_equal(all_locks(), "one/both:alice two/a:alice two/both:alice");
    enter();
    g_autoptr(LockdbLock) lock = lockdb_conflict(db, &bob, &(struct lock_target){.inode = 11});
    leave();
    assert_string_equal(lock->path, "two/both");
}

static void folded_spellings_of_another_length_move(void **state G_GNUC_UNUSED)
{
    store_reopen((struct lockdb_options){.fold = true});
    claim(&alice, "\u212a/file", 0, 0);
    move("k", "lib", false);
    assert_string_equal(all_locks(), "lib/file:alice");
}

static void a_move_holds_both_names_until_it_is_finished_or_retracted(void **state G_GNUC_UNUSED)
{
    claim(&alice, "src/a", 0, 0);
    enter();
    lockdb_move_begin(db, &alice, "src", "lib", false);
    lockdb_commit(db);
    lockdb_retract(db);
    leave();
    assert_string_equal(all_locks(), "src/a:alice");
    enter();
    lockdb_move_begin(db, &alice, "src", "lib", false);
    leave();
    assert_string_equal(all_locks(), "lib/a:alice src/a:alice");
}

static void ending_a_lock_is_recorded_and_announced(void **state G_GNUC_UNUSED)
{
    claim(&alice, "one", 0, 0);
    claim(&alice, "two", 0, LOCK_DIRECTORY);
    uint64_t releases = lockdb_counter(db, COUNT_RELEASES);
    enter();
    g_autoptr(GPtrArray) locks = lockdb_locks(db, &(struct lock_target){"", 0, REACH_BENEATH}, 0, UINT_MAX);
    lockdb_release(db, locks->pdata[0], NULL);
    lockdb_force(db, locks->pdata[1], "bob");
    leave();
    assert_string_equal(all_locks(), "");
    assert_string_equal(history(),
                        "locked alice one; locked alice two/; released alice one; forced bob two/");
    assert_int_not_equal(lockdb_counter(db, COUNT_RELEASES), releases);
}

static void a_release_fences_the_holders_handles(void **state G_GNUC_UNUSED)
{
    claim(&alice, "file", 11, 0);
    assert_int_equal(lockdb_writer_add(db, alice.id, 11), 0);
    uint64_t fences = lockdb_counter(db, COUNT_FENCES);
    assert_true(lockdb_write_begin(db, 11, fences));
    lockdb_write_end(db, 11);
    enter();
    lockdb_dismiss(db, &alice, "it ended");
    leave();
    assert_false(lockdb_write_begin(db, 11, fences));
}

enum { RACERS = 4, PRIZES = 200 };

/* Exits with the number of names that it won. */
static _Noreturn void race(int start, int number)
{
    g_autofree char *name = g_strdup_printf("racer%d", number);
    store_reopen((struct lockdb_options){0});
    struct agent racer = join(AGENT_RUN, name, 10 + number);
    (void)!read(start, &(char){0}, 1);
    int won = 0;
    for (int i = 0; i < PRIZES; i++) {
        g_autofree char *path = g_strdup_printf("%d", i);
        won += claim(&racer, path, 0, 0) == CLAIM_TAKEN;
    }
    _exit(won);
}

static void each_name_is_won_by_one_process(void **state G_GNUC_UNUSED)
{
    g_clear_pointer(&db, lockdb_close);
    int start[2];
    assert_int_equal(pipe(start), 0);
    for (int i = 0; i < RACERS; i++)
        if (fork() == 0) {
            /* Or a failed assertion would go on to run the other tests in this process. */
            g_setenv("CMOCKA_TEST_ABORT", "1", true);
            close(start[1]);
            race(start[0], i);
        }
    close(start[0]);
    close(start[1]);
    int won = 0;
    for (int status; wait(&status) > 0; won += WEXITSTATUS(status))
        assert_true(WIFEXITED(status));
    assert_int_equal(won, PRIZES);
    store_reopen((struct lockdb_options){0});
    g_auto(GStrv) locks = g_strsplit(all_locks(), " ", -1);
    assert_int_equal(g_strv_length(locks), PRIZES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(either_key_is_a_conflict),
        STORE_TEST(names_without_files_share_no_inode),
        STORE_TEST(a_second_claim_renews_and_follows_the_new_file),
        STORE_TEST(reach_follows_whole_components),
        STORE_TEST(spellings_are_one_name_if_either_side_folds),
        STORE_TEST(retracting_leaves_only_what_was_there),
        STORE_TEST(locks_move_with_their_directory),
        STORE_TEST(an_exchange_swaps_them),
        STORE_TEST(folded_spellings_of_another_length_move),
        STORE_TEST(a_move_holds_both_names_until_it_is_finished_or_retracted),
        STORE_TEST(ending_a_lock_is_recorded_and_announced),
        STORE_TEST(a_release_fences_the_holders_handles),
        STORE_TEST(each_name_is_won_by_one_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
