"""Through an undo and after it, every table that a reftable's list names is there."""
import os

import pytest

from support.checkout import Paused, assert_undone
from support.preload import preloading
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


@pytest.mark.parametrize("which, disk", [(OLDEST_TABLE, "true"), ("0x", "true"), (OLDEST_TABLE, LARGE_ELSEWHERE)],
                         ids=["oldest", "all", "another disk"])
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


SLOWER_READER = """
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int unlink(const char *path)
{
    close(creat(REACHED, 0600));
    while (access(GO, F_OK) < 0)
        usleep(10000);
    return syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}
"""


def test_a_reader_that_tidies_up_late_leaves_the_tables_that_came_back(scene, layout):
    scene.use_repository(scene.path("other"), "git init -q --ref-format=reftable")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    slow = preloading(scene, defining(REACHED=scene.path("reached"), GO=scene.path("go")) + SLOWER_READER)
    asks = f"echo main; until test -e {scene.path('compacted')}; do sleep 0.01; done; echo his"
    answers = scene.path("answers")
    alice.sh(f"(({asks}) | LD_PRELOAD={slow['LD_PRELOAD']} git cat-file --batch-check; echo ended) >{answers} 2>&1 &")
    wait_until(lambda: "commit" in scene.sh(f"cat {answers} || true"), 30)
    command = Paused(scene, bob, COMPACT, REFUSED)
    scene.sh(f"touch {scene.path('compacted')}")
    wait_until(lambda: os.path.exists(scene.path("reached")), 30)
    assert "undone: nothing was changed" in command.resume().stderr
    scene.sh(f"touch {scene.path('go')}")
    wait_until(lambda: "ended" in scene.sh(f"cat {answers}"), 30)
    assert bob.sh("git fsck --no-dangling && git branch") == "* main\n"


def test_the_next_command_may_remove_the_tables_that_came_back(scene):
    scene.sh("git init -q --ref-format=reftable inner && git -C inner commit -q --allow-empty -m first")
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/new.c")
    done = bob.run("git clean -ffdq || git clean -ffd inner; exit $?")
    assert "undone: nothing was changed" in done.stderr
    assert done.returncode == 0 and not os.path.exists(scene.behind("inner"))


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


# In the daemon: a saved file, whose name is a number, cannot become a table again.
NO_ROOM = """
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int renameat(int from, const char *old, int to, const char *new)
{
    if (isdigit(*old) && !strchr(old, '.') && strstr(new, ".ref"))
        return errno = ENOSPC, -1;
    return syscall(SYS_renameat2, from, old, to, new, 0);
}
"""


def test_the_list_stays_if_a_table_cannot_come_back(scene):
    scene.use_repository(scene.path("other"), "git init -q --ref-format=reftable")
    alice, bob = scene.mount("alice"), scene.mount("bob", environment=preloading(scene, NO_ROOM))
    alice.write("src/main.c")
    done = Paused(scene, bob, COMPACT, REFUSED).resume()
    assert "stays partly applied (No space left on device)" in done.stderr and "tables.list" in done.stderr
    assert bob.sh("git fsck --no-dangling && git branch") == "  his\n* main\n"
