"""Running part of a test as an ordinary user."""
import os
import shutil

from support.scene import AXISFS, PROJECT

NOBODY = 65534


def drop_privileges(scene, fuse_mode=0o666, prepare=""):
    """Gives the scene to an ordinary user, and returns the launcher of a process that is that user's.

    /dev/fuse may be root's alone, so the process gets a node of its own in a private mount namespace. Only it and
    its descendants see what they mount. Root runs the script `prepare` there first.
    """
    if os.geteuid() != 0:
        return []
    # The project may lie where only root can go.
    os.unlink(scene.path("bin/axisfs"))
    shutil.copy(AXISFS, scene.path("bin/axisfs"))
    shutil.copytree(PROJECT + "/tests/support", scene.path("support"))
    scene.sh(f"mkdir dev && chown -R {NOBODY}:{NOBODY} .", scene.directory)
    node = scene.path("dev/fuse")
    script = f"""set -e
        umount --all --lazy --no-canonicalize --types fuse.axisfs,fuseblk 2> /dev/null || true
        mount -t tmpfs dev {scene.path("dev")}
        mknod -m {fuse_mode:o} {node} c 10 229
        mount --bind {node} /dev/fuse
        {prepare}
        exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "${{@/#"$0"/{scene.path("support")}}}"
    """
    # The namespace's copies of other mounts go first, or they would keep those daemons running.
    return ["unshare", "--mount", "--propagation", "private", "bash", "-c", script, PROJECT + "/tests/support"]
