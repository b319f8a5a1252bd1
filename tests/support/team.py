"""Several checkouts of the scene's repository that share their locks: linked worktrees, or clones with a server."""
from support.proxy import Proxy
from support.scene import wait_until

# What the manual promises is 5 seconds. The rest is for a busy machine.
SOON = 15


def soon(condition):
    return wait_until(condition, SOON)


class Team:
    """Each agent has a checkout and a branch under its own name. The scene's repository is the first one's."""

    def __init__(self, scene, server=None):
        self.scene, self.server, self.roots, self.proxies = scene, server, [], []
        self.database = server.new_database() if server else None

    def uri(self, port=None, user="team"):
        return f"postgresql://{user}@127.0.0.1:{port or self.server.port}/{self.database}"

    def checkout(self, name):
        root = self.scene.path(name) if self.roots else self.scene.repo
        if not self.roots:
            self.scene.sh(f"git switch -qc {name}")
        elif self.server:
            self.scene.sh(f"git clone -qb main . {root} && git -C {root} switch -qc {name}")
        else:
            self.scene.sh(f"git worktree add -qb {name} {root} main")
        self.roots.append(root)
        return root

    def share_command(self, port=None):
        return f"axisfs share --new {self.uri(port)}" if self.server else "axisfs share worktrees"

    def mount(self, name, root, *flags, launch="run", **options):
        daemon = self.scene.daemon(root, *flags, root, **options)
        agent = getattr(self.scene, launch + "_agent")(name, root=root)
        agent.daemon = daemon
        return agent

    def join(self, name, *flags, proxied=False, **options):
        """An agent in a mounted checkout of its own. With `proxied`, it has a `proxy` to the server."""
        root = self.checkout(name)
        proxy = Proxy(self.server.port) if proxied else None
        self.proxies += [proxy] if proxy else []
        self.scene.sh(self.share_command(proxy and proxy.port), root)
        agent = self.mount(name, root, *flags, **options)
        agent.proxy = proxy
        return agent

    def sql(self, text):
        return self.server.sql(text, self.database, "team")

    def close(self):
        for proxy in self.proxies:
            proxy.close()
