"""What an agent's git sees, and that everyday commands act on its own work alone."""
import shlex

import pytest

from support import puppet
from support.checkout import hook
from support.scene import wait_until
from support.viewing import (PEER_FILES, Held, add_upstream, assert_no_trace, assert_refused, files_of, peers,
                             push_upstream, status, work_in)

OWN_WORK = "echo bob >>src/main.c && echo bob >mine.txt"
OWN_STATUS = [" M src/main.c", "?? mine.txt"]


def test_everyday_commands_act_on_the_agents_own_work(scene, layout):
    add_upstream(scene)
    alice, bob, theirs = peers(scene, layout)
    seen_by_alice = status(alice)
    for command, left in [
        (OWN_WORK, OWN_STATUS),
        ("test $(git diff HEAD --name-only) = src/main.c", OWN_STATUS),
        ("git stash -u", []),
        ("git stash pop", OWN_STATUS),
        ("git add -A", ["A  mine.txt", "M  src/main.c"]),
        ("git reset", OWN_STATUS),
        ("git restore .", ["?? mine.txt"]),
        ("git clean -fd", []),
        (OWN_WORK + " && git add . && git reset --hard", []),
        (OWN_WORK + " && git commit -am one", ["?? mine.txt"]),
        ("git add -A && git commit -m two && git commit --amend -m three", []),
        ("git pull --rebase", []),
    ]:
        bob.sh(command)
        assert (status(bob), work_in(scene)) == (left, theirs), command
    assert [files_of(scene, f"HEAD~{i}") for i in range(3)] == [["mine.txt"], ["src/main.c"], ["theirs.txt"]]
    assert_no_trace(scene)
    assert status(alice) == seen_by_alice
    alice.sh("git add -A && git commit -m hers")
    assert files_of(scene) == PEER_FILES
    assert status(scene) == []


def test_only_gits_picture_differs_and_the_agent_is_told_once(scene, layout):
    alice, bob, _ = peers(scene, layout)
    first, second = bob.run("git status -s"), bob.run("git status -s")
    assert "(alice)" in first.stderr and "axisfs status" in first.stderr
    assert (first.stdout, second.stdout, second.stderr) == ("", "", "")
    assert bob.sh("cat README fresh.txt") == "unstaged\nnew\n"
    bob.sh(f"cmp .git/index {scene.behind('.git/index')} && ! grep fresh .git/info/exclude")
    plain = scene.mount("carol") if layout == "separate" else scene.run_agent("carol")
    assert status(plain) == status(scene) == status(alice) != []


def test_who_counts_as_another(scene, layout):
    puppet.write(scene.behind("unowned"), "x")
    (earlier,) = scene.viewers(layout, "earlier")
    earlier.write("left")
    end(scene, earlier)
    bob, alice = scene.viewers(layout, "bob", "alice")
    plain = scene.mount("carol") if layout == "separate" else scene.run_agent("carol")
    scene.sh("echo x >guests")
    plain.write("carols")
    alice.write("alices")
    end(scene, alice)
    assert status(bob) == ["?? guests", "?? left", "?? unowned"]
    assert_refused(scene, bob, "git add alices", "alice, who has ended", "axisfs lock")
    (resumed,) = scene.viewers(layout, "alice")
    assert "?? alices" in status(resumed)


def end(scene, agent):
    agent.finish()
    if agent.daemon:
        scene.sh(f"axisfs unmount {agent.root}")
        agent.daemon.wait(30)


def test_naming_a_hidden_file_fails_and_names_its_owner(scene, layout):
    _, bob, _ = peers(scene, layout)
    bob.sh(OWN_WORK)
    for command in ["git add README", "git add mine.txt fresh.txt", "git add -f fresh.txt", "git rm -f notes.txt",
                    "git -C src add added.c", "git checkout README", "git restore --staged notes.txt",
                    "git commit -m x README", "git stash push README", "git mv README elsewhere",
                    "git clean -f fresh.txt"]:
        assert_refused(scene, bob, command, "work of alice")
    bob.sh("git clean -n -e fresh.txt && git commit -am README")


@pytest.mark.parametrize("locked", [True, False])
def test_what_gets_past_the_view_is_refused(scene, layout, locked):
    add_upstream(scene)
    alice, bob, theirs = peers(scene, layout)
    if not locked:
        alice.unlock(*PEER_FILES)
    bob.sh(OWN_WORK)
    private = f"export GIT_INDEX_FILE={scene.path('private')} && git read-tree HEAD && git add -u && git commit -m x"
    for command in ["git clean -fdx", "git stash -a", private]:
        assert_refused(scene, bob, command, "alice")
    for path in ["README", "fresh.txt"]:
        push_upstream(scene, path)
        bob.sh("git fetch")
        assert_refused(scene, bob, "git merge origin/main", "alice")
        scene.sh("git reset -q --hard HEAD~ && git push -qf", scene.path("elsewhere"))
    assert work_in(scene) == theirs


def test_a_negation_gives_nobodys_file_away(scene, layout):
    scene.sh("echo '!fresh.txt' >>.gitignore && git commit -qam negation")
    _, bob, theirs = peers(scene, layout)
    bob.sh(OWN_WORK)
    for command in ["git clean -fd", "git stash -u", "git add -A", "git commit -m x"]:
        done = bob.run(command)
        assert done.returncode == 0 or "alice" in done.stderr
        assert work_in(scene) == theirs, command
    assert files_of(scene) == ["mine.txt", "src/main.c"]


def test_a_hook_may_stash(scene, layout):
    hook(scene, "pre-commit", "git stash -qu --keep-index && test ! -e mine.txt && git stash pop -q")
    _, bob, theirs = peers(scene, layout)
    bob.sh(OWN_WORK + " && git add src && git commit -m x")
    assert (files_of(scene), status(bob), work_in(scene)) == (["src/main.c"], ["?? mine.txt"], theirs)


def test_gc_keeps_what_a_peer_has_staged(scene, layout):
    _, bob, _ = peers(scene, layout)
    bob.sh("git gc -q --prune=now && git prune && git repack -adq")
    assert scene.sh("git show :notes.txt :src/added.c") == "staged\nadded\n"
    assert_no_trace(scene)


def test_file_names_are_not_patterns(scene, layout):
    alice, bob = scene.viewers(layout, "alice", "bob")
    theirs = ["*", "a?", "[b]", "#c", "!d", "e ", "f\\g", "h\ni", "j\r", "\udcff", "é", "-k", "dir/*"]
    own = ["ab", "b", "e", "fg", "hxi", "jx", "dir/x", "src/#c"]
    for agent, names in (alice, theirs), (bob, own):
        agent.sh("mkdir -p dir")
        for name in names:
            agent.write(name)
    bob.sh("git add -A && git commit -m x && git clean -fd")
    assert files_of(scene) == sorted(own)
    alice.sh("git add -A")
    bob.sh("git reset --hard")
    assert_refused(scene, bob, "git add -- " + shlex.quote("h\ni"), "alice")
    alice.sh("git commit -m y")
    assert len(files_of(scene)) == len(theirs)


@pytest.mark.parametrize("setup", ["rm -rf .git && git init -q --template=", "git checkout -q --detach"],
                         ids=["unborn without info", "detached"])
def test_other_heads(scene, layout, setup):
    scene.sh(setup)
    alice, bob = scene.viewers(layout, "alice", "bob")
    alice.sh("echo a >staged && echo a >new && git add staged")
    bob.sh("echo b >mine && git add -A && git commit -m x")
    assert "mine" in files_of(scene) and not {"staged", "new"} & set(files_of(scene))
    assert status(scene) == ["A  staged", "?? new"]
    assert_refused(scene, alice, "git commit --amend -m y", "of bob")


def test_the_commands_of_axisfs_see_everybody(scene, layout):
    _, bob, theirs = peers(scene, layout)
    bob.sh(OWN_WORK)
    listed = bob.sh("axisfs status")
    assert [word for word in ["alice", "mine.txt", *PEER_FILES] if word not in listed] == []
    assert "+unstaged" in bob.sh("axisfs diff --agent alice")
    bob.sh("axisfs commit -m x")
    assert files_of(scene) == ["mine.txt", "src/main.c"]
    bob.sh("echo more >>mine.txt && git add -A && axisfs discard")
    assert (status(bob), work_in(scene)) == ([], theirs)
    assert_no_trace(scene)


def test_an_edit_of_the_same_size_within_the_second_is_seen(scene, layout):
    alice, bob, _ = peers(scene, layout)
    for number in range(3):
        bob.sh(f"echo a{number} >src/main.c && git add -A && echo b{number} >src/main.c")
        assert status(bob) == ["MM src/main.c"]
    # Now the index is written in a later second, and by a git that does not see the file.
    alice.sh("sleep 1.1 && git add -A")
    assert status(bob) == ["MM src/main.c"]
    assert "MM src/main.c" in status(scene)


@pytest.mark.parametrize("command", [
    "git rm -q --cached README",
    "git update-index --chmod=+x README",
    "echo x >README && git add README && echo readme >README",
    "echo x >brief && git add brief && rm brief",
    "git reset -q --soft HEAD~",
    "git reset -q HEAD~",
])
def test_work_that_git_made_without_writing_a_file_is_the_agents(scene, layout, command):
    alice, bob = scene.viewers(layout, "alice", "bob")
    if "reset" in command:
        alice.sh("echo x >README && echo x >brief && git add -A && git commit -m x")
        wait_until(lambda: not alice.locks() and "README" not in alice.sh("axisfs status"), 20)
    alice.sh(command)
    hers = work_in(scene, ["README", "brief"])
    bob.sh("echo b >mine && git add -A && git commit -m x && git reset --hard && git clean -fd")
    assert (files_of(scene), work_in(scene, ["README", "brief"])) == (["mine"], hers)


def test_work_that_only_a_new_lock_tells_of_is_hidden_at_once(scene, layout):
    alice, bob = scene.viewers(layout, "alice", "bob")
    alice.write("notes.txt")
    assert status(bob) == []
    alice.sh("echo x >README && git add README && echo readme >README")
    assert (status(bob), status(alice)) == ([], ["MM README", " M notes.txt"])


def test_what_is_hidden_follows_an_agent_who_goes_on_with_as_many_locks(scene, layout):
    alice, bob = scene.viewers(layout, "alice", "bob")
    alice.sh("echo alice >notes.txt && axisfs lock README")
    assert status(bob) == []
    alice.write("README")
    assert status(bob) == []
    alice.sh("echo x >brief && git add brief && rm brief")
    assert status(bob) == []
    alice.sh("git reset -q -- brief && axisfs unlock brief && echo x >other && git add other && rm other")
    assert status(bob) == []


def test_a_file_stays_its_owners_while_a_third_agent_holds_it(scene, layout):
    alice, bob, carol = scene.viewers(layout, "alice", "bob", "carol")
    alice.sh("echo alice >README && git add README && axisfs unlock README")
    carol.sh(": >>README")
    assert (bob.locks(), status(bob)) == ({"README": "carol"}, [])
    assert bob.sh("git ls-files README") == "README\n"
    assert "README is uncommitted work of alice" in bob.run("git add README").stderr


def test_work_that_begins_during_a_command_stays_out_of_it(scene, layout):
    alice, bob, _ = peers(scene, layout)
    bob.sh(OWN_WORK)
    adding = Held(scene, bob, "({wait}; ls mine.txt late.txt src/*.c) | git update-index --add --stdin")
    wait_until(lambda: scene.on_disk(".git/index.lock") is not None)
    alice.sh("echo late >src/util.c && echo late >late.txt")
    assert adding.let_go().returncode == 0
    assert scene.sh("git diff --cached --name-only").split() == ["mine.txt", "notes.txt", "src/added.c", "src/main.c"]


def test_a_command_that_has_taken_such_work_is_to_be_run_again(scene, layout):
    alice, bob, _ = peers(scene, layout)
    bob.sh(OWN_WORK)
    hook(scene, "pre-commit", '$WAIT; git add -u')
    committing = Held(scene, bob, "WAIT={wait} git commit -am x")
    alice.write("src/util.c")
    alice.unlock("src/util.c")
    assert "alice began to change src/util.c while this command ran" in committing.let_go().stderr
    bob.sh("git commit -am x")
    assert files_of(scene) == ["src/main.c"]


def test_a_killed_daemon_leaves_an_ordinary_index(scene):
    _, bob, theirs = peers(scene, "separate")
    bob.sh(OWN_WORK + " && git add -A")
    committing = Held(scene, bob, "GIT_EDITOR={wait} git commit -a")
    bob.daemon.kill()
    bob.daemon.wait()
    assert committing.let_go().returncode != 0
    assert_no_trace(scene)
    assert work_in(scene) == theirs
    (carol,) = scene.viewers("separate", "carol")
    carol.sh("git commit -m x")
    assert (files_of(scene), work_in(scene)) == (["mine.txt", "src/main.c"], theirs)


def test_a_peers_work_after_a_second_commit_in_one_directory_is_hidden(scene):
    alice, bob = scene.viewers("shared", "alice", "bob")
    for number in range(2):
        alice.sh(f"echo {number} >src/main.c && git commit -qam {number} && echo more >>src/main.c")
        assert status(bob) == []
