"""Tests that also run on a second disk, which no hard link from the state directory reaches."""
import pytest

# `disk` is a command that may put the directory "in" on a filesystem of its own.
either_disk = pytest.mark.parametrize("disk", [
    pytest.param("true", id="same disk"),
    pytest.param("mount -t tmpfs tmpfs in", id="another disk", marks=pytest.mark.needs_root("a second disk")),
])
