/* Requests of the control file, one a line, from two agents in turn, on a real tree and database. */
#include "fs/control/service.h"
#include "fs/git/exempt.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/history/history.h"
#include "fs/util/path.h"
#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static struct tree tree;
static struct caller callers[2];

static int remove_file(const char *path, const struct stat *file G_GNUC_UNUSED, int type G_GNUC_UNUSED,
                       struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

static void remove_tree(void)
{
    nftw(tree.repo, remove_file, 8, FTW_DEPTH | FTW_PHYS);
}

static void make_tree(void)
{
    g_autofree char *root = g_dir_make_tmp("axisfs-fuzz-XXXXXX", NULL);
    /* With a state of its own, it is no part of a repository above. */
    g_autofree char *state = path_join(root, ".axis/state");
    g_assert_true(g_mkdir_with_parents(state, 0700) == 0);
    g_autofree char *why = NULL;
    struct lockdb_options store = {.alive = life_goes_on, .serving = true, .ttl = 3600000};
    if (tree_find(&tree, root, g_strdup, &why) || tree_open_state(&tree, store, &guard.db, &why))
        g_error("%s", why);
    atexit(remove_tree);
    guard.tree = &tree;
    guard.mountpoint = tree.repo;
    repositories_start(&tree);
    history_start(&tree);
    git_start(&tree, true);
    exempt_start(&tree);
    g_assert_true(mkdirat(tree.repo_fd, "d", 0700) == 0 &&
                  mknodat(tree.repo_fd, "d/f", S_IFREG | 0600, 0) == 0 &&
                  symlinkat("d", tree.repo_fd, "l") == 0);
    struct process self;
    g_assert_true(process_read(getpid(), &self));
    for (int i = 0; i < 2; i++) {
        callers[i] = (struct caller){
            .thread = getpid(),
            .pid = getpid(),
            .life = process_life(&self),
            .agent = lockdb_agent(guard.db, AGENT_NAMED, i ? "bob" : "alice", (struct life){0}),
            .started = true};
        callers[i].family = callers[i].agent;
    }
}

static void check_and_empty(void)
{
    g_assert_true(lockdb_enter(guard.db, LOCKDB_PATIENCE) == 0);
    struct lock_target everything = {.path = "", .reach = REACH_BENEATH};
    g_autoptr(GPtrArray) locks = lockdb_locks(guard.db, &everything, 0, UINT_MAX);
    for (unsigned i = 0; i < locks->len; i++) {
        const struct lock *one = locks->pdata[i];
        g_assert_true(path_is_plain(one->path));
        for (unsigned k = 0; k < locks->len; k++) {
            const struct lock *other = locks->pdata[k];
            bool covers = one->flags & LOCK_DIRECTORY ? path_within(other->path, one->path) != NULL
                                                      : same(other->path, one->path);
            g_assert_true(one->holder_id == other->holder_id || !covers);
        }
    }
    g_autoptr(GPtrArray) agents = lockdb_agents(guard.db);
    for (unsigned i = 0; i < agents->len; i++)
        lockdb_dismiss(guard.db, &((const struct agent_record *)agents->pdata[i])->agent, "it ended");
    g_assert_true(lockdb_leave(guard.db) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!guard.db)
        make_tree();
    g_autofree char *text = text_of(data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 8);
    struct client clients[2] = {0};
    for (int i = 0; lines[i]; i++) {
        g_autoptr(json_t) request = json_loads(lines[i], 0, NULL);
        g_autoptr(json_t) reply = service_answer(request, &callers[i % 2], &clients[i % 2]);
        g_autofree char *sent = json_dumps(reply, JSON_COMPACT);
        json_int_t status = json_integer_value(json_object_get(reply, "status"));
        g_assert_nonnull(sent);
        g_assert_true(status == STATUS_DONE || status == STATUS_ERROR || status == STATUS_USAGE ||
                      status == STATUS_HELD);
    }
    service_hang_up(&clients[0]);
    service_hang_up(&clients[1]);
    check_and_empty();
    return 0;
}
