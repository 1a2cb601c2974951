"""Takes a forked interpreter into its sandbox. phase.c does the same for a program that is started."""

from __future__ import annotations

import _socket
import ctypes
import os
import resource
import struct

# Events and stages, as in wire.h.
READY, FAILED, EXITED = 1, 2, 3
STAGE_FORK, STAGE_WORKDIR = 0, 4

ALL_CHILDREN = 0x40000000
CLONE_NEWCGROUP = 0x02000000
PR_SET_DUMPABLE, PR_SET_KEEPCAPS, PR_CAPBSET_READ, PR_CAPBSET_DROP = 4, 8, 23, 24
CAPABILITY_VERSION = 0x20080522
SET_MODE_FILTER, NEW_LISTENER = 1, 8
NAMESPACES = 5
LONGEST_MESSAGE = 128 << 10


def send(events: _socket.socket, kind: int, value: int = 0, stage: int = 0, descriptor: int | None = None) -> bool:
    rights = [] if descriptor is None else [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", descriptor))]
    try:
        events.sendmsg([struct.pack("iii", kind, value, stage)], rights)
    except OSError:
        return False
    return True


def receive(source: _socket.socket) -> tuple[bytes, list[int]]:
    message, control, _, _ = source.recvmsg(LONGEST_MESSAGE, 256)
    return message, [descriptor for _, _, data in control for descriptor in memoryview(data).cast("i")]


def close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), "confine a forked interpreter")
    return result


class Kernel:
    """The calls that module os lacks, looked up once."""

    def __init__(self, seccomp_number: int) -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        self.libc, self.seccomp_number = libc, seccomp_number
        self.setns, self.unshare, self.capset = libc.setns, libc.unshare, libc.capset
        self.prctl, self.syscall = libc.prctl, libc.syscall
        self.prctl.argtypes = [ctypes.c_int, *4 * [ctypes.c_ulong]]
        self.syscall.argtypes = 3 * [ctypes.c_long] + [ctypes.c_char_p]
        self.capabilities = [number for number in range(64) if self.prctl(PR_CAPBSET_READ, number, 0, 0, 0) == 1]

    def limit_stack(self, size: int) -> None:
        """Give later children the stacks that exec under this limit would."""
        _, hard = resource.getrlimit(resource.RLIMIT_STACK)
        size = size if hard == resource.RLIM_INFINITY else min(size, hard)
        resource.setrlimit(resource.RLIMIT_STACK, (size, hard))
        if hasattr(self.libc, "gnu_get_libc_version"):  # It read the size of threads' stacks from the limit, at its start.
            attributes = ctypes.create_string_buffer(128)
            self.libc.pthread_attr_init(attributes)
            self.libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(size))
            self.libc.pthread_setattr_default_np(attributes)

    def adopt_pid_namespace(self, descriptor: int) -> None:
        """Have the next child born there."""
        checked(self.setns(descriptor, 0))


class Confinement:
    """What a request asks for. It is worked out once and before the fork, after which each written page costs a copy."""

    def __init__(self, kernel: Kernel, message: bytes) -> None:
        identity, capabilities, stack, program = message.split(b" ", 3)
        kernel.limit_stack(int(stack))
        keep = int(capabilities)
        self.kernel, self.message, self.id = kernel, message, int(identity)
        self.dropped = [number for number in kernel.capabilities if not keep >> number & 1]
        self.header = struct.pack("Ii", CAPABILITY_VERSION, 0)
        self.sets = struct.pack("6I", keep & 0xFFFFFFFF, keep & 0xFFFFFFFF, 0, keep >> 32, keep >> 32, 0)
        self.program = ctypes.c_char_p(program)
        self.filter = struct.pack("HP", len(program) // 8, ctypes.c_void_p.from_buffer(self.program).value)

    def enter(self, events: _socket.socket, descriptors: list[int]) -> None:
        kernel = self.kernel
        try:
            for cgroup in descriptors[NAMESPACES:]:
                os.write(cgroup, b"0")
            for namespace in descriptors[1:NAMESPACES]:
                checked(kernel.setns(namespace, 0))
            close_all(descriptors)
            checked(kernel.unshare(CLONE_NEWCGROUP))
            os.setsid()
            # The bounding set goes first, while CAP_SETPCAP is held.
            for capability in self.dropped:
                checked(kernel.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0))
            os.setresgid(self.id, self.id, self.id)
            os.setresuid(self.id, self.id, self.id)
            checked(kernel.capset(self.header, self.sets))
            # A change of ids clears this, and only exec would set it again. Without it /proc/self belongs to root.
            checked(kernel.prctl(PR_SET_DUMPABLE, 1, 0, 0, 0))
            listener = checked(kernel.syscall(kernel.seccomp_number, SET_MODE_FILTER, NEW_LISTENER, self.filter))
        except OSError as error:
            send(events, FAILED, error.errno or 0, STAGE_FORK)
            os._exit(127)
        if not send(events, READY, descriptor=listener) and not (send(events, READY, listener) and events.recv(1)):
            os._exit(127)


def await_job(events: _socket.socket) -> tuple[list[str], list[str]]:
    """Take over the job's streams and working directory, close all else, and return its arguments and variables."""
    message, streams = receive(events)
    if not message:
        os._exit(127)
    workdir, count, *rest = os.fsdecode(message).split("\0")
    try:
        os.chdir(workdir)
    except OSError as error:
        send(events, FAILED, error.errno or 0, STAGE_WORKDIR)
        os._exit(127)
    # A fourth and a fifth stream take the numbers of the listener and the events.
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    # The host has counted the descriptors, so none is past the last of these.
    os.closerange(len(streams), max(events.detach(), *streams) + 1)
    return rest[: int(count)], rest[int(count) :]
