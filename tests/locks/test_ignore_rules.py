"""Random rules exempt exactly the files that git ignores. AXISFS_IGNORE_SEEDS sets how many seeds are tried."""
import os
import random
import re

import pytest

SEEDS = range(int(os.environ.get("AXISFS_IGNORE_SEEDS", 2)))
DIRECTORIES = ["a", "b", "ab", "a b", "é", "[a]", "a.o"]
NAMES = ["c", "ac", "C", "c.o", "a.c", "c ", " c", "#c", "!c", "c*", "c?", "[c", "c]", "c\\", "-", "1", "ü", "c\r", "^"]
PIECES = ["*", "*", "*", "**", "**", "***", "?", "??", "a", "b", "c", ".o", "[a-c]", "[!a]", "[^c]", "[]c]",
          "[a-]", "[[:alpha:]]", "[[:digit:][:upper:]]", "[[:space:]]", "[[:bad:]]", "[\\]]", "[",
          "]", "\\", "\\*", "\\?", "\\[", "\\ ", "\\#", "\\!", "\\c", "\\/", "[é]", " ", "#", "!"]
# The rules that docs/limits.md lists as read differently.
ODD_RULE = re.compile(r"\[([^]]|\\]|(?<=\[)]|(?<=:)])*(/.*]|\[[.=]|-[^]c])|\*\*\\/|[^/*]\*\*+/")


def some_part(chance):
    if chance.random() < 0.35:
        return chance.choice(DIRECTORIES + NAMES)
    return "".join(chance.choices(PIECES, k=chance.choice([1, 1, 1, 2, 2, 3])))


def some_rules(chance, most):
    def maybe(text, odds):
        return text if chance.random() < odds else ""
    lines = [maybe("!", 0.3) + maybe("/", 0.2) +
             "/".join(some_part(chance) for _ in range(chance.choice([1, 1, 1, 2, 2, 3]))) +
             maybe("/", 0.15) + maybe("  ", 0.1) for _ in range(chance.randint(1, most))]
    ending = chance.choice(["\n", "\n", "\r\n"])
    return maybe("\ufeff", 0.2) + ending.join(line for line in lines if not ODD_RULE.search(line)) + maybe(ending, 0.8)


def some_paths(chance, top, count):
    return {os.path.join(top, *chance.choices(DIRECTORIES, k=chance.randint(0, 3)), chance.choice(NAMES))
            for _ in range(count)}


def put(root, path, text):
    path = os.path.join(root, path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(text.encode())


def git_with_paths(scene, command, paths):
    put(scene.directory, "paths", "".join(path + "\0" for path in paths))
    done = scene.run(f"git {command} <../paths >../answer")
    assert done.returncode in (0, 1) and not done.stderr, done.stderr
    with open(scene.path("answer"), "rb") as answer:
        return set(answer.read().decode().split("\0")[:-1])


def assert_exempt(scene, paths, ignored, rules):
    alice = scene.mount("alice")
    alice.execute("for path in paths:\n with open(path, 'a') as file: file.write('x')", paths=paths)
    exempt = paths - set(alice.locks())
    wrong = {path: {file: text for file, text in rules.items()
                    if ('/' + path).startswith(os.path.join('/', os.path.dirname(file), ''))}
             for path in sorted(exempt ^ ignored)[:3]}
    assert not wrong, f"git ignores {ignored & set(wrong)}: {wrong}"
    print(f"{len(paths)} paths, {len(ignored)} ignored")


@pytest.mark.parametrize("seed", SEEDS)
def test_gitignore(scene, seed):
    chance = random.Random(seed)
    paths, rules = set(), {}
    for top in map("case{}".format, range(60)):
        paths |= some_paths(chance, top, 30)
        for directory in (top, *(f"{top}/{name}" for name in chance.sample(DIRECTORIES, 2))):
            rules[directory + "/.gitignore"] = some_rules(chance, 8)
    # The last line keeps one broad rule from deciding every case.
    for file in (".gitignore", ".git/info/exclude", "../global"):
        rules[file] = some_rules(chance, 4) + "\n!/case*/\n"
    for path, text in {**dict.fromkeys(paths, ""), **rules}.items():
        put(scene.repo, path, text)
    scene.sh("git config core.excludesFile '~/global'")
    tracked = set(chance.sample(sorted(paths), 100))
    git_with_paths(scene, "update-index --add -z --stdin", tracked)
    # Looking at the index itself, check-ignore would take a name such as "c*" for a pattern.
    ignored = git_with_paths(scene, "check-ignore --no-index -z --stdin", paths) - tracked
    assert ignored and ignored != paths
    assert_exempt(scene, paths, ignored, rules)


@pytest.mark.parametrize("seed", SEEDS)
def test_axisignore(scene, seed):
    chance = random.Random(f"axis {seed}")
    paths = some_paths(chance, "", 600)
    rules = {".gitignore": some_rules(chance, 30)}
    for path, text in {**dict.fromkeys(paths, ""), **rules}.items():
        put(scene.repo, path, text)
    ignored = git_with_paths(scene, "check-ignore -z --stdin", paths)
    os.rename(scene.repo + "/.gitignore", scene.repo + "/.axisignore")
    assert_exempt(scene, paths, ignored, rules)
