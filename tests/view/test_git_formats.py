"""The view in each kind of index and repository."""
import hashlib

import pytest

from support.scene import wait_until
from support.viewing import (MARK, PEER_FILES, PEER_WORK, assert_no_trace, assert_refused, files_of, peers, status,
                             work_in)

FAR = "mkdir far && echo far >far/away && git add far && git commit -qm far && "
SUBMODULE = ("git clone -q . ../library && git -c protocol.file.allow=always submodule -q add ../library sub && "
             "git commit -qm sub")
# Long names that share no beginning, and have no files.
PADDING = ("blob=$(git hash-object -w README) && for n in $(seq 3000); do printf '100644 %s\\tpadding/%d%01500d\\n' "
           "$blob $n 0; done | git update-index --index-info && git ls-files padding | "
           "git update-index --skip-worktree --stdin && git commit -qm padding")
KINDS = {
    "version 3": "echo x >intended && git add -N intended && git update-index --index-version 3",
    "version 4": "git update-index --index-version 4",
    "many files": "git config feature.manyFiles true && git config index.threads 2 && rm .git/index && git reset -q",
    "split": "git config core.splitIndex true && git update-index --split-index",
    "untracked cache": "git config core.untrackedCache true && git status",
    "sparse checkout": FAR + "git sparse-checkout set src",
    "sparse index": FAR + "git sparse-checkout set --sparse-index src",
    "sha256": "rm -rf .git && git init -q --object-format=sha256 && git add . && git commit -qm start",
    "reftable": "git refs migrate --ref-format=reftable",
}


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=[pytest.mark.recent_git] * (kind == "reftable"))
                                  for kind in KINDS])
def test_each_kind(scene, kind):
    scene.sh(KINDS[kind])
    alice, bob, theirs = peers(scene, "shared")
    bob.sh("git add -A && git commit --allow-empty -m before")
    if "sparse" in kind:
        # There git brings back every file that the patterns include, whatever its entry says.
        assert_refused(scene, bob, "git reset --hard", "socket.c", "alice")
        alice.write("src/net/socket.c")
        theirs = work_in(scene)
    for command in ["echo b >>src/main.c && echo b >mine && git stash -u", "git stash pop", "git add -A",
                    "git commit -m x", "echo c >mine && echo c >other && git reset --hard", "git clean -fd"]:
        bob.sh(command)
        assert work_in(scene) == theirs, command
    assert (files_of(scene), status(bob)) == (["mine", "src/main.c"], [])
    assert "?? fresh.txt" in status(scene) and "?? fresh.txt" in status(alice)
    assert_no_trace(scene, sparse="sparse" in kind)
    wait_until(lambda: MARK.decode() not in scene.run("cat .git/sharedindex.*").stdout)
    if kind == "version 4":
        assert scene.on_disk(".git/index")[7] == "\4"
    if kind == "sparse index":
        assert "far/" in scene.sh("git ls-files --sparse").split()
    alice.sh("git add -A && git commit -m y")
    assert files_of(scene) == PEER_FILES


@pytest.mark.parametrize("kind", ["version 3", "many files", "split", "sha256"])
def test_an_index_too_large_for_memory(scene, kind):
    scene.sh(KINDS[kind])
    scene.sh(PADDING)
    assert max(int(size) for size in scene.sh("stat -c %s .git/*index*").split()) > 4 << 20
    alice, bob, theirs = peers(scene, "shared")
    bob.sh("git add -A && git commit --allow-empty -m before")
    for command in ["echo b >>src/main.c && echo b >mine && git stash -u", "git stash pop", "git add -A",
                    "git commit -m x", "echo c >mine && echo c >other && git reset --hard", "git clean -fd"]:
        bob.sh(command)
        assert work_in(scene) == theirs, command
    assert (files_of(scene), status(bob)) == (["mine", "src/main.c"], [])
    alice.sh("git add -A && git commit -m y")
    assert (files_of(scene), status(scene)) == (PEER_FILES, [])
    assert scene.sh("git ls-files -t padding | cut -c1 | uniq -c").split() == ["3000", "S"]
    scene.sh("git fsck")


def test_what_a_peer_has_staged_outside_a_sparse_cone_stays(scene):
    scene.sh(KINDS["sparse index"])
    alice, bob = scene.viewers("shared", "alice", "bob")
    alice.sh("mkdir far && echo a >far/new && git add --sparse far/new")
    bob.sh("echo b >mine && git add -A && git commit -m x && git reset --hard")
    assert (files_of(scene), status(scene)) == (["mine"], ["A  far/new"])
    assert_no_trace(scene, sparse=True)
    alice.sh("git commit -m y")
    assert files_of(scene) == ["far/new"]


def test_a_submodule_has_a_view_of_its_own(scene, layout):
    scene.sh(SUBMODULE)
    alice, bob, theirs = peers(scene, layout)
    alice.sh("cd sub && " + PEER_WORK)
    hers = scene.sh("git -C sub status -s")
    assert status(bob) == []
    bob.sh("cd sub && echo b >mine && git add -A && git commit -m x && git reset --hard && git clean -fd")
    bob.sh("git commit -am bump")
    assert scene.sh("git -C sub show --format= --name-only") == "mine\n"
    assert (files_of(scene), scene.sh("git -C sub status -s"), work_in(scene)) == (["sub"], hers, theirs)
    assert_no_trace(scene)


@pytest.mark.parametrize("kind", ["version 4", "sha256"])
def test_a_peers_commit_in_a_submodule_is_for_the_peer_to_record(scene, kind):
    scene.sh(KINDS[kind] + " && " + SUBMODULE)
    alice, bob = scene.viewers("shared", "alice", "bob")
    for command in ["cd sub && echo a >README && git commit -am hers", "git add sub"]:
        alice.sh(command)
        wait_until(lambda: not alice.locks())
        hers = status(scene)
        bob.sh("date +%N >mine && git add -A && git commit -m x && git reset --hard")
        assert (files_of(scene), status(scene), status(bob)) == (["mine"], hers, [])
    alice.sh("git commit -m bump")
    assert files_of(scene) == ["sub"]


@pytest.mark.parametrize("making", ["git clone -q . lib", "git clone -q . out/lib && mv out/lib lib"])
def test_a_repository_that_a_peer_has_made_inside_is_hidden(scene, making):
    alice, bob = scene.viewers("shared", "alice", "bob")
    alice.sh(making)
    wait_until(lambda: not alice.locks())
    bob.sh("echo bob >mine && git add -A && git commit -m x && git clean -ffd")
    assert (files_of(scene), status(bob), status(alice)) == (["mine"], [], ["?? lib/"])
    assert scene.on_disk("lib/README") == "readme\n"


def test_an_index_that_is_not_understood_is_left_to_git(scene, layout):
    alice, bob = scene.viewers(layout, "alice", "bob")
    alice.write("README")
    with open(scene.behind(".git/index"), "r+b") as index:
        # The length of the first name. git takes this one to mean "count it yourself".
        body = bytearray(index.read()[:-20])
        body[72:74] = b"\x0f\xff"
        odd = bytes(body) + hashlib.sha1(body).digest()
        index.seek(0)
        index.write(odd)
    done = bob.run("git --no-optional-locks status -s")
    assert done.stdout == " M README\n" and "does not understand .git/index" in done.stderr
    bob.write("mine")
    assert_refused(scene, bob, "git add -A", "locked by alice")
    with open(scene.behind(".git/index"), "rb") as index:
        assert index.read() == odd
