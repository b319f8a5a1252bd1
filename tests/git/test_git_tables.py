"""Through an undo and after it, every table that a reftable's list names is there."""
import os

import pytest

from support.checkout import Paused, assert_undone, kept_in
from support.preload import preloading, slow_to_remove
from support.scene import wait_until

pytestmark = pytest.mark.recent_git

REFUSED = "git restore src/main.c"
COMPACT = "git branch his && git pack-refs --all"


def defining(**texts):
    return "".join(f'#define {name} "{text}"\n' for name, text in texts.items())


# A git that only reads also removes the tables that it finds gone from the list. Here it is always first.
QUICKER_READER = """
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int unlink(const char *path)
{
    const char *table = strstr(path, "/reftable/" WHICH);
    char behind[4096];
    if (table && strcmp(strrchr(table, '.'), ".ref") == 0) {
        snprintf(behind, sizeof behind, BEHIND "%s", table);
        if (syscall(SYS_unlinkat, AT_FDCWD, behind, 0) == 0)
            close(creat(REMOVED, 0600));
    }
    return syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}
"""
OLDEST_TABLE = "0x000000000001-"
# No hard link reaches there, and the table is too large to copy inside the critical section.
LARGE_ELSEWHERE = "mount -t tmpfs tmpfs inner"


@pytest.mark.parametrize("which, disk", [
    (OLDEST_TABLE, "true"),
    ("0x", "true"),
    pytest.param(OLDEST_TABLE, LARGE_ELSEWHERE, marks=pytest.mark.needs_root("a second disk")),
], ids=["oldest", "all", "another disk"])
def test_tables_that_a_reader_tidied_away_come_back(scene, which, disk):
    scene.sh(f"""set -e; mkdir inner; {disk}; cd inner; git init -qb main --ref-format=reftable
                 git commit -q --allow-empty -m first
                 seq -f "create refs/tags/%g $(git rev-parse HEAD)" 20000 | git update-ref --stdin""")
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    texts = defining(WHICH=which, BEHIND=scene.behind("inner/.git"), REMOVED=scene.path("removed"))
    reader = preloading(scene, texts + QUICKER_READER)
    both = f"!git -C inner branch his && git -C inner pack-refs --all && {REFUSED}"
    assert_undone(scene, bob, f"LD_PRELOAD={reader['LD_PRELOAD']} git -c alias.both='{both}' both", alice)
    assert os.path.exists(scene.path("removed"))
    assert bob.sh("cd inner && git fsck --no-dangling && git branch") == "* main\n"


# In the daemon: the reader removes a dropped table just as the journal looks at it, for the command's own removal.
RACING_READER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...)
{
    va_list rest;
    va_start(rest, number);
    long given[6];
    for (int i = 0; i < 6; i++)
        given[i] = va_arg(rest, long);
    const char *path = (const char *)given[1];
    char list[4096] = "";
    int file = number == SYS_openat2 && strcmp(path, TABLE) == 0 ? openat(given[0], LIST, O_RDONLY) : -1;
    if (file >= 0 && read(file, list, sizeof list - 1) > 0 && !strstr(list, strrchr(path, '/') + 1) &&
        unlinkat(given[0], path, 0) == 0)
        close(creat(REMOVED, 0600));
    if (file >= 0)
        close(file);
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}
"""


def with_inner(scene):
    scene.sh("git init -qb main --ref-format=reftable inner && git -C inner commit -q --allow-empty -m first")


def test_a_reader_that_races_the_command_is_no_other_writer(scene):
    with_inner(scene)
    listed = "inner/.git/reftable/tables.list"
    oldest = os.path.join(os.path.dirname(listed), scene.on_disk(listed).split()[0])
    texts = defining(TABLE=oldest, LIST=listed, REMOVED=scene.path("removed"))
    alice, bob = scene.mount("alice"), scene.mount("bob", environment=preloading(scene, texts + RACING_READER))
    alice.write("src/main.c")
    assert_undone(scene, bob, f"git -c alias.both='!(cd inner && {COMPACT}) && {REFUSED}' both", alice)
    assert os.path.exists(scene.path("removed"))


# As if the command had been stopped between writing the list and removing the tables that it drops.
UNTIDY = """
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int unlink(const char *path)
{
    const char *ending = strrchr(path, '.');
    return ending && strcmp(ending, ".ref") == 0 ? 0 : syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}
"""


@pytest.mark.parametrize("drops", [COMPACT, f"export LD_PRELOAD=$UNTIDY && {COMPACT}", "rm .git/reftable/*"],
                         ids=["compacted", "left lying", "removed"])
@pytest.mark.parametrize("layout, behind", [("shared", False), ("separate", False), ("separate", True)],
                         ids=["in the same mount", "in another", "behind them"])
def test_a_reader_that_tidies_up_late_leaves_the_tables_that_came_back(scene, layout, behind, drops):
    with_inner(scene)
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    untidy = preloading(scene, UNTIDY)["LD_PRELOAD"]
    slow = slow_to_remove(scene, "", scene.path("reached"), scene.path("go"))
    asks = f"echo main; until test -e {scene.path('dropped')}; do sleep 0.01; done; echo his"
    reader = f"{slow} git -C {scene.behind('inner') if behind else 'inner'} cat-file"
    answers = scene.path("answers")
    alice.sh(f"(({asks}) | {reader} --batch-check; echo ended) >{answers} 2>&1 &")
    wait_until(lambda: "commit" in scene.sh(f"cat {answers} || true"), 30)
    command = Paused(scene, bob, f"(cd inner && UNTIDY={untidy} && {drops})", REFUSED)
    scene.sh(f"touch {scene.path('dropped')}")
    wait_until(lambda: os.path.exists(scene.path("reached")), 30)
    assert "undone: nothing was changed" in command.resume().stderr
    scene.sh(f"touch {scene.path('go')}")
    wait_until(lambda: "ended" in scene.sh(f"cat {answers}"), 30)
    assert bob.sh("cd inner && git fsck --no-dangling && git branch") == "* main\n"


def test_the_next_command_may_remove_the_tables_that_came_back(scene):
    with_inner(scene)
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/new.c")
    done = bob.run("git clean -ffdq || git clean -ffd inner; exit $?")
    assert "undone: nothing was changed" in done.stderr
    assert done.returncode == 0 and not os.path.exists(scene.behind("inner"))


def test_refs_that_change_before_and_after_their_repository_moves_go_back(scene):
    with_inner(scene)
    scene.sh("git add inner 2>&1 && git commit -qm inner")
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    steps = "git -C inner tag one && git mv inner moved && git -C moved tag two && git -C moved pack-refs"
    assert_undone(scene, bob, f"git -c alias.all='!{steps} && {REFUSED}' all", alice)


@pytest.mark.parametrize("moves", ["git mv inner old && git mv other inner", "git mv inner away && git mv away inner"],
                         ids=["another", "the same"])
def test_tables_go_with_their_own_list_when_a_repository_moves_to_where_one_was(scene, moves):
    with_inner(scene)
    scene.sh("git clone -q --ref-format=reftable inner other && git add inner other 2>&1 && git commit -qm both")
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    steps = f"git -C inner tag one && git -C other tag one && {moves} && git -C inner tag two && git -C inner pack-refs"
    assert_undone(scene, bob, f"git -c alias.all='!{steps} && {REFUSED}' all", alice)


@pytest.mark.parametrize("old, new", [("files", "reftable"), ("reftable", "files")])
def test_a_migration_of_the_refs_is_undone(scene, old, new):
    """It moves directories out of one that it has made, and then removes that."""
    scene.use_repository(scene.path("other"), f"git init -q --ref-format={old}")
    scene.sh("git branch second && git tag first")
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    assert_undone(scene, bob, f"git -c alias.both='!git refs migrate --ref-format={new} && {REFUSED}' both", alice)


# In the daemon: notes the removal of a table that the list names.
WATCHING = """
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int unlinkat(int directory, const char *name, int flags)
{
    char list[4096] = "";
    int file = strstr(name, ".ref") ? openat(directory, "tables.list", O_RDONLY) : -1;
    if (file >= 0 && read(file, list, sizeof list - 1) > 0)
        close(creat(strstr(list, name) ? LISTED : UNLISTED, 0600));
    if (file >= 0)
        close(file);
    return syscall(SYS_unlinkat, directory, name, flags);
}
"""


def test_no_table_goes_while_the_list_names_it(scene):
    scene.use_repository(scene.path("other"), "git init -q --ref-format=reftable")
    watching = preloading(scene, defining(LISTED=scene.path("listed"), UNLISTED=scene.path("unlisted")) + WATCHING)
    alice, bob = scene.mount("alice"), scene.mount("bob", environment=watching)
    alice.write("src/main.c")
    assert_undone(scene, bob, f"git -c alias.both='!{COMPACT} && git tag last && {REFUSED}' both", alice)
    assert os.path.exists(scene.path("unlisted")) and not os.path.exists(scene.path("listed"))


# In the daemon: a reader removes each table just before the undo does.
FORESTALLED = """
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int unlinkat(int directory, const char *name, int flags)
{
    const char *ending = strrchr(name, '.');
    if (ending && strcmp(ending, ".ref") == 0 && access(ARMED, F_OK) == 0)
        syscall(SYS_unlinkat, directory, name, flags);
    return syscall(SYS_unlinkat, directory, name, flags);
}
"""


def test_a_new_table_that_a_reader_removes_first_counts_as_undone(scene):
    scene.use_repository(scene.path("other"), "git init -q --ref-format=reftable")
    forestalled = preloading(scene, defining(ARMED=scene.path("armed")) + FORESTALLED)
    alice, bob = scene.mount("alice"), scene.mount("bob", environment=forestalled)
    alice.write("src/main.c")
    assert_undone(scene, bob, f"git -c alias.both='!{COMPACT} && : >{scene.path('armed')} && {REFUSED}' both", alice)


FAILING_RENAME = """
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int renameat(int from, const char *old, int to, const char *new)
{
    return FAILS ? errno = ENOSPC, -1 : syscall(SYS_renameat2, from, old, to, new, 0);
}
"""
# In the daemon: a saved file, whose name is a number, cannot become a table again.
NO_ROOM = """#define FAILS isdigit(*old) && !strchr(old, '.') && strstr(new, ".ref")""" + FAILING_RENAME
# Or the list with the tables' new names cannot be written.
NO_ROOM_FOR_A_LIST = '#define FAILS strcmp(old, "rewritten") == 0' + FAILING_RENAME


def short_of_room(scene, library, first):
    """The outcome of a command that runs `first` in the inner repository, and is then undone. And its agent."""
    with_inner(scene)
    alice, bob = scene.mount("alice"), scene.mount("bob", environment=preloading(scene, library))
    alice.write("src/main.c")
    return Paused(scene, bob, f"(cd inner && {first})", REFUSED).resume().stderr, bob


@pytest.mark.parametrize("library", [NO_ROOM, NO_ROOM_FOR_A_LIST], ids=["table", "list"])
def test_the_list_stays_if_a_table_cannot_come_back(scene, library):
    outcome, bob = short_of_room(scene, library, COMPACT)
    assert "stays partly applied (No space left on device)" in outcome and "tables.list" in outcome
    assert bob.sh("cd inner && git fsck --no-dangling && git branch") == "  his\n* main\n"


def test_a_table_that_cannot_come_back_is_kept_under_the_name_in_the_list(scene):
    outcome, bob = short_of_room(scene, NO_ROOM, "rm .git/reftable/*")
    scene.sh(f"cp -r {kept_in(scene, outcome)}/inner .")
    assert bob.sh("cd inner && git fsck --no-dangling && git branch") == "* main\n"


def test_a_removed_list_comes_back_although_there_is_no_room(scene):
    outcome, bob = short_of_room(scene, NO_ROOM_FOR_A_LIST, "rm .git/reftable/*")
    assert "undone: nothing was changed" in outcome
    assert bob.sh("cd inner && git fsck --no-dangling && git branch") == "* main\n"
