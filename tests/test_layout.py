"""The source keeps to the order of folders that docs/how-it-works.md gives."""
import os
import pathlib
import re

from support.scene import PROJECT

ROOT = pathlib.Path(PROJECT)
GATEKEEPERS = ("lockdb/", "fs/gate/")
STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|/\*.*?\*/|//[^\n]*', re.S)


def documented_folders():
    section = (ROOT / "docs/how-it-works.md").read_text().split("\n## The source\n")[1].split("\n## ")[0]
    return re.findall(r"(?m)^\| `((?:lockdb|fs)/(?:[\w/]+/)?)` \|", section)


def sources():
    """Path -> the code, without its comments."""
    found = {str(path.relative_to(ROOT)): STRING_OR_COMMENT.sub(r"\1", path.read_text())
             for top in ("lockdb", "fs") for path in sorted((ROOT / top).rglob("*.[ch]"))}
    assert found
    return found


def folder_of(path, folders):
    """The innermost of `folders` around the path, or None."""
    return max((folder for folder in folders if path.startswith(folder)), key=len, default=None)


def includes(path, code):
    """The project's own headers, however they are spelt."""
    for name in re.findall(r'(?m)^\s*#\s*include\s*["<](.+?)[">]', code):
        places = [place for place in (ROOT / os.path.dirname(path) / name, ROOT / name) if place.exists()]
        if places:
            yield os.path.relpath(places[0], ROOT)


def test_the_table_lists_the_folders_that_there_are():
    folders = documented_folders()
    assert {os.path.dirname(path) for path in sources() if not folder_of(path, folders)} == set()
    assert sorted(folders) == sorted({folder_of(path, folders) for path in sources()})


def test_a_folder_includes_only_from_those_above_it():
    folders = documented_folders()
    rank = {path: folders.index(folder_of(path, folders)) for path in sources() if folder_of(path, folders)}
    edges = [(path, header) for path, code in sources().items() for header in includes(path, code)]
    assert edges
    wrong = [f"{path} includes {header}" for path, header in edges
             if path not in rank or header not in rank or rank[header] > rank[path]]
    assert not wrong, "\n".join(wrong)


def test_only_the_gate_enters_the_critical_section():
    users = [path for path, code in sources().items() if re.search(r"\blockdb_(enter|leave)\w*", code)]
    assert any(path.startswith("fs/gate/") for path in users), "the functions have other names now"
    assert [path for path in users if not path.startswith(GATEKEEPERS)] == []
