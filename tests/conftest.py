import os
import subprocess

import pytest

pytest.register_assert_rewrite("support")
from support.holdup import Holdup  # noqa: E402
from support.postgres import Server  # noqa: E402
from support.scene import AXISFS, Scene  # noqa: E402
from support.team import Team  # noqa: E402


def pytest_sessionstart(session):
    if not os.access(AXISFS, os.X_OK):
        pytest.exit(f"there is no program at {AXISFS}; run make", 1)
    try:
        os.close(os.open("/dev/fuse", os.O_RDWR))
    except OSError as error:
        pytest.exit(f"the tests need FUSE, and /dev/fuse cannot be opened: {error.strerror}", 1)


def pytest_addoption(parser):
    parser.addoption("--recent-git", action="store_true", help="also run the tests that need git 2.54 or later")
    parser.addoption("--programs", help="also run tests/programs, with the programs in these directories (A:B)")


def pytest_ignore_collect(collection_path, config):
    return True if collection_path.parent.name == "programs" and not config.getoption("--programs") else None


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    forbid_skip((yield).get_result())


def forbid_skip(report):
    """In CI nobody reads that a test was skipped."""
    if report.skipped and os.environ.get("AXISFS_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"AXISFS_NO_SKIPS is set, and this was skipped: {report.longrepr}"


def pytest_collection_modifyitems(config, items):
    if config.getoption("--recent-git"):
        version = subprocess.check_output(["git", "version"], text=True).split()[2]
        if tuple(map(int, version.split(".")[:2])) < (2, 54):
            raise pytest.UsageError(f"--recent-git needs git 2.54 or later first on PATH, not {version}")
    else:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("recent_git")])
        items[:] = [item for item in items if not item.get_closest_marker("recent_git")]


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs_root"):
        if os.geteuid() != 0:
            pytest.skip("needs root for " + mark.args[0])


@pytest.fixture
def scene():
    scene = Scene()
    yield scene
    scene.close()


@pytest.fixture(params=["separate", "shared"])
def layout(request):
    """Runs a test twice: with a mount for each agent, and with all on one mount over the repository."""
    return request.param


@pytest.fixture
def pair(scene, layout):
    return scene.agents(layout, "alice", "bob")


@pytest.fixture
def holdup(scene):
    return Holdup(scene)


@pytest.fixture
def exfat(scene):
    """The path of a mounted exFAT disk, which ignores case. The scene unmounts it."""
    device = scene.sh("truncate -s 64M disk.img && mkfs.exfat disk.img >&2 && losetup --find --show disk.img",
                      scene.directory).strip()
    try:
        scene.sh(f"mkdir disk && mount.exfat-fuse {device} disk", scene.directory)
    finally:
        # The kernel puts this off until the disk is unmounted.
        scene.sh(f"losetup --detach {device}")
    return scene.path("disk")


@pytest.fixture(scope="session")
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture(params=["worktrees", "clones"])
def team(request, scene):
    """Runs a test on both shared stores. Those about a server alone ask for `clones`."""
    team = Team(scene, request.getfixturevalue("server") if request.param == "clones" else None)
    yield team
    team.close()


@pytest.fixture
def clones(server, scene):
    team = Team(scene, server)
    yield team
    team.close()
