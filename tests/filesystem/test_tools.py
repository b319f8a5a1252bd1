"""Real programs, which between them save a file in every way there is."""
import pytest

from support import puppet
from support.snapshot import snapshot

# Each leaves "edited" as the last line of README. $SOURCE lies outside the mount.
TOOLS = {
    "shell": "echo edited > README",
    "append": "echo edited >> README",
    "sed": "sed -i s/.*/edited/ README",
    "perl": "perl -i -pe 's/.+/edited/' README || exit; grep -q edited README",
    "vim": "vim -u NONE -N -i NONE -es -c '%s/.*/edited/' -c wq README",
    "rsync": 'rsync -I "$SOURCE" README',
    "rsync in place": 'rsync -I --inplace "$SOURCE" README',
    "cp": 'cp "$SOURCE" README',
    "cp -f": 'cp -f "$SOURCE" README',
    "mv": 'cp "$SOURCE" "$SOURCE.moved" && mv "$SOURCE.moved" README',
    "install": 'install -m 644 "$SOURCE" README',
    "dd": 'dd if="$SOURCE" of=README conv=notrunc',
    "tar": 'tar -C "${SOURCE%/*}" -c --transform s/source/README/ source | tar -x',
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_is_refused_by_name_and_else_takes_the_lock(scene, pair, tool):
    alice, bob = pair
    puppet.write(scene.path("source"), "edited\n")
    command = f"SOURCE={scene.path('source')}; {TOOLS[tool]}"
    alice.write("README")
    before = snapshot(scene)
    refused = bob.run(command)
    assert refused.returncode != 0
    assert refused.stderr.count("axisfs: README is locked by alice ") == 1, refused.stderr
    assert snapshot(scene)["README"] == before["README"]

    alice.unlock("README")
    bob.sh(command)
    assert scene.on_disk("README").endswith("edited\n")
    alice.assert_cannot_write("README", bob)
