"""Prints the markers that it finds. With "leave" or "hold" it leaves them first, and with "hold" it then stays."""

import builtins
import contextlib
import ctypes
import json
import os
import re
import resource
import socket
import subprocess
import sys

KEY, PORT, ABSTRACT, QUEUE, IPC_CREAT = 0x6875, 18765, "\0marker", b"/marker", 0o1000
FOLDERS = ["/tmp", "/var/tmp", "/home/user", "/output", "/dev/shm"] + (["/", "/etc"] if os.getuid() == 0 else [])
libc = ctypes.CDLL(None)


def leave():
    for folder in FOLDERS:
        open(f"{folder}/marker", "w").close()
    if os.getuid() == 0:
        with open(json.__file__, "a") as module:
            module.write("# marker")
        os.remove("/usr/bin/yes")
        # A forked interpreter's program is a file of its template, which must refuse this.
        with contextlib.suppress(OSError):
            os.utime("/proc/self/exe", (KEY, KEY))
        os.utime(sys.executable, (KEY, KEY))
    libc.shmget(KEY, 1, IPC_CREAT | 0o666)
    libc.semget(KEY, 1, IPC_CREAT | 0o666)
    libc.msgget(KEY, IPC_CREAT | 0o666)
    libc.mq_open(QUEUE, os.O_CREAT, 0o666, None)
    listeners = [socket.create_server(("127.0.0.1", PORT)), socket.create_server(ABSTRACT, family=socket.AF_UNIX)]
    subprocess.Popen(["sleep", "600"], pass_fds=[each.fileno() for each in listeners], start_new_session=True)
    builtins.marker = sys.marker = os.environ["MARKER"] = "1"
    resource.setrlimit(resource.RLIMIT_NOFILE, (99, 99))


def content(path):
    with open(path) as file:
        return file.read()


def listening(family, address):
    with socket.socket(family) as client:
        return client.connect_ex(address) == 0


def secret_in_memory():
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        for region in content("/proc/self/maps").splitlines():
            if " rw" in region:
                start, end = (int(address, 16) for address in region.split()[0].split("-"))
                memory.seek(start)
                if re.search(rb"secret-[A-Z2-7]{26}", memory.read(end - start)):
                    return True
    return False


def look():
    found = {f"file in {folder}": os.path.exists(f"{folder}/marker") for folder in FOLDERS}
    if os.getuid() == 0:
        found["changed module"] = content(json.__file__).endswith("# marker")
        found["deleted program"] = not os.path.exists("/usr/bin/yes")
        found["interpreter's file"] = KEY in (os.stat("/proc/self/exe").st_mtime, os.stat(sys.executable).st_mtime)
    return found | {
        "shared memory": libc.shmget(KEY, 0, 0) >= 0,
        "semaphore": libc.semget(KEY, 0, 0) >= 0,
        "message queue": libc.msgget(KEY, 0) >= 0,
        "POSIX queue": libc.mq_open(QUEUE, os.O_RDONLY) >= 0,
        "port": listening(socket.AF_INET, ("127.0.0.1", PORT)),
        "abstract socket": listening(socket.AF_UNIX, ABSTRACT),
        "process": any(int(pid) not in (1, os.getpid()) for pid in os.listdir("/proc") if pid.isdigit()),
        "builtins": hasattr(builtins, "marker"),
        "module": hasattr(sys, "marker"),
        "environment": "MARKER" in os.environ,
        "limit": resource.getrlimit(resource.RLIMIT_NOFILE)[1] == 99,
        "memory": secret_in_memory(),
    }


if sys.argv[1] != "look":
    leave()
json.dump(look(), sys.stdout)
if sys.argv[1] == "hold":
    subprocess.run(["sleep", "601"], check=True)
