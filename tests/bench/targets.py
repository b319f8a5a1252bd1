"""The ways to reach a repository that are compared. Each has a copy of its own."""
import os

from support.scene import AXISFS, mounts_in, wait_until


class Bare:
    name = "bare"

    def __init__(self, scene, template):
        self.scene, self.copy = scene, scene.path(self.name.replace(" ", "-"))
        self.point = self.copy + ".mounted"
        scene.sh(f"cp -a {template} {self.copy} && mkdir {self.point}")
        self.agent = self.mount()

    def mount(self):
        return self.scene.agent(self.name, self.copy)

    def hire(self, name):
        """One more agent beside `agent`."""
        return self.scene.agent(name, self.agent.root)

    def unmount(self):
        pass

    def remount(self):
        self.agent.finish()
        self.unmount()
        self.scene.sh("find . -size +1", self.copy)
        self.agent = self.mount()

    def release(self):
        """Leaves nothing that would make the next workload cheaper, or run beside it."""


class InPlace(Bare):
    name = "axisfs start"

    def mount(self):
        self.point = self.copy
        return self.hire("bench")

    def hire(self, name):
        return self.scene.start_agent(name, root=self.copy)

    def unmount(self):
        self.scene.sh("axisfs unmount " + self.point, "/")

    def release(self):
        self.agent.sh("axisfs unlock --all")


class Separate(InPlace):
    """Only for counting requests."""
    name = "axisfs --agent"
    hire = Bare.hire

    def mount(self):
        self.scene.sh(f"axisfs mount --agent bench {self.copy} {self.point}")
        return self.scene.agent(self.name, self.point)


class Peer(Bare):
    def mount(self):
        self.scene.sh(self.command() + " " + self.point)
        wait_until(lambda: mounts_in(self.point))
        return self.scene.agent(self.name, self.point)

    def unmount(self):
        self.scene.sh("fusermount3 -u " + self.point)


class Bindfs(Peer):
    name = "bindfs"

    def command(self):
        return "bindfs --no-allow-other " + self.copy


class Mergerfs(Peer):
    name = "mergerfs"

    def command(self):
        return "mergerfs -o cache.files=auto-full,minfreespace=1M " + self.copy


class Overlay(Peer):
    name = "fuse-overlayfs"

    def command(self):
        for name in ("lower", "work"):
            os.makedirs(f"{self.copy}.{name}", exist_ok=True)
        return f"fuse-overlayfs -o lowerdir={self.copy}.lower,upperdir={self.copy},workdir={self.copy}.work"


class Floor(Peer):
    """See passthrough.c."""
    name = "passthrough"

    def command(self):
        return f"{os.path.dirname(AXISFS)}/passthrough {self.copy}"


OURS = [InPlace, Floor]
PEERS = [Bindfs, Mergerfs, Overlay]
