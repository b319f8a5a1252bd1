#include "tests/unit/fixture.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

char *scratch;
struct lockdb *db;
struct agent alice, bob;
int64_t dead_pid;

int scratch_make(void **state G_GNUC_UNUSED)
{
    g_autofree char *made = g_dir_make_tmp("axisfs-unit-XXXXXX", NULL);
    scratch = made ? realpath(made, NULL) : NULL;
    return scratch ? 0 : -1;
}

static int remove_one(const char *path, const struct stat *file G_GNUC_UNUSED, int kind G_GNUC_UNUSED,
                      struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

int scratch_remove(void **state G_GNUC_UNUSED)
{
    int result = nftw(scratch, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    g_clear_pointer(&scratch, free);
    return result;
}

static bool is_alive(const struct life *life)
{
    return life->pid != dead_pid;
}

int store_try(struct lockdb_options options, struct lockdb **opened)
{
    options.directory = open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    options.shown = options.route = scratch;
    options.anchor = AT_FDCWD;
    options.alive = is_alive;
    options.serving = true;
    options.ttl = options.ttl ?: HOUR;
    return lockdb_open(&options, opened);
}

void store_reopen(struct lockdb_options options)
{
    g_clear_pointer(&db, lockdb_close);
    assert_int_equal(store_try(options, &db), 0);
}

int store_make(void **state)
{
    dead_pid = -1;
    if (scratch_make(state) || store_try((struct lockdb_options){0}, &db))
        return -1;
    alice = join(AGENT_RUN, "alice", 1);
    bob = join(AGENT_RUN, "bob", 2);
    return 0;
}

int store_remove(void **state)
{
    g_clear_pointer(&db, lockdb_close);
    return scratch_remove(state);
}

void enter(void)
{
    assert_int_equal(lockdb_enter(db, LOCKDB_PATIENCE), 0);
}

void leave(void)
{
    assert_int_equal(lockdb_leave(db), 0);
}

struct agent join(enum agent_kind kind, const char *name, int64_t pid)
{
    struct agent agent = lockdb_agent(db, kind, name, (struct life){.pid = pid});
    enter();
    bool joined = lockdb_join(db, &agent, NULL);
    leave();
    assert_true(joined);
    return agent;
}

enum claim_result claim(const struct agent *agent, const char *path, uint64_t inode, unsigned flags)
{
    struct lock_target target = {path, inode, 0};
    enter();
    g_autoptr(LockdbLock) other = lockdb_conflict(db, agent, &target);
    enum claim_result result = other ? CLAIM_NONE : lockdb_claim(db, agent, &target, flags, NULL);
    leave();
    return result;
}

const char *blocker(const struct agent *agent, const char *path, uint64_t inode, unsigned reach)
{
    enter();
    g_autoptr(LockdbLock) lock = lockdb_conflict(db, agent, &(struct lock_target){path, inode, reach});
    leave();
    return g_intern_string(lock ? lock->holder : "nobody");
}

const char *all_locks(void)
{
    enter();
    g_autoptr(GPtrArray) locks = lockdb_locks(db, &(struct lock_target){"", 0, REACH_BENEATH}, 0, UINT_MAX);
    leave();
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < locks->len; i++) {
        const struct lock *lock = locks->pdata[i];
        g_string_append_printf(text, "%s%s:%s", i ? " " : "", lock->path, lock->holder);
    }
    return g_intern_string(text->str);
}

static void append_event(const struct event *event, void *data)
{
    GString *text = data;
    g_string_append_printf(text, "%s%s %s %s", text->len ? "; " : "", event->event, event->agent,
                           event->path);
}

const char *history(void)
{
    g_autoptr(GString) text = g_string_new(NULL);
    enter();
    lockdb_events(db, 0, -1, append_event, text);
    leave();
    return g_intern_string(text->str);
}
