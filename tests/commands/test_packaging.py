"""What is installed, and that the manuals and completions keep up with --help."""
import glob
import os
import re
import shlex

import pytest

from support import puppet
from support.scene import AXISFS, PROJECT

SOURCES = PROJECT + "/scripts/packaging/"
COMPLETE = {
    "bash": "bash -c 'source {source}; read -ra COMP_WORDS <<<\"$0\"; [[ $0 == *\\  ]] && COMP_WORDS+=(\"\");"
            " COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _axisfs; printf \"%s\\n\" \"${{COMPREPLY[@]}}\"' {line}",
    "fish": "fish -c 'source {source}; complete -C $argv[1]' {line} | cut -f1",
    # zsh completes only in a terminal. The widget prints what it would have offered.
    "zsh": "zsh -f {script} {line} | tr -d '\\r' | sed -n 's/.*OFFER://p'",
}
ZSH_SCRIPT = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'source ~/setup.zsh'
zpty -w -n shell "$1"$'\t'
zpty -r shell output '*FINISHED*'
print -r -- $output
"""
ZSH_SETUP = r"""
fpath=(~/functions $fpath)
autoload compinit && compinit -u -D
compadd() {
    local -a found
    [[ ${@[1,(i)(-|--)]} == *-[OAD]\ * ]] || { builtin compadd -A found "$@"; print -rl -- '' OFFER:$^found }
    builtin compadd "$@"
}
finish() { print FINISHED; exit }
comppostfuncs=(finish)
"""


def make(scene, *arguments):
    """Runs make on a copy of the program under test, which it must not build again."""
    scene.sh(f"mkdir -p build && cp {AXISFS} build/", scene.directory)
    return scene.sh(shlex.join(["make", "-s", "-o", scene.path("build/axisfs"), "BUILD=" + scene.path("build"),
                                *arguments]), PROJECT)


def files_in(directory):
    return {os.path.relpath(os.path.join(parent, name), directory)
            for parent, _, names in os.walk(directory) for name in names}


def long_options(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))


@pytest.fixture
def options(scene):
    """Command -> its options, as --help has them."""
    commands = re.findall(r"^  (\w+)  ", scene.sh("axisfs --help"), re.M)
    assert {"run", "hook"} < set(commands)
    return {command: long_options(scene.sh(f"axisfs {command} --help").split("Options:")[1]) for command in commands}


def offered(scene, shell, line):
    os.makedirs(scene.path("functions"), exist_ok=True)
    puppet.write(scene.path("functions/_axisfs"), puppet.read(SOURCES + "axisfs.zsh"))
    puppet.write(scene.path("setup.zsh"), ZSH_SETUP)
    puppet.write(scene.path("complete.zsh"), ZSH_SCRIPT)
    return set(scene.sh(COMPLETE[shell].format(source=SOURCES + "axisfs." + shell, script=scene.path("complete.zsh"),
                                               line=shlex.quote(line))).split())


def test_uninstall_removes_just_what_install_added(scene):
    places = ["DESTDIR=" + scene.path("a root"), "PREFIX=/opt/x"]
    prefix = scene.path("a root/opt/x")
    os.makedirs(prefix + "/bin")
    puppet.write(prefix + "/bin/other", "")
    make(scene, "install", *places)
    assert files_in(prefix) >= {"bin/axisfs", "share/man/man1/axisfs.1", "share/bash-completion/completions/axisfs",
                                "share/zsh/site-functions/_axisfs", "share/fish/vendor_completions.d/axisfs.fish"}
    version = scene.sh(shlex.join([prefix + "/bin/axisfs", "--version"])).strip()
    assert version in puppet.read(prefix + "/share/man/man1/axisfs.1")
    make(scene, "uninstall", *places)
    assert files_in(scene.path("a root")) == {"opt/x/bin/other"}
    assert not os.path.exists(prefix + "/share/doc/axisfs")


def test_the_package(scene):
    make(scene, "deb")
    version, machine = scene.sh("axisfs --version").split()[1], scene.sh("dpkg --print-architecture").strip()
    [package] = glob.glob(scene.path("build/*.deb"))
    assert os.path.basename(package) == f"axisfs_{version}_{machine}.deb"
    depends = {item.split()[0] for item in scene.sh(f"dpkg-deb -f {package} Depends").split(",")}
    assert depends > {"fuse3", "git", "libc6", "libsqlite3-0", "libncursesw6"}
    scene.sh(f"dpkg-deb -x {package} unpacked && unpacked/usr/bin/axisfs --version", scene.directory)
    assert files_in(scene.path("unpacked/usr/share")) > {"man/man1/axisfs.1.gz", "zsh/vendor-completions/_axisfs"}
    scene.sh(f"lintian --fail-on error {package} >&2")


def test_the_manuals_have_every_command_and_option(scene, options):
    page = scene.run(f"LC_ALL=C MANWIDTH=200 man --warnings -l {SOURCES}axisfs.1")
    assert page.stderr == ""
    in_man = re.findall(r"^   axisfs (\w+)(.*?)(?=^   axisfs |^\S)", page.stdout, re.M | re.S)
    assert {command: long_options(text) | {"--help"} for command, text in in_man} == options
    reference = puppet.read(PROJECT + "/docs/commands.md")
    usages = re.findall(r"^## (\w+)\n\n```\n(axisfs .*)", reference, re.M)
    assert {command: long_options(text) | {"--help"} for command, text in usages} == options


@pytest.mark.parametrize("shell", COMPLETE)
def test_the_completions_have_every_command_and_option(scene, options, shell):
    assert {word for word in offered(scene, shell, "axisfs ") if word[0] != "-"} == set(options)
    for command, wanted in options.items():
        assert offered(scene, shell, f"axisfs {command} --") - {"--"} == wanted, command
    assert offered(scene, shell, "axisfs hook g") == {"gemini"}
    scene.mount("alice").write("README")
    assert offered(scene, shell, "axisfs unlock --holder a") == {"alice"}
    assert offered(scene, shell, "axisfs discard --agent a") == {"alice"}
    assert offered(scene, shell, "axisfs commit --branch m") == {"main"}


def test_help_and_wrong_usage(scene, options):
    for command, names in options.items():
        text = scene.sh(f"axisfs {command} --help")
        assert text == scene.sh(f"axisfs {command} -h") == scene.sh(f"axisfs help {command}")
        assert long_options(text.splitlines()[0]) | {"--help"} == names - {"--option", "--message"}
        done = scene.run(f"axisfs {command} --nonsense")
        assert (done.returncode, done.stdout) == (2, "")
        assert done.stderr == f"axisfs: Unknown option --nonsense. See: axisfs {command} --help\n"
    for wrong in ["", "nonsense", "help nonsense", "hook", "hook vim", "wait", "wait --timeout 5 a", "watch x",
                  "lock --wait soon a", "unlock", "unlock --all a", "unlock --holder ''"]:
        done = scene.run("axisfs " + wrong)
        assert (done.returncode, done.stdout) == (2, "") and "--help" in done.stderr, wrong
