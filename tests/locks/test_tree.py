"""Every mount of a tree, by whatever path, uses one database, which no mount shows."""
import os

import pytest

from support import puppet
from support.scene import mounts_in

needs_bind = pytest.mark.needs_root("a bind mount")


def bind(scene, source, target):
    scene.sh(f"mkdir -p {target} && mount --bind {source} {target}")
    return target


def assert_mount_refused(scene, repo, naming):
    point = scene.path("second")
    os.makedirs(point, exist_ok=True)
    done = scene.run(f"axisfs mount --agent second {repo} {point}", scene.directory)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert naming in done.stderr and "nmount" in done.stderr
    assert not mounts_in(point)


def assert_share(alice, bob, alices_name, bobs_name):
    # A removed file has no inode, so only the name can be what they agree on.
    alice.call(os.unlink, alices_name)
    bob.assert_cannot_write(bobs_name, alice)


def test_a_mounted_subdirectory_shares_the_locks(scene):
    alice, bob = scene.mount("alice"), scene.mount("bob", repo=scene.repo + "/src")
    assert_share(alice, bob, "src/main.c", "main.c")
    assert bob.refusals()[-1].endswith(f"axisfs wait {bob.root}/main.c")
    assert_share(bob, alice, "net/socket.c", "src/net/socket.c")
    assert bob.locks() == {"src/main.c": "alice", "src/net/socket.c": "bob"}
    assert bob.read(".axis/locks/src/main.c").startswith("holder: alice\n")


def test_a_mounted_subdirectory_may_be_renamed(scene):
    alice, bob = scene.mount("alice"), scene.mount("bob", repo=scene.repo + "/src")
    alice.sh("mv src lib && axisfs lock lib/new.c")
    assert "lib/new.c is locked" in bob.assert_cannot_write("new.c", alice)


def test_a_symlink_to_the_repository_shares_the_locks(scene):
    os.symlink("repo/src", scene.path("symlink"))
    assert_share(scene.mount("alice"), scene.mount("bob", repo=scene.path("symlink")), "src/main.c", "main.c")


@needs_bind
@pytest.mark.parametrize("part, name", [("", "src/main.c"), ("/src", "main.c")])
@pytest.mark.parametrize("git", ["git init -q", None])
def test_a_bind_mount_shares_the_locks(scene, part, name, git):
    scene.use_repository(scene.path("tree"), git)
    bound = bind(scene, scene.repo + part, scene.path("bound"))
    assert_share(scene.mount("alice"), scene.mount("bob", repo=bound), "src/main.c", name)


@pytest.mark.parametrize("first, second", [("", "/vendor"), ("/vendor", "")])
def test_a_nested_repository_and_its_outer_one_are_not_mounted_together(scene, first, second):
    scene.sh("git init -q vendor")
    alice = scene.mount("alice", repo=scene.repo + first)
    assert_mount_refused(scene, scene.repo + second, naming=alice.root)
    assert not os.path.exists(scene.repo + second + "/.git/axis")


@needs_bind
@pytest.mark.parametrize("order", [1, -1])
def test_a_nested_repository_is_recognised_through_a_bind_mount(scene, order):
    scene.sh("git init -q vendor")
    first, second = [scene.repo, bind(scene, scene.repo + "/vendor", scene.path("bound"))][::order]
    assert_mount_refused(scene, second, naming=scene.mount("alice", repo=first).root)


@needs_bind
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("part", ["", "/lib"])
def test_a_repository_bound_into_another_is_not_mounted_beside_it(scene, order, part):
    scene.sh("git init -q ../other && mkdir ../other/lib")
    bind(scene, scene.path("other") + part, scene.repo + "/vendor")
    first, second = [scene.repo, scene.path("other")][::order]
    assert_mount_refused(scene, second, naming=scene.mount("alice", repo=first).root)


@needs_bind
def test_a_bind_mount_of_what_is_mounted_in_place_shares_or_is_refused(scene):
    scene.sh("git init -q vendor")
    whole, nested = bind(scene, scene.repo, scene.path("whole")), bind(scene, "vendor", scene.path("nested"))
    # Or the mount over the repository would show in its bind mount too.
    scene.sh(f"mount --make-private {whole}")
    alice, = scene.agents("shared", "alice")
    assert_share(alice, scene.mount("bob", repo=whole), "README", "README")
    assert_mount_refused(scene, nested, naming=scene.repo)


def test_a_nested_repository_may_be_mounted_beside_another_part(scene):
    scene.sh("git init -q vendor")
    alice, bob = scene.mount("alice", repo=scene.repo + "/src"), scene.mount("bob", repo=scene.repo + "/vendor")
    alice.write("main.c")
    bob.write("main.c")
    assert (alice.locks(), bob.locks()) == ({"src/main.c": "alice"}, {"main.c": "bob"})


def test_a_linked_worktree_is_a_tree_of_its_own(scene):
    scene.sh("git worktree add -q ../linked")
    alice = scene.mount("alice")
    bob, carol = (scene.mount(name, repo=scene.path("linked")) for name in ("bob", "carol"))
    alice.write("README")
    assert_share(bob, carol, "README", "README")
    assert os.path.exists(scene.behind(".git/worktrees/linked/axis/locks.db"))


@pytest.mark.parametrize("copy", ["cp -a", "cp -al"])
@pytest.mark.parametrize("git", ["git init -q", None])
def test_a_copy_starts_with_no_locks_and_leaves_the_original_alone(scene, copy, git):
    scene.use_repository(scene.path("tree"), git)
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("README")
    scene.sh(f"{copy} tree copy", scene.directory)
    carol = scene.mount("carol", repo=scene.path("copy"))
    assert carol.locks() == {}
    carol.write("new")
    bob.write("new")
    bob.assert_cannot_write("README", alice)
    assert (carol.locks(), bob.locks()) == ({"new": "carol"}, {"README": "alice", "new": "bob"})


def test_without_git_the_state_is_under_axis_and_stays_there(scene):
    scene.use_repository(scene.path("plain"), None)
    alice = scene.mount("alice")
    assert os.path.exists(scene.behind(".axis/state/locks.db"))
    assert ".axis" not in alice.call(os.listdir)
    assert_share(alice, scene.mount("bob", repo=scene.repo + "/src"), "src/main.c", "main.c")
    scene.sh("git init -q && git add .")
    alice.write("README")
    scene.mount("carol").assert_cannot_write("README", alice)
    assert not os.path.exists(scene.behind(".git/axis"))
    assert ".axis" not in scene.sh("git ls-files")


def test_a_plain_directory_is_not_mounted_around_a_mounted_part_of_it(scene):
    scene.use_repository(scene.path("plain"), None)
    assert_mount_refused(scene, scene.repo, naming=scene.mount("alice", repo=scene.repo + "/src").root)


@pytest.mark.parametrize("git, state", [("git init -q", ".git/axis"), (None, ".axis/state")])
def test_the_state_cannot_be_seen_opened_moved_or_removed(scene, layout, git, state):
    scene.use_repository(scene.path("tree"), git)
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("README")
    parent, name = os.path.split(state)
    assert name not in bob.call(os.listdir, parent)
    for call in [(os.stat, state), (puppet.read, state + "/locks.db"), (os.rmdir, state), (os.rename, state, "moved")]:
        assert bob.outcome(*call) == "ENOENT", call
    bob.sh("mkdir empty")
    for call in [(os.mkdir, state), (puppet.write, state, ""), (os.symlink, "x", state), (os.rename, "empty", state),
                 (os.rename, parent, "moved"), (puppet.exchange, "empty", parent)]:
        assert bob.outcome(*call) == "EPERM", call
    assert bob.run(f"rm -rf {parent}").returncode == 1
    assert os.path.exists(scene.behind(state + "/locks.db"))
    bob.assert_cannot_write("README", alice)
