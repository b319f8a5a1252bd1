"""With -o allow_other, the history gives nobody content that they could not read."""
import json
import os
import shutil

import pytest

from support.scene import AXISFS
from support.work import LARGE, history, kept

pytestmark = pytest.mark.needs_root("acting as other users")

ANN, BEN = 61001, 61002
HIDDEN = ["private", "large", "denied", "closed/file"]


@pytest.fixture
def root(scene):
    """ann's files, which root has removed with one command."""
    # The project may lie where only root can go.
    os.unlink(scene.path("bin/axisfs"))
    shutil.copy(AXISFS, scene.path("bin/axisfs"))
    scene.sh(f"""chmod 777 .; mkdir -m 700 closed; for f in public private denied closed/file; do echo secret > $f; done
                 yes secret | head -c {LARGE} > large; chmod 600 private large; setfacl -m u:{BEN}:- denied
                 chown -R {ANN} public private large denied closed; git config --global safe.directory '*'""")
    return scene.mount("everyone", "-o", "allow_other")


def run_as(root, uid, command):
    return root.run(f"setpriv --reuid={uid} --regid={uid} --clear-groups {command}")


def listed_for(root, uid):
    done = run_as(root, uid, "axisfs history --json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line)["path"] for line in done.stdout.splitlines()]


def test_a_user_gets_only_what_that_user_could_read(scene, root):
    root.sh("rm public " + " ".join(HIDDEN))
    versions = history(root)
    assert (listed_for(root, ANN), listed_for(root, BEN)) == (["public", *HIDDEN], ["public"])
    for name in [versions[0]["id"], *(version["version"] for version in versions[1:])]:
        done = run_as(root, BEN, "axisfs restore " + name)
        assert done.returncode == 1 and "only another user could read" in done.stderr
    assert "erased 0" in run_as(root, BEN, "axisfs history --forget .").stderr
    assert run_as(root, BEN, f"axisfs restore {versions[0]['id']} public").returncode == 0
    assert run_as(root, ANN, f"axisfs restore {versions[0]['id']} private").returncode == 0
    assert root.sh("stat -c '%u %a' private; cat public private") == f"{ANN} 600\nsecret\nsecret\n"


def test_what_a_user_removes_unread_is_kept_for_its_owner_alone(scene, root):
    assert run_as(root, BEN, "rm -f private large").returncode == 0
    assert (listed_for(root, ANN), listed_for(root, BEN)) == (["private", "large"], [])
    assert kept(scene, root, "private") == ["secret\n"]


def test_discard_and_diff_reveal_nothing(scene, root):
    root.sh("rm private; echo open > private; chmod 666 private")
    for command in ("discard", "diff --all"):
        done = run_as(root, BEN, f"axisfs {command} private large")
        assert done.returncode == 1 and "secret" not in done.stdout + done.stderr
    assert scene.on_disk("private") == "open\n"
