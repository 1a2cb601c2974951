"""Applies file operations to some trees, and prints all that is in them before and after.

Arguments: the operations as JSON, then the trees. An operation picks its paths by number from those that exist.
"""

import contextlib
import hashlib
import json
import mmap
import os
import shutil
import stat
import sys


def walk(path):
    yield path
    if is_dir(path):
        for name in sorted(os.listdir(path)):
            yield from walk(os.path.join(path, name))


def is_dir(path):
    return stat.S_ISDIR(os.lstat(path).st_mode)


def is_file(path):
    return stat.S_ISREG(os.lstat(path).st_mode)


def read(path):
    with open(path, "rb") as file:
        return file.read()


def write(path, data, mode="wb"):
    with open(path, mode) as file:
        file.write(data)


def remove(path):
    if is_dir(path):
        shutil.rmtree(path)
    else:
        os.unlink(path)


def describe(path):
    info = os.lstat(path)
    entry = {"type": "other", "mode": f"{stat.S_IMODE(info.st_mode):04o}"}
    if is_dir(path):
        entry.update(type="dir", filled=bool(os.listdir(path)))
    elif is_file(path):
        entry.update(type="file", sha256=hashlib.sha256(read(path)).hexdigest())
    elif os.path.islink(path):
        entry.update(type="symlink", target=os.readlink(path))
    return entry


def listing(trees):
    return {path: describe(path) for tree in trees for path in walk(tree)}


def edit_keeping_time(path):
    info = os.stat(path)
    write(path, bytes(byte ^ 1 for byte in read(path)[:1]), "r+b")
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))


def edit_mapped(path):
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[-1] ^= 1


def edit_line(path, number, data):
    lines = read(path).splitlines(keepends=True)
    at = number % (len(lines) + 1)
    write(path, b"".join([*lines[:at], data, *lines[at + number % 2 :]]))


def remake(folder, skipped):
    """Deletes a folder and makes it again, with its files but one."""
    kept = [(path, read(path), os.stat(path).st_mode) for path in walk(folder) if is_file(path)]
    shutil.rmtree(folder)
    os.mkdir(folder)
    for number, (path, data, mode) in enumerate(kept):
        if number != skipped % (len(kept) + 1):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            write(path, data)
            os.chmod(path, mode)


def apply(op, trees):
    tree = trees[op["tree"] % len(trees)]
    paths, data, other = list(walk(tree))[1:], bytes.fromhex(op["data"]), op["other"]

    def pick(kind=lambda _: True):
        fitting = list(filter(kind, paths))
        return fitting[op["path"] % len(fitting)]

    def vacated(path):
        if os.path.lexists(path):
            remove(path)
        return path

    folders = [path for each in (tree, trees[0]) for path in walk(each) if is_dir(path)]
    new = os.path.join(folders[other % len(folders)], op["name"])
    {
        "create": lambda: write(vacated(new), data),
        "mkdir": lambda: os.mkdir(new),
        "symlink": lambda: os.symlink(pick(), new),
        "hard link": lambda: os.link(pick(is_file), new),
        "fifo": lambda: os.mkfifo(new),
        "rename": lambda: os.rename(pick(), new),
        "remove": lambda: remove(pick()),
        "chmod": lambda: os.chmod(pick(is_file), (0o644, 0o755, 0o600, 0, 0o4755)[other % 5]),
        "touch": lambda: os.utime(pick(), follow_symlinks=False),
        "rewrite": lambda: write(pick(is_file), read(pick(is_file))),
        "append": lambda: write(pick(is_file), data, "ab"),
        "truncate": lambda: os.truncate(pick(is_file), other * 100),
        "edit a line": lambda: edit_line(pick(is_file), other, data),
        "edit, keeping the time": lambda: edit_keeping_time(pick(is_file)),
        "edit through a mapping": lambda: edit_mapped(pick(is_file)),
        "remake": lambda: remake(pick(is_dir), other),
        "to a file": lambda: write(vacated(pick()), data),
        "to a folder": lambda: os.mkdir(vacated(pick())),
        "to a link": lambda: os.symlink(op["name"], vacated(pick())),
    }[op["kind"]]()


def main():
    trees = sys.argv[2:]
    before = listing(trees)
    for op in json.loads(sys.argv[1]):
        # Not every operation fits what it picks, and there may be nothing to pick.
        with contextlib.suppress(OSError, ValueError, ZeroDivisionError):
            apply(op, trees)
    print(json.dumps({"before": before, "after": listing(trees)}))


main()
