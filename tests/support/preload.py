"""Puts a few lines of C in front of a daemon's libraries."""
import zlib


def preloading(scene, source):
    """The environment in which a program loads `source` first."""
    library = scene.path(f"preloaded-{zlib.crc32(source.encode())}.so")
    scene.sh(f"cc -shared -fPIC $(pkg-config --cflags fuse3) -o {library} -x c -", input=source)
    return {"LD_PRELOAD": library, "ASAN_OPTIONS": scene.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
