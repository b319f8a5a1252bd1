"""Agents with their own view of git, as the tests in view/ meet them."""
import os

from support import puppet
from support.checkout import hook, snapshot
from support.scene import wait_until

# One file of each kind: unstaged, staged and then edited again, new, new and staged, and removed.
PEER_WORK = ("echo unstaged >README && echo staged >notes.txt && git add notes.txt && echo again >>notes.txt && "
             "echo new >fresh.txt && echo added >src/added.c && git add src/added.c && rm src/net/socket.c")
PEER_FILES = ["README", "fresh.txt", "notes.txt", "src/added.c", "src/net/socket.c"]
# The device of an entry that only a view has.
MARK = b"axis"


def status(agent):
    return agent.sh("git status --porcelain -uall").splitlines()


def files_of(scene, commit="HEAD"):
    return scene.sh(f"git show --format= --name-only --no-renames -z {commit}").split("\0")[:-1]


def work_in(scene, paths=PEER_FILES):
    """The files, and what plain git has for them in the index and in HEAD."""
    names = " ".join(paths)
    return ([scene.on_disk(path) for path in paths],
            scene.sh(f"git ls-files --stage -v -- {names}; git ls-tree -r HEAD -- {names}; true"))


def peers(scene, layout):
    """alice, who has done PEER_WORK; bob; and what work_in says of that."""
    alice, bob = scene.viewers(layout, "alice", "bob")
    alice.sh(PEER_WORK)
    return alice, bob, work_in(scene)


def assert_no_trace(scene, sparse=False):
    if sparse:
        # With a sparse index, a recent git's fsck misses the tree of what is staged, mount or no mount.
        scene.sh("git write-tree")
    assert f"dev: {int.from_bytes(MARK, 'big')}" not in scene.sh("git ls-files --debug")
    tags = {line[0] for line in scene.sh("git ls-files -v && git fsck --no-dangling >&2").splitlines()}
    assert tags <= set("HMS" if sparse else "HM")
    assert "\n/" not in (scene.on_disk(".git/info/exclude") or "")


def assert_refused(scene, agent, command, *words):
    """The command fails, says all of `words`, and has changed nothing."""
    before = snapshot(scene.behind(""))
    done = agent.run(command)
    after = snapshot(scene.behind(""))
    said = "\n".join(line for line in done.stderr.splitlines() if "axisfs: " in line and "leaves out" not in line)
    assert done.returncode != 0, command
    assert [word for word in words if word not in said] == [], f"{command}: {done.stderr}"
    assert [path for path in {**before, **after} if before.get(path) != after.get(path)] == [], command


def add_upstream(scene):
    """Gives the branch an upstream that is one commit ahead, which adds theirs.txt."""
    scene.sh("git clone -q --bare . ../origin && git clone -q ../origin ../elsewhere && "
             "git remote add origin $HOME/origin && git fetch -q && git branch -qu origin/main")
    push_upstream(scene, "theirs.txt")


def push_upstream(scene, path):
    scene.sh(f"echo upstream >>{path} && git add . && git commit -qm upstream && git push -q", scene.path("elsewhere"))


class Held:
    """A command that stays at {wait}, which is a script, until it is let go."""

    def __init__(self, scene, agent, command):
        self.agent, self.script = agent, scene.path(f"wait-{agent.name}")
        os.mkfifo(self.script + ".gate")
        puppet.write(self.script, "#!/bin/sh\n: >$0.reached && read go <$0.gate\n")
        os.chmod(self.script, 0o755)
        agent.send(puppet.run, command.format(wait=self.script))
        wait_until(lambda: os.path.exists(self.script + ".reached"), 30)

    def let_go(self):
        puppet.write(self.script + ".gate", "go\n")
        return self.agent.receive()


def as_a_rebase_begins(scene, agent, command, peer, meanwhile):
    """The result of `command`, if the peer acts between git's leaving the branch and its second look at the files."""
    hook(scene, "post-checkout", "$HOLD")
    rebasing = Held(scene, agent, "HOLD={wait} " + command)
    peer.sh(meanwhile)
    return rebasing.let_go()
