"""While a rebase or the like has stopped, nobody spoils it, and there is a way out of it."""
import pytest

from support.scene import wait_until
from support.viewing import add_upstream, assert_no_trace, assert_refused, files_of, push_upstream, status

RESOLVE = "echo both >notes.txt && git add notes.txt"
CONTINUE = RESOLVE + " && GIT_EDITOR=true git rebase --continue"


def stop(scene, command="git pull --rebase --autostash", runs=False):
    """bob stops at notes.txt, with src/util.c rewound and src/main.c in his autostash. README is passed over."""
    add_upstream(scene)
    push_upstream(scene, "notes.txt")
    bob, = scene.viewers("shared", "bob")
    alice = scene.run_agent("alice") if runs else scene.start_agent("alice")
    bob.sh("echo one >notes.txt && git commit -am one && echo two | tee -a README src/util.c && "
           "git commit -am two && axisfs unlock --all && echo own >src/main.c")
    alice.sh("echo hers >>README")
    assert "CONFLICT" in bob.run(command).stdout
    return alice, bob


def assert_only_hers_is_left(scene, alice):
    assert scene.sh("git symbolic-ref HEAD") == "refs/heads/main\n"
    assert (scene.sh("git show HEAD:README :README"), scene.on_disk("README")) == ("readme\ntwo\n" * 2,
                                                                                   "readme\ntwo\nhers\n")
    assert " M README" in status(alice)
    assert_no_trace(scene)


@pytest.mark.parametrize("operation, paths", [("rebase", ["src/main.c", "src/util.c"]), ("merge", ["src/main.c"])])
def test_the_locks_of_an_unfinished_operation_stay(scene, operation, paths):
    alice, bob = stop(scene, f"git fetch && git {operation} --autostash origin/main")
    # Locks have been looked at again once that of a file without work has ended.
    alice.sh("echo x >scratch && rm scratch")
    wait_until(lambda: "scratch" not in alice.locks(), 20)
    for path in paths:
        alice.assert_cannot_write(path, bob)
    bob.sh(f"git {operation} --abort")
    wait_until(lambda: bob.locks() == {"README": "alice", "src/main.c": "bob"}, 20)
    assert_only_hers_is_left(scene, alice)


@pytest.mark.parametrize("path", ["src/util.c", "src/main.c"], ids=["rewound", "autostash"])
def test_the_way_past_a_file_that_a_peer_took_meanwhile_works(scene, path):
    alice, bob = stop(scene)
    bob.sh(f"axisfs unlock {path} && {RESOLVE}")
    # An old time, or git would rewrite the file before it came to the autostash, whose errors it silences.
    alice.sh(f"echo hers >>{path} && touch -d yesterday {path}")
    for command in ["git rebase --abort", "git rebase --abort", "GIT_EDITOR=true git rebase --continue"]:
        assert_refused(scene, bob, command, path, "ask alice", "axisfs discard")
    said = bob.run("git rebase --abort").stderr
    assert "--no-rebase" not in said and "has committed" not in said
    alice.sh(said[said.index("axisfs discard"):].splitlines()[0] + "; true")
    bob.sh("git rebase --abort")
    assert (scene.on_disk("src/main.c"), scene.on_disk("src/util.c")) == ("own\n", "util\ntwo\n")


@pytest.mark.parametrize("runs", [False, True], ids=["start", "run"])
def test_nobody_takes_a_passed_file_from_the_rewound_head(scene, runs):
    alice, bob = stop(scene, runs=runs)
    for command in ["git restore --staged README", "git checkout HEAD -- README", "git reset -- README",
                    "git restore -s HEAD README", "git restore --source=HEAD README", "axisfs discard"]:
        assert_refused(scene, alice, command, "rebase of bob", "README")
    alice.sh("git restore README && echo hers >>README")
    bob.sh(CONTINUE)
    assert_only_hers_is_left(scene, alice)


def test_staged_work_is_discarded_beside_a_stopped_rebase(scene):
    alice, bob = stop(scene)
    alice.sh("echo new >fresh && git add fresh && axisfs discard fresh")
    bob.sh(CONTINUE)
    assert status(alice) == [" M README"]


@pytest.mark.parametrize("way", ["--abort", "--continue"])
def test_the_user_concludes_the_rebase_of_an_ended_agent(scene, way):
    alice, bob = stop(scene)
    bob.finish()
    assert_refused(scene, alice, "git commit -am hers", "has ended", "axisfs start git rebase")
    for command in ["git rebase --quit", f"git rebase {way}"]:
        assert_refused(scene, scene, command, "README", "alice", f"axisfs start git rebase {way}")
    scene.sh(f"{RESOLVE} && axisfs unlock --all && GIT_EDITOR=true axisfs start git rebase {way}")
    assert_only_hers_is_left(scene, alice)
    alice.sh("git commit -m hers README")


def test_a_rebase_that_passes_over_files_is_not_quit(scene):
    alice, bob = stop(scene)
    assert_refused(scene, bob, "git rebase --quit", "README", "alice", "git rebase --abort")
    bob.sh("git rebase --abort")
    assert_only_hers_is_left(scene, alice)


@pytest.mark.parametrize("step", ["1ibreak", "1iexec false", "1s/pick/edit/"])
def test_a_commit_at_a_first_stop_has_nothing_of_an_earlier_merge(scene, step):
    alice, bob = scene.viewers("shared", "alice", "bob")
    bob.sh("echo one >notes.txt && git commit -am one && echo two >>README && git commit -am two && "
           "echo b >src/main.c && git stash && git stash pop && git commit -am three && axisfs unlock --all")
    scene.sh("git update-ref AUTO_MERGE HEAD^{tree}")
    alice.sh("echo hers >>README")
    bob.run(f"GIT_SEQUENCE_EDITOR=\"sed -i '{step}'\" git rebase -i HEAD~3")
    bob.sh("echo b >mine && git add -A && git commit -m between")
    assert files_of(scene) == ["mine"]
    bob.sh("git rebase --continue")
    assert_only_hers_is_left(scene, alice)
