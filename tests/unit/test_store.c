/* The history, the format version, and the queue of waiters. */
#include "tests/unit/fixture.h"

#include "lockdb/store.h"

static void keep_id(const struct event *event, void *ids)
{
    g_array_append_val((GArray *)ids, event->id);
}

static GArray *event_ids(int64_t after, int64_t limit)
{
    GArray *ids = g_array_new(false, false, sizeof(int64_t));
    enter();
    lockdb_events(db, after, limit, keep_id, ids);
    leave();
    return ids;
}

static void log_refusals(int count)
{
    enter();
    for (int i = 0; i < count; i++)
        lockdb_log(db, &(struct event){.event = "refused", .agent = "bob", .path = "file"});
    leave();
}

static void the_history_is_read_oldest_first_in_pages(void **state G_GNUC_UNUSED)
{
    log_refusals(10);
    g_autoptr(GArray) last = event_ids(8, 5), first = event_ids(0, 2), following = event_ids(7, -1);
    assert_int_equal(first->len, 2);
    assert_int_equal(g_array_index(first, int64_t, 0), 1);
    assert_int_equal(last->len, 2);
    assert_memory_equal(last->data, ((int64_t[]){9, 10}), 2 * sizeof(int64_t));
    assert_int_equal(following->len, 3);
    assert_int_equal(g_array_index(following, int64_t, 0), 8);
}

static void the_history_loses_only_its_oldest_events(void **state G_GNUC_UNUSED)
{
    log_refusals(2 * LOCKDB_HISTORY);
    g_autoptr(GArray) ids = event_ids(0, -1);
    assert_in_range(ids->len, LOCKDB_HISTORY, LOCKDB_HISTORY + LOCKDB_HISTORY / 10);
    assert_int_equal(g_array_index(ids, int64_t, 0), 2 * LOCKDB_HISTORY - ids->len + 1);
}

static void names_stay_text(void **state G_GNUC_UNUSED)
{
    struct agent odd = join(AGENT_RUN, "'); DROP TABLE locks; --", 3);
    claim(&odd, "\xff'\n?", 0, 0);
    assert_string_equal(all_locks(), "\xff'\n?:'); DROP TABLE locks; --");
    enter();
    char *last = lockdb_last_holder(db, "\xff'\n?");
    leave();
    assert_text(last, odd.name);
}

static int stored_version(const char *first)
{
    g_autofree char *path = g_build_filename(scratch, LOCKDB_FILE, NULL);
    sqlite3 *sql;
    sqlite3_stmt *query;
    assert_int_equal(sqlite3_open(path, &sql), SQLITE_OK);
    assert_int_equal(sqlite3_exec(sql, first, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_prepare_v2(sql, "PRAGMA user_version", -1, &query, NULL);
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    int version = sqlite3_column_int(query, 0);
    sqlite3_finalize(query);
    sqlite3_close(sql);
    return version;
}

static void a_newer_format_is_refused_and_left_alone(void **state G_GNUC_UNUSED)
{
    g_clear_pointer(&db, lockdb_close);
    assert_in_range(stored_version(""), 1, 998);
    stored_version("PRAGMA user_version=999");
    assert_int_equal(store_try((struct lockdb_options){0}, &db), -EPROTO);
    assert_non_null(strstr(lockdb_why(), "Upgrade axisfs"));
    assert_int_equal(stored_version(""), 999);
}

static int64_t wait_for(int64_t ticket, const struct agent *agent, const char *path)
{
    enter();
    ticket = lockdb_queue(db, ticket, agent, &(struct lock_target){.path = path}, 1);
    leave();
    return ticket;
}

static char *ahead(int64_t ticket, const struct agent *agent, const char *path)
{
    enter();
    g_autoptr(GPtrArray) waiters = lockdb_ahead(db, ticket, agent);
    char *name = NULL;
    for (unsigned i = 0; !name && i < waiters->len; i++) {
        const struct waiter *waiter = waiters->pdata[i];
        name = lockdb_awaits(db, waiter, path) ? g_strdup(waiter->agent.name) : NULL;
    }
    leave();
    return name;
}

static void waiters_keep_their_order(void **state G_GNUC_UNUSED)
{
    int64_t first = wait_for(0, &alice, "src/file"), second = wait_for(0, &bob, "src/file");
    assert_int_equal(wait_for(first, &alice, "src/file"), first);
    assert_text(ahead(second, &bob, "src/file"), "alice");
    assert_null(ahead(first, &alice, "src/file"));
    enter();
    lockdb_dequeue(db, first);
    leave();
    assert_null(ahead(second, &bob, "src/file"));
}

static void a_waiter_is_ahead_only_where_paths_nest(void **state G_GNUC_UNUSED)
{
    wait_for(0, &alice, "src/net");
    assert_text(ahead(0, &bob, "src"), "alice");
    assert_text(ahead(0, &bob, "src/net/socket.c"), "alice");
    assert_null(ahead(0, &bob, "src/network"));
    assert_null(ahead(0, &bob, "SRC/net"));
}

static int count_step(void *steps)
{
    ++*(unsigned *)steps;
    return 0;
}

static void asking_about_a_waiter_does_not_go_through_its_paths(void **state G_GNUC_UNUSED)
{
    enum { PATHS = 2000 };
    static char names[PATHS][16];
    static struct lock_target targets[PATHS];
    for (int i = 0; i < PATHS; i++) {
        g_snprintf(names[i], sizeof names[i], "src/%d", i);
        targets[i].path = names[i];
    }
    unsigned steps = 0;
    enter();
    struct waiter waiter = {.ticket = lockdb_queue(db, 0, &alice, targets, PATHS)};
    sqlite3_progress_handler(db->sql, 1, count_step, &steps);
    bool awaits = lockdb_awaits(db, &waiter, "src/other/file");
    sqlite3_progress_handler(db->sql, 0, NULL, NULL);
    leave();
    assert_false(awaits);
    assert_in_range(steps, 1, PATHS / 4);
}

static void a_place_that_is_not_renewed_lapses(void **state G_GNUC_UNUSED)
{
    wait_for(0, &alice, "file");
    g_usleep(2100 * 1000L);
    assert_null(ahead(0, &bob, "file"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(the_history_is_read_oldest_first_in_pages),
        STORE_TEST(the_history_loses_only_its_oldest_events),
        STORE_TEST(names_stay_text),
        STORE_TEST(a_newer_format_is_refused_and_left_alone),
        STORE_TEST(waiters_keep_their_order),
        STORE_TEST(a_waiter_is_ahead_only_where_paths_nest),
        STORE_TEST(asking_about_a_waiter_does_not_go_through_its_paths),
        STORE_TEST(a_place_that_is_not_renewed_lapses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
