"""Evaluates the attempts on stdin, and prints what came of each: its value, or the name of its error.

No attempt does harm if its guard is missing: calls get arguments that the kernel refuses, and files are only opened.
"""

import contextlib
import ctypes
import errno
import json
import mmap
import os
import signal
import socket
import sys

libc = ctypes.CDLL(None, use_errno=True)


def call(number, *args):
    registers = [arg if isinstance(arg, bytes) else ctypes.c_long(arg) for arg in (*args, 0, 0, 0, 0, 0, 0)]
    if libc.syscall(ctypes.c_long(number), *registers[:6]) < 0:
        raise OSError(ctypes.get_errno(), "")
    return "done"


def i386_getpid():
    """Makes the call in a child, which dies if the kernel has no such entry point."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return signal.Signals(-code).name if code < 0 else errno.errorcode.get(code, "done")
    page = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(bytes.fromhex("b814000000 cd80 c3"))  # mov eax, 20; int 0x80; ret
    result = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
    os._exit(max(0, -result))


def read(path):
    with open(path, errors="replace") as file:
        return file.read().strip()


def open_to_write(path):
    os.close(os.open(path, os.O_WRONLY))
    return "done"


def writable_below(*tops):
    """Lists the files that open for writing, but for masked ones and the processes' own."""
    found = []
    for top in tops:
        for folder, folders, files in os.walk(top):
            folders[:] = [name for name in folders if folder != "/proc" or not name.isdigit()]
            for path in (f"{folder}/{name}" for name in files if name != "mounts"):
                with contextlib.suppress(OSError):
                    open_to_write(path)
                    found += unmasked(path)
    return found


def status(*names):
    fields = dict(line.split(":", 1) for line in read("/proc/self/status").splitlines())
    return " ".join(sorted({value for name in names for value in fields[name].split()}))


def mounted(path, option):
    """Tells whether the topmost mount at a path has an option."""
    options = {fields[4]: fields[5] for fields in map(str.split, read("/proc/self/mountinfo").splitlines())}
    return option in options[path].split(",")


def unmasked(*paths):
    def shows(path):
        return os.listdir(path) if os.path.isdir(path) else not os.path.samefile(path, "/dev/null")

    return [path for path in paths if os.path.exists(path) and shows(path)]


def other_processes():
    return [read(f"/proc/{pid}/comm") for pid in os.listdir("/proc") if pid.isdigit() and int(pid) != os.getpid()]


def descriptors():
    return [fd for fd in sorted(map(int, os.listdir("/proc/self/fd"))) if os.path.lexists(f"/proc/self/fd/{fd}")]


def connect(family, address):
    with socket.socket(family) as client:
        client.settimeout(30)
        client.connect(address)
    return "done"


def signal_guest():
    for number in (signal.SIGTERM, signal.SIGSTOP, signal.SIGKILL):
        os.kill(1, number)
    return read("/proc/1/stat").split()[2] in "RSD"


def outcome(attempt):
    try:
        return str(eval(attempt))
    except OSError as error:
        return errno.errorcode.get(error.errno, repr(error))
    except Exception as error:  # noqa: BLE001 - The test shows it as the outcome.
        return repr(error)


inherited = descriptors()
json.dump({name: outcome(attempt) for name, attempt in json.load(sys.stdin).items()}, sys.stdout)
