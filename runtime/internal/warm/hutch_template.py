"""A warm Python that forks one child into each sandbox.

Its arguments are the number of the seccomp system call and the modules to preload. On descriptor 3 it says which
modules it has, and then takes requests: "ID CAPABILITIES STACK FILTER", with a socket for events, the sandbox's namespaces
and its cgroup files. It learns nothing of a job. The child is sent that on the event socket, once the host has found it confined.
"""

from __future__ import annotations

import _socket
import gc
import os
import sys

import hutch_confine
import hutch_main

# Cheap to keep, and what small programs mostly import.
COMMON = "bisect collections copy functools heapq itertools json math operator random re resource string typing"
OWN = ("hutch_confine", "hutch_main")


def preload(modules: list[str]) -> None:
    del sys.path[0]
    for name in OWN:
        del sys.modules[name]
    for name in COMMON.split() + modules:
        __import__(name)
    sys.stdout.flush()
    sys.stderr.flush()
    # A child's collector then leaves these objects alone, and their pages stay shared.
    gc.collect()
    gc.freeze()


def reap(child: int) -> tuple[int, int]:
    """Return the child's wait status and its peak resident set."""
    # With CLONE_PARENT a job can give this process children of its own, and its sandbox cannot end until they are reaped.
    while True:
        pid, status, usage = os.wait4(-1, hutch_confine.ALL_CHILDREN)
        if pid == child:
            return status, usage.ru_maxrss


def reap_strays() -> None:
    try:
        while True:
            os.waitpid(-1, hutch_confine.ALL_CHILDREN)
    except ChildProcessError:
        pass


def serve(control: _socket.socket, kernel: hutch_confine.Kernel) -> _socket.socket:
    """Return only in a child, with its event socket."""
    confinement = None
    while True:
        message, descriptors = hutch_confine.receive(control)
        if not message:
            os._exit(0)
        events = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET, 0, descriptors.pop(0))
        if confinement is None or confinement.message != message:
            confinement = hutch_confine.Confinement(kernel, message)
        kernel.adopt_pid_namespace(descriptors[0])
        child = os.fork()
        if child == 0:
            control.close()
            confinement.enter(events, descriptors)
            return events
        hutch_confine.close_all(descriptors)
        hutch_confine.send(events, hutch_confine.EXITED, *reap(child))
        events.close()
        reap_strays()


def main() -> tuple[str, dict[str, None]]:
    kernel = hutch_confine.Kernel(int(sys.argv[1]))
    control = _socket.socket(fileno=3)
    preload(sys.argv[2:])
    preloaded = dict.fromkeys(name for name in sys.modules if name != "__main__")
    control.send(" ".join({name.partition(".")[0] for name in preloaded}).encode())
    return hutch_main.become(*hutch_confine.await_job(serve(control, kernel))), preloaded


if __name__ == "__main__":
    # The job gets a __main__ of its own, and this one must not be freed meanwhile.
    TEMPLATE = sys.modules["__main__"]
    hutch_main.run(*main())
