"""What agents do while their mount's server is killed again and again. Each checks its own results."""
import errno
import mmap
import os
import random
import subprocess

from support import puppet

LARGEST = 1 << 18


def until(end):
    count = 0
    while count == 0 or not os.path.exists(end):
        yield count
        count += 1


def left_in(directory):
    return {entry.name: None if entry.is_dir() else puppet.read(entry.path) for entry in os.scandir(directory)}


def sh(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}: exit {done.returncode}: {done.stderr}"
    return done.stdout


def exercise_one_file(end, seed):
    """Writes, appends, cuts and maps one file, and compares it with a copy in memory."""
    chance, model = random.Random(seed), bytearray()
    fd, appender = os.open("exercised", os.O_RDWR | os.O_CREAT), os.open("exercised", os.O_WRONLY | os.O_APPEND)
    for count in until(end):
        at, data = chance.randint(0, min(len(model), LARGEST)), chance.randbytes(chance.randint(1, 40000))
        kind = chance.choice(["write", "append", "cut", "map", "read"])
        if kind == "write":
            assert os.pwrite(fd, data, at) == len(data)
            model[at:at + len(data)] = data
        elif kind == "append":
            assert os.write(appender, data) == len(data)
            model += data
        elif kind == "cut":
            os.ftruncate(fd, at)
            del model[at:]
        elif kind == "map" and model:
            data = data[:len(model) - at]
            with mmap.mmap(fd, len(model)) as mapped:
                mapped[at:at + len(data)] = model[at:at + len(data)] = data
                mapped.flush()
        else:
            with open("exercised", "rb") as file:
                assert file.read() == model, f"after {count} operations"
    os.close(fd)
    os.close(appender)
    return count + 1


def run_fsx(end, program):
    for count in until(end):
        sh(f"mkdir -p out && {program} -q -N 1000 -S {count + 1} -P out fsx-file")
    return count + 1


def build(end):
    for count in until(end):
        source = f"int main(void) {{ return {count % 100}; }}"
        assert sh(f"mkdir -p out/build && cd out/build && echo '{source}' > main.c && cc -c main.c && "
                  "cc -o main main.o && { ./main; echo $?; } && cd .. && rm -r build") == f"{count % 100}\n"
    return count + 1


def commit(end):
    for count in until(end):
        sh(f"echo {count} >> journal.txt && git add -A && git commit -qm 'commit {count}'")
        assert sh("git show --format= --name-only") == "journal.txt\n"
    return count + 1


def race(end, name):
    """Tries to append to each of a row of files, as a rival does. Returns the numbers of those that it got."""
    won = []
    for count in until(end):
        try:
            with open(f"race/{count % 500}", "a") as file:
                file.write(f"{name} {count}\n")
            won.append(count)
        except OSError as error:
            assert error.errno == errno.EBUSY, error
    return won
