"""Ending a mount of which there are copies."""
import subprocess

import pytest

pytestmark = pytest.mark.needs_root("mount namespaces and bind mounts")


def test_a_copy_in_another_namespace_keeps_no_lock(scene):
    alice, bob = scene.mount("alice"), scene.mount("bob")
    alice.write("README")
    alice.finish()
    sandbox = scene.start(["unshare", "--mount", "sh", "-c", "echo in; sleep 100"], stdout=subprocess.PIPE)
    assert sandbox.stdout.readline() == b"in\n"
    scene.sh("axisfs unmount " + alice.root)
    assert bob.locks() == {}
    assert alice.daemon.wait(10) == 0


def test_a_bind_mount_keeps_the_daemon_and_is_named(scene):
    alice, bob = scene.mount("alice"), scene.mount("bob")
    alice.write("README")
    alice.finish()
    scene.sh(f"mkdir bound && mount --make-private {alice.root} && mount --bind {alice.root} bound", scene.directory)
    done = scene.run("axisfs unmount " + alice.root)
    assert done.returncode == 1 and scene.path("bound") in done.stderr
    bob.assert_cannot_write("README", alice)


def test_a_daemon_that_was_unmounted_lazily_leaves_its_successor_alone(scene):
    alice = scene.mount("alice")
    scene.sh("umount --lazy " + alice.root)
    scene.daemon(alice.root, "--agent", "bob", scene.repo, alice.root)
    alice.daemon.terminate()
    assert alice.daemon.wait(10) == 0
    assert scene.sh(f"cat {alice.root}/.axis/whoami") == "bob\n"
