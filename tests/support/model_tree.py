"""A directory tree in memory, which knows nothing of locks. Paths are tuples of names."""
import unicodedata


class Impossible(Exception):
    """The operation fails on any filesystem."""


class Unmodelled(Exception):
    """The operation leaves the part of the tree that is modelled."""


def folded(name):
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


class File:
    """A regular file, or with `target` a symlink. Hard links share one."""

    def __init__(self, target=None):
        self.text, self.target = "", target


class Entry:
    """One name of a file, or with `file` None a directory. It keeps its identity when it is renamed."""

    def __init__(self, file=None):
        self.file, self.children = file, {}


class Tree:
    def __init__(self):
        self.root = Entry()
        self.trail = []  # the paths that walks have looked up
        self.respelled = False  # a walk missed a name that exists in another case or Unicode form

    def at(self, path):
        entry = self.root
        for name in path:
            entry = entry and entry.children.get(name)
        return entry

    def file_at(self, path):
        entry = self.at(path)
        return entry and entry.file

    def is_directory(self, path):
        entry = self.at(path)
        return bool(entry) and not entry.file

    def entries(self, path=(), entry=None):
        for name, child in (entry or self.root).children.items():
            yield path + (name,), child
            yield from self.entries(path + (name,), child)

    def put(self, path, entry):
        self.at(path[:-1]).children[path[-1]] = entry

    def take(self, path):
        return self.at(path[:-1]).children.pop(path[-1])

    def walk(self, text, follow=False, missing_parents=False):
        """The real path that `text` leads to. Nothing need exist under its last name."""
        path, names, links = (), text.split("/"), 0
        while names:
            name = names.pop(0)
            if not self.is_directory(path) and (not missing_parents or self.at(path) or name == ".."):
                raise Impossible
            if name == "..":
                if not path:
                    raise Unmodelled
                path = path[:-1]
            elif name not in ("", "."):
                parent, path = self.at(path), path + (name,)
                self.trail.append(path)
                if parent and name not in parent.children:
                    self.respelled |= folded(name) in map(folded, parent.children)
                file = self.file_at(path)
                if file and file.target and (names or follow):
                    links += 1
                    if links > 40:
                        raise Impossible
                    path, names = path[:-1], file.target.split("/") + names
        return path
