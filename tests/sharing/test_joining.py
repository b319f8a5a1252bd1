"""axisfs share, given what is wrong: one line with the cure, and sharing stays as it was."""
import os
import time

import pytest

from support import puppet
from support.postgres import free_port
from support.team import soon

MAIN = "src/main.c"


def complaint(scene, arguments, cwd=None, status=1):
    before = scene.on_disk(".git/axis/share")
    done = scene.run("axisfs share " + arguments, cwd)
    assert done.returncode == status and scene.on_disk(".git/axis/share") == before
    assert status == 2 or len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def test_a_wrong_server_or_project(clones):
    scene, uri = clones.scene, clones.uri()
    assert "It knows none. Give --new" in complaint(scene, uri)
    assert clones.sql("SELECT to_regnamespace('axisfs')") == [""]
    scene.sh(f"axisfs share --new --project \"the team's\" {uri}")
    for mounted in (False, True):
        if mounted:
            scene.mount_in_place()
        assert "Check the host and the port" in complaint(scene, clones.uri(free_port()))
        assert 'database "none" does not exist. Check the URI' in complaint(scene, uri.replace(clones.database, "none"))
        assert "Check the URI" in complaint(scene, clones.uri(user="none"))
        assert "It knows the team's. Join one with --project NAME" in complaint(scene, uri)
        assert "USAGE on the schema axisfs" in complaint(scene, clones.uri(user="stranger"))
        assert "It has the form" in complaint(scene, "postgresql://[")
    assert "1 to 200 bytes" in complaint(scene, f"--new --project '' {uri}")
    for arguments in ("mysql://127.0.0.1/axis", "--new worktrees", "--project x off", "worktrees off"):
        complaint(scene, arguments, status=2)


def test_a_second_user_needs_only_what_the_manual_grants(clones):
    scene, stranger = clones.scene, clones.uri(user="stranger")
    assert "granted CREATE on the database" in complaint(scene, "--new " + stranger)
    alice = clones.join("alice")
    root = clones.checkout("bob")
    clones.sql("GRANT USAGE ON SCHEMA axisfs TO stranger; GRANT SELECT ON ALL TABLES IN SCHEMA axisfs TO stranger")
    assert "ALL on its tables" in complaint(scene, stranger, root)
    clones.sql("GRANT ALL ON ALL TABLES IN SCHEMA axisfs TO stranger")
    scene.sh("axisfs share " + stranger, root)
    bob = clones.mount("bob", root)
    bob.write(MAIN)
    alice.assert_cannot_write(MAIN, bob)


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_through_pgbouncer(clones, mode):
    with clones.server.pooler(mode) as port:
        roots = {name: clones.checkout(name) for name in ("alice", "bob")}
        for root in roots.values():
            clones.scene.sh(clones.share_command(port), root)
        alice, bob = (clones.mount(name, root) for name, root in roots.items())
        alice.write(MAIN)
        bob.assert_cannot_write(MAIN, alice)
        bob.send(puppet.run, f"axisfs wait --timeout {'30s' if mode == 'session' else '0s'} {MAIN}")
        time.sleep(1)
        alice.sh(f"git restore {MAIN}")
        assert bob.receive().returncode == (0 if mode == "session" else 75)
        soon(lambda: bob.can_write(MAIN))
        alice.assert_cannot_write(MAIN, bob)


def test_a_project_is_never_guessed(clones):
    scene, uri = clones.scene, clones.uri()
    scene.sh(f"git commit -q --allow-empty -m two && axisfs share --new {uri}")
    scene.sh("git clone -q --depth 1 file://$PWD ../shallow && git init -q ../empty && mkdir ../plain")
    for name in ("shallow", "empty"):
        assert "--project NAME" in complaint(scene, "--new " + uri, scene.path(name))
    assert "needs git" in complaint(scene, "worktrees", scene.path("plain")) and os.listdir(scene.path("plain")) == []
    root = scene.sh("git rev-list --max-parents=0 HEAD").strip()
    scene.sh(f"axisfs share --project {root} {uri}", scene.path("shallow"))
    scene.sh(f"axisfs share --new --project other {uri}", scene.path("empty"))
    alice, bob, carol = (clones.mount(name, root) for name, root in [
        ("alice", scene.repo), ("bob", scene.path("shallow")), ("carol", scene.path("empty"))])
    alice.write("README")
    bob.assert_cannot_write("README", alice)
    carol.write("README")


def test_a_shallow_clone_is_told_how_to_find_a_commit_that_it_has_merged(clones):
    scene, alice = clones.scene, clones.join("alice")
    alice.sh("echo alice > README && git commit -qam hers")
    scene.sh("git clone -q . ../onward && cd ../onward && echo later > README && git commit -qam later &&"
             "echo last > README && git commit -qam last && git clone -q --depth 1 file://$PWD ../shallow")
    project = scene.sh("git rev-list --max-parents=0 HEAD").strip()
    scene.sh(f"axisfs share --project {project} {clones.uri()}", scene.path("shallow"))
    bob = clones.mount("bob", scene.path("shallow"))
    soon(lambda: "git fetch --unshallow" in bob.assert_cannot_write("README", alice))
    bob.sh("git fetch -q --unshallow")
    soon(lambda: bob.can_write("README"))


def test_no_password_is_stored_or_shown(clones):
    scene, uri = clones.scene, clones.uri(user="guarded")
    for given in [uri.replace("@", ":hunter2@"), uri.replace("@", ":hunter2/x@"), uri.replace("@", ":x@hunter2@"),
                  uri + "?password=hunter2", uri + "?pass%77ord=hunter2", uri + "?sslpassword=hunter2"]:
        said = complaint(scene, f"--new '{given}'")
        assert ".pgpass" in said and "hunter2" not in said
    assert "hunter2" not in complaint(scene, "'host=127.0.0.1 password=hunter2'", status=2)
    assert "~/.pgpass" in complaint(scene, "--new " + uri)
    scene.sh("umask 077 && echo '127.0.0.1:*:*:guarded:wrong' > ~/.pgpass")
    assert "the right password" in complaint(scene, "--new " + uri)
    scene.sh("sed -i s/wrong/hunter2/ ~/.pgpass")
    assert "hunter2" not in scene.sh(f"axisfs share --new {uri}; axisfs share")
    assert scene.run("grep -r hunter2 .git").returncode == 1


def test_a_newer_schema_is_left_alone(clones):
    alice = clones.join("alice")
    clones.sql("UPDATE axisfs.format SET version = 2")
    assert alice.outcome(puppet.write, MAIN, "new\n") == "ENOLINK"
    assert "format version 2, from a newer axisfs than this one. Upgrade axisfs" in alice.refusals()[-1]
    assert "Upgrade axisfs" in complaint(clones.scene, "--new --project other " + clones.uri())
    assert clones.sql("SELECT count(*) FROM axisfs.claims; SELECT count(*) FROM axisfs.projects") == ["0", "1"]
    clones.sql("UPDATE axisfs.format SET version = 1")
    soon(lambda: alice.can_write(MAIN))


def test_a_choice_that_cannot_be_read_refuses(scene):
    scene.sh("axisfs share worktrees")
    alice, file = scene.mount("alice"), scene.behind(".git/axis/share")
    clean = puppet.read(file)
    for number, (text, cure) in enumerate([("\0junk", "Run axisfs share again"),
                                           (clean.replace("format=1", "format=2"), "Upgrade axisfs")]):
        puppet.save_by_rename(file, text)
        soon(lambda: cure in alice.run(f"echo alice > $RANDOM.{number}").stderr)
    puppet.save_by_rename(file, "\ufeff" + clean.replace("\n", "\r\n"))
    soon(lambda: alice.can_write(MAIN))
    puppet.save_by_rename(file, "junk")
    alice.sh("axisfs share off")
    assert alice.can_write("README")
