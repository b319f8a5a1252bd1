"""The generated repository and archive that the benchmark works on."""
import json
import os
import random
import subprocess

from support import puppet

WORDS = "alpha beta gamma delta value index buffer return static struct const result error length".split()
FILES_PER_DIRECTORY = 20
PROGRAMS, MODULES = 24, 300
PACKAGES = ["typescript@5.6.3", "eslint@9.15.0", "express@4.21.2", "lodash@4.17.21"]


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


def add_packages(scene, root):
    """A TypeScript project in web/, whose dependencies are in the cache ~/npm. This needs the registry."""
    os.makedirs(root + "/web/src")
    for number in range(MODULES):
        imports = "".join(f'import {{ f{other} }} from "./m{other}";\n' for other in range(max(number - 5, 0), number))
        puppet.write(f"{root}/web/src/m{number}.ts",
                     f"{imports}export function f{number}(a: number[]): string[] {{ return a.map(n => `${{n}}`); }}\n")
    puppet.write(root + "/web/tsconfig.json", json.dumps({"compilerOptions": {"outDir": "out", "target": "es2020"},
                                                          "include": ["src"]}))
    puppet.write(root + "/web/.gitignore", "node_modules/\n")
    puppet.write(root + "/web/package.json", "{}\n")
    # Without the addresses in its lock file, npm ci would have to ask the registry for them.
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--cache", scene.path("npm"),
                    "--omit-lockfile-registry-resolved=false", *PACKAGES], cwd=root + "/web", check=True)
    scene.sh("rm -r web/node_modules && git add web && git commit -qm web", root)


def add_other_branch(scene, root, count):
    scene.sh(f"git switch -qc other && git ls-files code | tail -n {count} | xargs sed -i s/^/other/ && "
             "git commit -qam other && git switch -q main && git gc -q", root)


def generate_archive(scene, count):
    fill(scene.path("archive"), count)
    scene.sh("tar cf ../archive.tar . && rm -r ../archive", scene.path("archive"))
    return scene.path("archive.tar")
