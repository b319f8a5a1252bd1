"""A real terminal, in tmux."""
import shlex
import subprocess

import pytest

from support.scene import wait_until


class Terminal:
    def __init__(self, scene, directory, command="axisfs watch"):
        self.scene = scene
        self.socket = scene.path("tmux")
        scene.start(["tmux", "-u", "-f", "/dev/null", "-S", self.socket, "-D"], stdout=subprocess.DEVNULL)
        wait_until(lambda: scene.run(f"tmux -N -S {self.socket} set -g status off").returncode == 0)
        # The shell outlives Ctrl-C, and stays out of the mount.
        script = (f"trap : INT; before=$(stty -g); (cd {directory} && {command}); echo status $?;"
                  '[ "$before" = "$(stty -g)" ] && echo restored; exec cat')
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "-c", "/", "bash", "-c", script)

    def tmux(self, *arguments):
        return self.scene.sh(shlex.join(["tmux", "-u", "-N", "-S", self.socket, *arguments]), self.scene.directory)

    def shows(self, *texts, without="\0"):
        """Waits for such a screen, and returns its lines."""
        screens = []

        def matches():
            screens.append(self.tmux("capture-pane", "-p"))
            return all(text in screens[-1] for text in texts) and without not in screens[-1]
        try:
            wait_until(matches, 20)
        except AssertionError:
            pytest.fail(f"no {texts} in:\n{screens[-1]}")
        return screens[-1].splitlines()

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def type(self, line):
        self.tmux("send-keys", "-l", line + "\r")
