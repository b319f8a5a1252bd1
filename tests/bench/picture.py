"""Draws `axisfs watch` from a real run, for the README. Run it with `make picture`."""
import html
import re
import sys
import time

from support.scene import Scene
from support.terminal import Terminal

COLORS = {"31": "#ff7b72", "32": "#7ee787", "33": "#e3b341", "34": "#79c0ff", "35": "#d2a8ff", "36": "#56d4dd"}
TEXT, LINE, COLUMNS, CELL = "#e6edf3", 20, 72, 8.5


def play(scene):
    """Returns the screen, with its escape sequences."""
    scene.mount_in_place()
    alice, bob, carol = (scene.start_agent(name, "--intent", intent) for name, intent in [
        ("alice", "split the login flow"), ("bob", "pool the connections"), ("carol", "update the notes")])
    alice.write("src/main.c")
    alice.write("src/login.c")
    carol.write("notes.txt")
    carol.finish()
    time.sleep(4)
    bob.write("src/net/socket.c")
    bob.assert_cannot_write("src/main.c", alice)
    time.sleep(2)
    terminal = Terminal(scene, scene.repo)
    terminal.shows("held by alice", "Uncommitted work")
    return re.sub(r"\n{3,}", "\n\n", terminal.tmux("capture-pane", "-pe").replace(scene.repo, "~/app"))


def spans(line, style):
    """`style` lasts from one line to the next."""
    for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
        for code in [] if text else codes.split(";"):
            if code in ("", "0"):
                style.clear()
            elif code in ("1", "2"):
                style.update({"font-weight": "bold"} if code == "1" else {"opacity": "0.6"})
            elif code in COLORS or code == "39":
                style["fill"] = COLORS.get(code, TEXT)
        if text:
            attributes = "".join(f' {name}="{value}"' for name, value in style.items())
            yield f"<tspan{attributes}>{html.escape(text)}</tspan>"


def draw(screen):
    lines, style = screen.splitlines()[:-1], {}
    while not re.sub(r"\x1b\[[\d;]*m", "", lines[-1]).strip():
        lines.pop()
    width, height = round(COLUMNS * CELL), (len(lines) + 1) * LINE
    rows = [f'<text x="16" y="{(number + 1) * LINE + 4}">{"".join(spans(line, style))}</text>'
            for number, line in enumerate(lines)]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="monospace" '
        f'font-size="14" fill="{TEXT}" xml:space="preserve">',
        f'<rect width="{width}" height="{height}" rx="6" fill="#0d1117"/>', *rows, "</svg>\n"])


def main():
    scene = Scene()
    try:
        picture = draw(play(scene))
    finally:
        scene.close()
    with open(sys.argv[1], "w") as file:
        file.write(picture)


main()
