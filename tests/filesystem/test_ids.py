"""The numbers by which the kernel names nodes and handles. Each is given once, and none is an address."""
from support.preload import preloading
from support.requests import RequestLog

ROUNDS = 200
# libfuse's log leaves handles out, so this adds them.
LOGS_HANDLES = """
#define _GNU_SOURCE
#define FUSE_USE_VERSION 35
#include <dlfcn.h>
#include <fuse_lowlevel.h>
#include <stdio.h>

int fuse_reply_open(fuse_req_t request, const struct fuse_file_info *info)
{
    __typeof__(fuse_reply_open) *real = dlsym(RTLD_NEXT, __func__);
    fprintf(stderr, "handle: %llu\\n", (unsigned long long)info->fh);
    return real(request, info);
}
"""


def test_a_forgotten_nodes_id_is_not_given_again(scene):
    log = RequestLog(scene)
    log.agent.sh(f"for n in $(seq {ROUNDS}); do echo $n > brief && rm brief; done")
    written = log.numbers(r"opcode: WRITE \(\d+\), nodeid: (\d+)")
    assert log.numbers(r"opcode: \w*FORGET \((\d+)\)")
    assert len(written) == len(set(written)) == ROUNDS
    assert max(written) < 2 * ROUNDS


def test_a_closed_handles_id_is_not_given_again(scene):
    log = RequestLog(scene, environment=preloading(scene, LOGS_HANDLES))
    log.agent.sh(f"for n in $(seq {ROUNDS}); do read line < README; done")
    given = log.numbers(r"handle: (\d+)")
    assert len(given) == len(set(given)) >= ROUNDS
    assert 0 < min(given) and max(given) < 2 * ROUNDS
