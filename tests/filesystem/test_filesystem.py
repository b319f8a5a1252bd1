"""A mount behaves as its backing directory does."""
import os
import stat

import pytest

from support import puppet


@pytest.fixture
def alice(scene, layout):
    return scene.agents(layout, "alice")[0]


def test_a_shared_mapping_writes_through(scene, pair):
    alice, bob = pair
    alice.execute("import mmap\n"
                  "with open('README', 'r+') as file: mapping = mmap.mmap(file.fileno(), 0)\n"
                  "mapping[:4] = b'READ'\n"
                  "mapping.flush()")
    assert scene.on_disk("README") == bob.read("README") == "READme\n"
    bob.assert_cannot_write("README", alice)


def test_a_mapping_of_a_file_opened_to_append_writes_in_place(scene, alice):
    alice.execute("import mmap\n"
                  "with open('README', 'a+') as file, mmap.mmap(file.fileno(), 0) as mapping:\n"
                  "    mapping[:1] = b'R'\n"
                  "    mapping.flush()")
    assert scene.on_disk("README") == "Readme\n"


def test_programs_and_scripts_run(pair):
    alice, bob = pair
    alice.sh("cp /bin/echo echo && printf '#!/bin/sh\\necho script\\n' > script && chmod +x script")
    assert bob.sh("./echo program && ./script") == "program\nscript\n"
    assert bob.run("./README").returncode == 126


def test_rename_flags(scene, alice):
    no_replace = 1
    assert alice.outcome(puppet.rename_with, no_replace, "README", "notes.txt") == "EEXIST"
    alice.call(puppet.rename_with, no_replace, "README", "new")
    alice.call(puppet.exchange, "new", "notes.txt")
    for read in (alice.read, scene.on_disk):
        assert (read("new"), read("notes.txt")) == ("notes\n", "readme\n")


def test_an_unlinked_open_file_goes_on_working(scene, alice):
    handle = alice.call(os.open, "src/main.c", os.O_RDWR)
    alice.sh("rm -r src")
    alice.call(os.pwrite, handle, b"still here", 0)
    alice.call(os.ftruncate, handle, 5)
    alice.call(os.fchmod, handle, 0o600)
    alice.call(os.fsync, handle)
    file = alice.call(os.fstat, handle)
    assert (file.st_nlink, file.st_size, stat.S_IMODE(file.st_mode)) == (0, 5, 0o600)
    assert alice.call(os.pread, handle, 100, 0) == b"still"
    assert sorted(os.listdir(scene.behind("."))) == [".git", ".gitignore", "README", "notes.txt"]


def test_a_reader_keeps_the_file_that_another_agent_replaced(pair):
    alice, bob = pair
    handle = bob.call(os.open, "README", os.O_RDONLY)
    alice.call(puppet.save_by_rename, "README", "alice's longer text\n")
    assert bob.read("README") == "alice's longer text\n"
    assert bob.call(os.read, handle, 100) == b"readme\n"


def test_extended_attributes(scene, pair):
    alice, bob = pair
    alice.call(os.setxattr, "README", "user.bytes", b"\0\xff")
    alice.call(os.setxattr, "README", "user.empty", b"")
    alice.call(os.setxattr, "src", "user.directory", b"1")
    assert alice.outcome(os.setxattr, "README", "user.empty", b"", os.XATTR_CREATE) == "EEXIST"
    assert {"user.bytes", "user.empty"} <= set(bob.call(os.listxattr, "README"))
    assert bob.call(os.getxattr, "README", "user.bytes") == b"\0\xff"
    assert os.getxattr(scene.behind("src"), "user.directory") == b"1"
    alice.call(os.removexattr, "README", "user.bytes")
    assert bob.outcome(os.getxattr, "README", "user.bytes") == "ENODATA"


def test_attributes_are_the_backing_files(scene, alice):
    alice.sh("umask 027 && echo text > file && mkdir directory && mkfifo pipe && ln file hard && ln -s file symlink"
             " && touch -d @1000000000.123456789 file && touch -h -d @5 symlink")
    for name in ("file", "directory", "pipe", "symlink"):
        seen, real = alice.call(os.lstat, name), os.lstat(scene.behind(name))
        for field in ("st_ino", "st_mode", "st_nlink", "st_uid", "st_gid", "st_size", "st_mtime_ns"):
            assert getattr(seen, field) == getattr(real, field), (name, field)
    assert alice.sh("stat -c '%a %h %.9Y' file; stat -c %a directory; stat -c %Y symlink").split() == [
        "640", "2", "1000000000.123456789", "750", "5"]
    assert alice.call(os.statvfs, ".").f_blocks == os.statvfs(scene.behind(".")).f_blocks


def test_large_and_sparse_files(scene, alice):
    scene.sh("head -c 20M /dev/urandom > source", scene.directory)
    alice.sh(f"cp {scene.path('source')} large && cp large copy && cmp copy {scene.path('source')}")
    handle = alice.call(os.open, "sparse", os.O_RDWR | os.O_CREAT)
    alice.call(os.pwrite, handle, b"end", 5 << 30)
    assert alice.call(os.lseek, handle, 0, os.SEEK_DATA) == 5 << 30
    assert alice.call(os.pread, handle, 10, (5 << 30) - 1) == b"\0end"


def test_appends_to_an_exempt_file_do_not_overwrite_each_other(scene, pair):
    handles = {agent: agent.call(os.open, "build.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND) for agent in pair}
    for agent in pair * 3:
        agent.call(os.write, handles[agent], agent.name.encode() + b"\n")
    assert scene.on_disk("build.log") == "alice\nbob\n" * 3


def test_sockets_and_pipes(alice):
    assert alice.sh("mkfifo pipe; echo through > pipe & cat pipe") == "through\n"
    assert alice.execute("import socket\n"
                         "server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)\n"
                         "server.bind('socket'), server.listen(), client.connect('socket'), client.send(b'hi')\n"
                         "result = server.accept()[0].recv(2)") == b"hi"


def test_a_path_longer_than_path_max_is_locked_too(pair):
    alice, bob = pair
    descend = "for _ in range(25): os.makedirs('d' * 200, exist_ok=True), os.chdir('d' * 200)"
    alice.execute(descend)
    alice.write("file")
    bob.execute(descend)
    bob.assert_cannot_write("file", alice)
    assert bob.read("file") == "alice\n"
