"""How long callers wait while another server takes a mount over."""
import os
import resource
import statistics
import time

from bench import repository, saver
from bench.stage import Case, call, sh
from support.takeover import replace_server

OPEN = 1000
# Three crashes within ten seconds would close the mount.
ROUNDS, APART = 3, 5.5


def keep_open(count):
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * count, 2 * count))
    for number in range(count):
        os.open(f"open{number}", os.O_WRONLY | os.O_CREAT)


def case(how):
    def measure(stage, count):
        repository.fill(stage.scene.repo + "/out", count)
        stage.mount()
        sh(stage.bystander, "find out -size +1")
        call(stage.bystander, keep_open, OPEN)
        pauses = []
        for _ in range(ROUNDS):
            os.sync()
            time.sleep(APART)
            stage.bystander.call(saver.start)
            replace_server(stage.scene, stage.bystander, how)
            time.sleep(0.5)
            longest, errors = call(stage.bystander, saver.stop)
            assert not errors, errors
            pauses.append(longest * 1000)
        return f"{statistics.median(pauses):.0f} ms (longest {max(pauses):.0f})"
    return Case(f"a takeover by {how}, {{:,}} known files and {OPEN:,} open ones", 200000, measure)


CASES = [case("kill"), case("restart")]
