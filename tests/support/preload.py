"""Puts a few lines of C in front of a daemon's libraries."""
import os
import zlib

# Before it removes a path with $SLOW_FOR in it, makes $REACHED and waits for $GO.
SLOW_TO_REMOVE = """
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int unlink(const char *path)
{
    if (strstr(path, getenv("SLOW_FOR")))
        for (close(creat(getenv("REACHED"), 0600)); access(getenv("GO"), F_OK) < 0;)
            usleep(10000);
    return syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}
"""


def preloading(scene, source):
    """The environment in which a program loads `source` first."""
    library = scene.path(f"preloaded-{zlib.crc32(source.encode())}.so")
    if not os.path.exists(library):
        scene.sh(f"cc -shared -fPIC $(pkg-config --cflags fuse3) -o {library} -x c -", input=source)
    return {"LD_PRELOAD": library, "ASAN_OPTIONS": scene.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}


def slow_to_remove(scene, part, reached, go):
    """The assignments that go before a command."""
    return f"LD_PRELOAD={preloading(scene, SLOW_TO_REMOVE)['LD_PRELOAD']} SLOW_FOR={part} REACHED={reached} GO={go}"
