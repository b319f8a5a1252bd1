"""Random changes by several agents whose daemons get killed. The owners match a model, and every content
that has to be kept comes back byte for byte. MODEL_SEED and WORK_OPERATIONS choose the run."""
import contextlib
import os
import random
import shlex

import pytest

from support import actions, daemons, puppet
from support.scene import FILES, wait_until
from support.work import LARGE, churn, history, owners

SEED = int(os.environ.get("MODEL_SEED", 1))
OPERATIONS = int(os.environ.get("WORK_OPERATIONS", 150))
NAMES = ["alice", "bob", "carol"]
HEAD = {path: text for path, text in FILES.items() if path != ".gitignore"}
FIXED = [*HEAD, "one", "two", "src/three"]
# One directory has these two names in turn.
BOXES, BOXED = ["box/", "src/box/"], ["a", "b"]
PATHS = FIXED + [box + name for box in BOXES for name in BOXED]


class Model:
    """Each text is written once, so equal bytes are always the same version."""

    def __init__(self):
        self.head, self.texts = dict(HEAD), dict(HEAD)
        self.owners = {}  # path -> who may be its owner
        self.earlier = {}  # (path, text or None) -> who has owned that
        self.promised = set()

    def is_work(self, path):
        return self.texts.get(path) != self.head.get(path)

    def lose(self, name, path, may_thin=False):
        """Returns the text, after noting whether it has to be kept."""
        text = self.texts.get(path)
        if text is not None and self.is_work(path) and not (may_thin and name in self.owners[path]):
            self.promised.add((path, text))
        return text

    def put(self, name, path, text):
        if text == self.texts.get(path):
            return
        # What comes back as somebody found it may be taken for a rewrite with the same bytes.
        self.earlier.setdefault((path, self.texts.pop(path, None)), set()).update(self.owners.get(path, ()))
        self.owners[path] = {name} | self.earlier.get((path, text), set())
        if text is not None:
            self.texts[path] = text


class Run:
    def __init__(self, scene, seed):
        self.scene, self.random, self.model = scene, random.Random(seed), Model()
        self.agents = {name: scene.mount(name) for name in NAMES}
        self.count, self.boxes = 0, BOXES

    def new_text(self):
        self.count += 1
        return f"text {self.count}\n".ljust(LARGE if self.random.random() < 0.1 else 0, ".")

    def save(self, agent, path, _):
        text = self.new_text()
        agent.call(self.random.choice([puppet.write, puppet.save_by_rename]), path, text)
        self.model.lose(agent.name, path, may_thin=True)
        self.model.put(agent.name, path, text)

    def append(self, agent, path, _):
        text = self.new_text()
        agent.call(puppet.append, path, text)
        self.model.put(agent.name, path, (self.model.lose(agent.name, path, may_thin=True) or "") + text)

    def remove(self, agent, path, _):
        if self.model.lose(agent.name, path):
            agent.call(os.unlink, path)
            self.model.put(agent.name, path, None)

    def rename(self, agent, path, other):
        if path in self.model.texts:
            agent.call(os.rename, path, other)
            self.model.lose(agent.name, other, may_thin=True)
            self.model.put(agent.name, other, self.model.texts[path])
            self.model.put(agent.name, path, None)

    def rename_directory(self, agent, *_):
        old, new = self.boxes
        agent.call(os.rename, old, new)
        self.boxes = new, old
        for name in BOXED:
            self.model.put(agent.name, new + name, self.model.texts.get(old + name))
            self.model.put(agent.name, old + name, None)

    def exchange(self, agent, path, other):
        one, two = self.model.texts.get(path), self.model.texts.get(other)
        if one and two:
            agent.call(puppet.exchange, path, other)
            self.model.put(agent.name, path, two)
            self.model.put(agent.name, other, one)

    def lock(self, agent, path, _):
        agent.call(actions.ask, "unlock", all=True)
        agent.call(actions.ask, "lock", path)
        self.model.earlier.setdefault((path, self.model.texts.get(path)), set()).update(self.model.owners.get(path, ()))
        self.model.owners[path] = {agent.name}

    def check_out(self, agent, path, _):
        if path in self.model.head:
            agent.sh(f"git checkout -q HEAD -- {path} 2>&1")
            self.model.lose(agent.name, path)
            self.model.put(agent.name, path, self.model.head[path])

    def commit(self, agent, path, _):
        if path in self.model.texts and self.model.is_work(path):
            agent.sh(f"git add {path} && git commit -qm x")
            self.model.head[path] = self.model.texts[path]

    def kill(self, agent, *_):
        daemons.kill(agent.daemon)
        self.mount_again(agent)

    def mount_again(self, agent):
        agent.finish()
        self.scene.sh("axisfs unmount " + shlex.quote(agent.root), cwd="/")
        self.agents[agent.name] = self.scene.mount(agent.name)

    def kill_amid_changes(self, agent, *_):
        """Whatever had been written and is no longer there has been kept, wherever the kill fell."""
        self.count += 1
        path = f"burst{self.count}"
        agent.send(churn, path)
        wait_until(lambda: os.path.exists(self.scene.behind(path)))
        daemons.kill(agent.daemon)
        self.model.promised |= {(path, text) for text in agent.receive() if text != self.scene.on_disk(path)}
        self.mount_again(agent)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self.scene.behind(path))

    def compare(self, agent, *_):
        found, model = owners(self.scene), self.model
        assert set(found) == set(filter(model.is_work, PATHS))
        assert {path: owner for path, owner in found.items() if owner not in model.owners[path]} == {}, model.owners
        model.owners.update({path: {owner} for path, owner in found.items()})

    def go(self, operations):
        weights = {self.save: 25, self.append: 15, self.remove: 12, self.rename: 15, self.exchange: 5, self.lock: 5,
                   self.check_out: 4, self.commit: 3, self.kill: 2, self.kill_amid_changes: 2,
                   self.rename_directory: 4, self.compare: 6}
        name = NAMES[0]
        for step in self.random.choices(list(weights), weights.values(), k=operations):
            if self.random.random() < 0.4:
                self.agents[name].call(actions.ask, "unlock", all=True)
                name = self.random.choice(NAMES)
            agent = self.agents[name]
            paths = self.random.sample(FIXED + [self.boxes[0] + name for name in BOXED], 2)
            print(name, step.__name__, *paths)
            agent.call(actions.catch_up, [*(box[:-1] for box in BOXES), *paths, paths[0] + ".new", ".git/index"],
                       self.scene.behind(""), True)
            agent.execute("for path in paths: os.path.exists(path) and open(path).read()", paths=paths)
            step(agent, *paths)
        self.compare(None)

    def restorable(self):
        scene, found = self.scene, set()
        versions = history(scene)
        for number, command in enumerate({version["id"] for version in versions}):
            place = scene.path(f"copy-{number}")
            scene.sh(f"axisfs restore --to {place} {command}")
            for path in {version["path"] for version in versions if version["id"] == command}:
                folder, name = os.path.split(os.path.join(place, path))
                copies = os.listdir(folder) if os.path.isdir(folder) else []
                found |= {(path, puppet.read(f"{folder}/{copy}")) for copy in copies
                          if copy == name or copy.startswith(name + ".")}
        return found


@pytest.mark.timeout(120 + OPERATIONS)
@pytest.mark.parametrize("seed", [SEED, SEED + 1])
def test_owners_and_versions_match_the_model(scene, seed):
    # So that git never removes a directory as empty.
    scene.sh("mkdir box && touch src/net/keep box/keep.log && git add . && git commit -qm keep")
    run = Run(scene, seed)
    run.go(OPERATIONS)
    assert {path: text for path in PATHS if (text := scene.on_disk(path))} == run.model.texts
    assert len(run.model.promised) > OPERATIONS // 10
    assert [(path, text[:40]) for path, text in run.model.promised - run.restorable()] == []
    assert "history is sound" in scene.run("axisfs doctor").stdout
