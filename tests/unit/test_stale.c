/* The memory of reads, when it overflows. */
#include "fs/gate/stale.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { READERS = 2000, CAPACITY = 1 << 19 };

static struct caller agent_number(int64_t number)
{
    return (struct caller){.agent = {.id = number + 1, .kind = AGENT_RUN}};
}

/* Many agents read a file, it changes, and so many other files are read. Returns how many are refused. */
static unsigned refused_after(int64_t first, bool own_change, unsigned other_reads)
{
    AUTO_FD fd = memfd_create("file", 0);
    struct stat file;
    assert_int_equal(fstat(fd, &file), 0);
    assert_int_equal(write(fd, "new", 3), 3);
    for (int64_t i = first; i < first + READERS; i++) {
        struct caller reader = agent_number(i);
        stale_note_read(&reader, "file", &file);
        if (own_change)
            stale_note_change(&reader, fd, "", &(struct stat){0});
    }
    struct caller other = agent_number(first + READERS);
    for (unsigned i = 0; i < other_reads; i++) {
        char path[32];
        snprintf(path, sizeof path, "other/%u", i);
        stale_note_read(&other, path, &file);
    }
    unsigned refused = 0;
    for (int64_t i = first; i < first + READERS; i++) {
        struct caller reader = agent_number(i);
        refused += stale_check(&reader.agent, "file", fd);
    }
    return refused;
}

static void reads_outlast_a_search_of_a_large_tree(void **state G_GNUC_UNUSED)
{
    assert_int_equal(refused_after(10000, false, 20000), READERS);
}

static void forgetting_never_makes_an_own_change_stale(void **state G_GNUC_UNUSED)
{
    assert_int_equal(refused_after(20000, true, CAPACITY), 0);
}

static void a_full_memory_still_follows_new_reads(void **state G_GNUC_UNUSED)
{
    assert_int_equal(refused_after(30000, false, 4 * CAPACITY), 0);
    assert_int_equal(refused_after(40000, false, 20000), READERS);
}

int main(void)
{
    static struct tree tree;
    guard.tree = &tree;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_outlast_a_search_of_a_large_tree),
        cmocka_unit_test(forgetting_never_makes_an_own_change_stale),
        cmocka_unit_test(a_full_memory_still_follows_new_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
