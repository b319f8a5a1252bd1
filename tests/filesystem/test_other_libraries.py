"""axisfs with the libfuse and the kernel headers of other systems."""
from support import puppet
from support.preload import preloading
from support.scene import PROJECT

# As in libfuse 3.18.2 when it is built without statx(2).
DEAF_TO_STATX = """
#define _GNU_SOURCE
#define FUSE_USE_VERSION 35
#include <dlfcn.h>
#include <fuse_lowlevel.h>
#include <linux/fuse.h>

void fuse_session_process_buf(struct fuse_session *session, const struct fuse_buf *buffer)
{
    __typeof__(fuse_session_process_buf) *real = dlsym(RTLD_NEXT, __func__);
    if (((struct fuse_in_header *)buffer->mem)->opcode != 52)
        real(session, buffer);
}
"""


def test_a_libfuse_that_never_answers_statx(scene):
    alice = scene.mount("alice", environment=preloading(scene, DEAF_TO_STATX))
    alice.send(puppet.run, "stat -c '%s %w' README")
    try:
        assert alice.receive(10).stdout == "7 -\n"
    except AssertionError:
        alice.daemon.kill()
        raise


def test_headers_that_lack_the_newer_filesystems_numbers(scene):
    scene.sh("mkdir linux && grep -vE '(FUSE|CEPH|CIFS|SMB2?)_SUPER_MAGIC' /usr/include/linux/magic.h > linux/magic.h")
    scene.sh(f"cc -fsyntax-only -I {scene.repo} -I . -D_GNU_SOURCE -DFUSE_USE_VERSION=35 "
             "$(pkg-config --cflags fuse3 glib-2.0) $(grep -rl --include '*.c' linux/magic.h fs lockdb)", PROJECT)


def test_a_libfuse_that_lets_nobody_else_write_its_replies(scene):
    scene.sh("cp -r $(pkg-config --variable=includedir fuse3)/fuse3 old && "
             "sed -i 's/define FUSE_MINOR_VERSION .*/define FUSE_MINOR_VERSION 10/; s/custom_io/absent/g' old/*.h")
    scene.sh(f"cc -fsyntax-only -Wall -Wextra -Werror -isystem {scene.repo}/old -I . -D_GNU_SOURCE "
             "-DFUSE_USE_VERSION=35 $(pkg-config --cflags glib-2.0) fs/mount/relay/*.c", PROJECT)
