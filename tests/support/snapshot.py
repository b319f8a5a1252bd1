"""Everything about the backing files that a refused operation must leave as it was."""
import os
import stat

from support import puppet


def describe(path):
    file = os.lstat(path)
    if stat.S_ISDIR(file.st_mode):
        return {name: describe(os.path.join(path, name)) for name in os.listdir(path) if name != ".git"}
    content = puppet.read(path) if stat.S_ISREG(file.st_mode) else None
    return file.st_ino, file.st_mode, file.st_nlink, file.st_mtime_ns, file.st_ctime_ns, content


def snapshot(scene):
    return describe(scene.behind("."))
