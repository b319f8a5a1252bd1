"""What another tree meets, on both stores."""
import json
import os
import socket
import time

from support import puppet
from support.team import soon

MAIN, UTIL = "src/main.c", "src/util.c"


def listed(agent):
    return {lock["path"]: lock for lock in json.loads(agent.sh("axisfs locks --json"))}


def committed(agent):
    """Path -> the commit that another tree holds it for, once that is all there is of it."""
    locks = json.loads(agent.sh("axisfs locks --json"))
    working = {lock["path"] for lock in locks if not lock.get("commit")}
    return {lock["path"]: lock["commit"] for lock in locks if lock["path"] not in working}


def clashes(agent):
    return {work["path"]: work["clash"] for work in json.loads(agent.sh("axisfs status --json")) if "clash" in work}


def head(agent):
    return agent.sh("git rev-parse HEAD").strip()


def test_every_kind_of_change_is_refused_under_every_spelling(team):
    team.scene.sh("ln -s src link && git add link && git commit -qm link")
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh(f"echo alice | tee {MAIN} caf\u00e9 own.log; rm notes.txt; axisfs lock --intent 'the sockets' src/net")
    line = bob.assert_cannot_write(MAIN, alice)
    assert f" in {socket.gethostname()}:{alice.root}, on branch alice. " in line
    for path in ["link/main.c", "src/../src//main.c", "src/MAIN.C", "CAFE\u0301", "notes.txt", "src/net/new.c"]:
        bob.assert_cannot_write(path, alice)
    assert 'for "the sockets"' in bob.assert_cannot_write("src/net/socket.c", alice)
    for change, *arguments in [(os.unlink, MAIN), (os.chmod, MAIN, 0o755), (os.truncate, MAIN, 0),
                               (os.rename, MAIN, "moved"), (os.rename, "README", MAIN), (os.link, MAIN, "linked"),
                               (os.rename, "src", "lib"), (puppet.exchange, "README", MAIN)]:
        bob.assert_refused(alice, change, *arguments)
    assert " is locked by alice " in bob.run(f"git rm -q {MAIN}").stderr
    assert bob.run("axisfs lock src").returncode == 75
    assert bob.sh("git status --porcelain") == "" and bob.read(MAIN) == "main\n"
    bob.sh(f"echo bob | tee {UTIL} own.log")
    alice.assert_cannot_write(UTIL, bob)
    # What bob's refused renames had claimed on their way.
    soon(lambda: set(listed(alice)) == {MAIN, "caf\u00e9", "notes.txt", "src/net/", UTIL})


def test_work_holds_after_its_agent_until_it_is_restored(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh(f"echo alice | tee {MAIN} {UTIL} new.c; axisfs lock src/net; touch README")
    alice.finish()
    soon(lambda: set(listed(bob)) == {MAIN, UTIL, "new.c"})
    bob.assert_cannot_write(MAIN, alice)
    carol = team.scene.run_agent("carol")
    carol.sh(f"echo carol >> new.c; git restore {MAIN}")
    soon(lambda: bob.locks() == {UTIL: "alice", "new.c": "carol"})
    carol.sh("axisfs discard --agent alice")
    soon(lambda: bob.can_write(UTIL) and bob.can_write(MAIN))


def test_a_commit_holds_until_the_other_tree_has_it_or_its_content(team):
    alice, bob, carol = team.join("alice"), team.join("bob"), team.join("carol")
    alice.sh(f"echo alice | tee {MAIN} {UTIL} new.c; rm notes.txt; git add -A; git commit -qm hers")
    soon(lambda: committed(bob) == dict.fromkeys([MAIN, UTIL, "new.c", "notes.txt"], head(alice)))
    assert f"on branch alice. Merge commit {head(alice)[:12]} " in bob.assert_cannot_write(MAIN, alice)
    bob.assert_refused(alice, os.rename, "src", "lib")

    # A squash, with a change on top. While a file is made in the top directory, git cannot go through the mount.
    bob.sh(f"git fetch -q {alice.root} alice && git merge -q --squash FETCH_HEAD && git commit -qm squashed")
    bob.sh(f"git checkout -q HEAD~ -- {UTIL} && git commit -qm back")
    bob.write("notes.txt")
    bob.write(UTIL)

    carol.assert_cannot_write(MAIN, alice)
    carol.sh(f"git pull -q --ff-only {alice.root} alice")
    carol.sh(f"echo carol > {MAIN}; mv new.c newer.c")
    alice.assert_cannot_write(MAIN, carol)


def test_a_commit_holds_only_while_a_branch_has_it(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh(f"echo 1 > {MAIN} && git commit -qam first && git switch -qc deep/topic")
    first = head(alice)
    alice.sh(f"echo 2 > {UTIL} && git commit -qam second && git switch -q alice")
    soon(lambda: set(committed(bob)) == {MAIN, UTIL})
    assert listed(bob)[UTIL]["branch"] == "deep/topic"

    alice.sh("git branch -qD deep/topic && git commit -q --amend -m amended && git branch -m renamed")
    soon(lambda: committed(bob) == {MAIN: head(alice)} and listed(bob)[MAIN]["branch"] == "renamed")
    assert head(alice) != first and bob.can_write(UTIL)
    alice.sh("git reset -q --hard main")
    soon(lambda: bob.can_write(MAIN))


def test_a_commit_that_is_reset_into_work_is_never_free(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh(f"echo alice > {MAIN} && git commit -qam hers")
    soon(lambda: committed(bob))
    alice.sh("git reset -q HEAD~")

    def is_work():
        assert bob.outcome(puppet.write, MAIN, "bob\n") == "EBUSY" and alice.root in bob.refusals()[-1]
        return not committed(bob)

    soon(is_work)
    assert is_work()


def test_a_commit_that_has_left_its_branch_holds_from_another(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh(f"echo alice > {MAIN} && git commit -qam hers")
    soon(lambda: committed(bob))
    alice.sh("git branch aside && git reset -q --hard main")
    soon(lambda: listed(bob)[MAIN]["branch"] == "aside")


def test_a_switch_to_an_older_branch_claims_none_of_its_commits(team):
    team.scene.sh(f"git switch -qc old && echo old > {MAIN} &&"
                  "GIT_COMMITTER_DATE=2020-01-01T12:00 git commit -qam old && git switch -q main")
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh(f"echo alice > {MAIN} && git restore {MAIN} && git switch -q old")
    soon(lambda: bob.can_write(MAIN))


def test_commits_count_whatever_their_dates(team):
    alice, bob = team.join("alice"), team.join("bob")
    long_ago = "export GIT_COMMITTER_DATE=2020-01-01T12:00; "
    alice.sh(long_ago + f"echo alice > {MAIN} && git commit -qam hers")
    soon(lambda: committed(bob))
    bob.sh(long_ago + f"git fetch -q {alice.root} alice && git merge -q --squash FETCH_HEAD &&"
           f"git commit -qm squashed && git checkout -q HEAD~ -- {MAIN} && git commit -qm back")
    bob.write(MAIN)


def test_what_git_brings_back_and_commits_at_once_holds(team):
    team.scene.sh(f"echo stashed > {MAIN} && git stash -q")
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh("git stash pop -q && git commit -qam popped")
    assert soon(lambda: committed(bob)) == {MAIN: head(alice)}


def test_a_commit_holds_for_as_long_as_the_setting_says(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh("git config axisfs.unmergedDays soon")
    assert 'axisfs.unmergedDays is "soon"' in alice.run("axisfs share").stderr
    alice.sh(f"git config axisfs.unmergedDays 0.00004 && echo 1 > {MAIN} && git commit -qam first")
    soon(lambda: any(lock.get("commit") for lock in json.loads(bob.sh("axisfs locks --json"))))
    bob.assert_cannot_write(MAIN, alice)
    soon(lambda: bob.can_write(MAIN))


def test_what_is_committed_at_once_or_just_before_the_mount_ends_still_holds(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh("git mv src/net src/web && git commit -qm moved")
    alice.sh("printf -- '--- a/notes.txt\\n+++ b/notes.txt\\n@@ -1 +1 @@\\n-notes\\n+more\\n' | git apply --index &&"
             f"git commit -qm applied && echo 1 > {MAIN} && git commit -qam last")
    alice.finish()
    team.scene.sh(f"axisfs unmount {alice.root}", "/")
    alice.daemon.wait(30)
    assert set(committed(bob)) == set(listed(bob)) == {"src/net/socket.c", "src/web/socket.c", "notes.txt", MAIN}


def test_git_brings_in_commits_freely_and_its_conflicts_can_be_edited(team):
    alice, bob = team.join("alice"), team.join("bob")
    bob.sh("echo bob > README && git commit -qam his")
    soon(lambda: committed(alice))
    alice.sh(f"axisfs unlock --force README && echo alice | tee README {MAIN} {UTIL} && git commit -qam hers")
    alice.sh(f"echo more | tee -a README {MAIN}")
    done = bob.run(f"git pull --no-rebase {alice.root} alice")
    assert "CONFLICT" in done.stdout and "locked" not in done.stderr and bob.read(MAIN) == "alice\n"
    bob.assert_cannot_write(MAIN, alice)
    bob.write("README", "both\n")
    time.sleep(2)
    assert "bob" not in alice.locks().values() and alice.can_write(UTIL)


def test_work_that_predates_sharing_or_that_git_leaves_is_claimed_or_shown(team):
    alice = team.mount("alice", team.checkout("alice"))
    bob = team.mount("bob", team.checkout("bob"))
    bob.sh(f"echo bob > {UTIL} && git stash -q")
    alice.sh(f"echo alice | tee {MAIN} {UTIL}; axisfs lock src/net")
    alice.sh(team.share_command())
    bob.sh(team.share_command())
    soon(lambda: {MAIN: "alice", UTIL: "alice", "src/net/": "alice"}.items() <= bob.locks().items())
    bob.assert_cannot_write(MAIN, alice)

    bob.sh("git stash pop -q")
    assert soon(lambda: clashes(bob)) == {UTIL: f"alice in {socket.gethostname()}:{alice.root}"}
    assert "clashes with alice in " in bob.sh("axisfs status")
    bob.assert_cannot_write(UTIL, alice)
    alice.sh(f"git restore {UTIL}")
    soon(lambda: alice.locks().get(UTIL) == "bob" and clashes(bob) == {})


def test_only_committed_patterns_leave_files_out(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh("printf '\\xef\\xbb\\xbfCHANGES\\r\\nsrc/net/\\r\\n' > .axisunshared")
    alice.sh("git add . && git commit -qm patterns")
    alice.sh(f"echo alice | tee CHANGES src/net/socket.c {MAIN}")
    assert {"CHANGES", "src/net/socket.c"}.isdisjoint(listed(bob))
    bob.sh(f"git pull -q --ff-only {alice.root} alice")
    bob.sh("echo bob | tee CHANGES src/net/socket.c")
    # The tree's own locks stay.
    team.scene.run_agent("carol").assert_cannot_write("CHANGES", alice)
    soon(lambda: bob.outcome(puppet.append, ".axisunshared", "*.c\n") == "ok")
    bob.assert_cannot_write(MAIN, alice)


def test_a_renamed_directory_holds_both_names_and_then_only_its_files(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.call(os.rename, "src/net", "web")
    bob.assert_cannot_write("src/net/socket.c", alice)
    bob.sh("mkdir web")
    bob.assert_cannot_write("web/socket.c", alice)
    soon(lambda: set(listed(bob)) == {"src/net/socket.c", "web/socket.c"})
    bob.assert_cannot_write("web/socket.c", alice)
    bob.write("web/other.c")


def test_worktrees_inside_the_mount_have_all_that_a_tree_has(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh("echo .agents >> .git/info/exclude && git worktree add -qb inner .agents/inner main")
    inner = alice.root + "/.agents/inner"
    carol, dave = (team.scene.run_agent(name, root=inner) for name in ("carol", "dave"))
    carol.root = alice.root
    # What her git has checked out is alice's for a moment.
    soon(lambda: alice.locks() == {})
    carol.write(MAIN)
    assert f"{inner}, on branch inner" in alice.assert_cannot_write(MAIN, carol)
    bob.assert_cannot_write(MAIN, carol)
    alice.write(UTIL)
    carol.assert_cannot_write(UTIL, alice)
    assert [lock["holder"] for lock in json.loads(carol.sh(f"axisfs locks --json {UTIL}"))] == ["alice"]

    for command in ("git commit -am theirs", "git reset --hard"):
        done = dave.run(command)
        assert done.returncode and " is locked by carol " in done.stderr and carol.read(MAIN) == "carol\n"
    carol.sh("echo carol > README && git commit -qm hers README")
    soon(lambda: "README" in committed(bob))
    carol.finish(), dave.finish()
    alice.sh("git worktree move .agents/inner .agents/moved && git branch later")
    soon(lambda: listed(bob)[MAIN]["tree"].endswith("/.agents/moved"))
    alice.sh("git worktree remove --force .agents/moved")
    soon(lambda: bob.can_write(MAIN))
    bob.assert_cannot_write("README", carol)


def test_a_linked_worktree_has_owners_and_a_history_and_says_what_it_lacks(scene):
    scene.sh("git worktree add -q ../linked && axisfs share worktrees")
    said = scene.run("axisfs mount .", scene.path("linked")).stderr
    assert "the commit guard are off" in said and "A worktree inside the mounted main tree has all three" in said
    alice = scene.run_agent("alice", root=scene.path("linked"))
    alice.sh(f"echo alice > {MAIN}; git reset -q --hard")
    version, = map(json.loads, alice.sh("axisfs history --json").splitlines())
    alice.sh(f"axisfs restore {version['id']}")
    assert [(work["path"], work["owner"]) for work in json.loads(alice.sh("axisfs status --json"))] == [(MAIN, "alice")]
    scene.mount_in_place()
    scene.run_agent("bob").assert_cannot_write(MAIN, alice)


def test_git_removes_no_work_along_with_the_history_that_would_keep_it(scene):
    scene.sh("git worktree add -q ../linked && axisfs mount ../linked")
    scene.sh(f"echo work > {MAIN} && axisfs unlock --all", scene.path("linked"))
    done = scene.run("git worktree remove --force ../linked")
    assert done.returncode and f"{MAIN} was left as it is: git removes this worktree's history" in done.stderr
    scene.sh("fusermount3 -uz ../linked")
    assert puppet.read(scene.path("linked/" + MAIN)) == "work\n"
