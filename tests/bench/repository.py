"""The generated repository and archive that the benchmark works on."""
import os
import random

from support import puppet

WORDS = "alpha beta gamma delta value index buffer return static struct const result error length".split()
FILES_PER_DIRECTORY = 20
PROGRAMS = 24


def fill(root, count):
    """`count` text files of 0.2 to 4 KB, three directories deep."""
    generator = random.Random(1)
    texts = [" ".join(generator.choices(WORDS, k=generator.randint(30, 600))) + "\n" for _ in range(500)]
    for number in range(count):
        folder = number // FILES_PER_DIRECTORY
        directory = f"{root}/part{folder // 100}/module{folder // 10 % 10}/unit{folder % 10}"
        os.makedirs(directory, exist_ok=True)
        puppet.write(f"{directory}/file{number % FILES_PER_DIRECTORY}.txt", f"{number} {generator.choice(texts)}")


def add_c_sources(root):
    os.makedirs(root + "/c/include")
    for number in range(PROGRAMS):
        puppet.write(f"{root}/c/include/h{number}.h", f"#pragma once\nint f{number}(int);\n")
        includes = "".join(f'#include "h{other}.h"\n' for other in range(PROGRAMS))
        puppet.write(f"{root}/c/p{number}.c", f"#include <stdio.h>\n{includes}"
                     f'int f{number}(int n) {{ while (n--) printf("%d", n); return f0(n); }}\n')


def generate(scene, name, count):
    root = scene.path(name)
    fill(root + "/code", count)
    add_c_sources(root)
    puppet.write(root + "/.gitignore", "out/\n*.log\n*.o\n")
    scene.sh("git init -q && git config gc.auto 0 && git add . && git commit -qm start && git gc -q", root,
             timeout=1800)
    return root


def generate_archive(scene, count):
    fill(scene.path("archive"), count)
    scene.sh("tar cf ../archive.tar . && rm -r ../archive", scene.path("archive"))
    return scene.path("archive.tar")
