"""Counts the FUSE requests that a mount receives, from libfuse's own `-o debug` log."""
import collections
import os
import re


class RequestLog:
    def __init__(self, scene, name="counted", **options):
        self.path = scene.path(name + ".requests")
        with open(self.path, "ab") as log:
            self.agent = scene.mount(name, "-o", "debug", stderr=log, **options)

    def during(self, action):
        """Opcode -> count. FORGET and RELEASE are sent after the call has returned, so may be missed."""
        start = os.path.getsize(self.path)
        action()
        with open(self.path, "rb") as log:
            log.seek(start)
            return collections.Counter(code.decode() for code in re.findall(rb"opcode: (\w+)", log.read()))

    def numbers(self, pattern):
        """What the pattern's one group matches, in the whole log."""
        with open(self.path, "rb") as log:
            return [int(number) for number in re.findall(pattern.encode(), log.read())]
