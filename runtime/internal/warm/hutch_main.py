"""Runs a program in a forked interpreter as `python3 FILE` would, from __main__ to the exit code."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import _weakref
import atexit
import builtins
import ctypes
import gc
import io
import os
import sys
from _frozen_importlib_external import SourceFileLoader

FLUSH_FAILED = 120
BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
# Unlike os._exit, this flushes C's streams and runs its exit handlers.
C_EXIT = ctypes.PyDLL(None).exit


def become(argv: list[str], variables: list[str]) -> str:
    """Make the interpreter the job's own, and return its source's path."""
    for variable in variables:
        name, _, value = variable.partition("=")
        os.environ[name] = value
    sys.argv[:] = argv
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[1:] = argv
    sys.path.insert(0, os.path.dirname(argv[0]))
    reseed()
    return argv[0]


def reseed() -> None:
    # Module random reseeds itself in every fork. These do not.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].seed()
    if "multiprocessing.process" in sys.modules:
        sys.modules["multiprocessing.process"].current_process().authkey = os.urandom(32)
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"]).update(_name_sequence=None, tempdir=None)


def new_main(path: str) -> dict[str, object]:
    del sys.modules["__main__"]
    module = sys.modules["__main__"] = type(sys)("__main__")
    namespace = vars(module)
    namespace.update(__loader__=SourceFileLoader("__main__", path), __builtins__=builtins)
    if sys.version_info < (3, 14):  # Later ones compute it on demand, unless it is there.
        namespace["__annotations__"] = {}
    namespace.update(__file__=path, __cached__=None)
    return namespace


def run(path: str, preloaded: dict[str, None]) -> None:
    code: int | None = 0
    try:
        with io.FileIO(path) as file:
            source = file.readall()
        exec(compile(source, path, "exec", dont_inherit=True), new_main(path))  # noqa: S102 - It is the job.
    except BaseException as error:  # noqa: BLE001 - As the interpreter itself does.
        uncaught = [error]
    else:
        uncaught = []
    # Outside the handler, so that the hook sees no exception being handled.
    if uncaught:
        code = report(uncaught.pop())
    finish(code, preloaded)


def report(error: BaseException) -> int | None:
    """Print an uncaught exception, and return the exit code; None stands for death by SIGINT."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        print(error.code, file=sys.stderr)
        return 1
    traceback = error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error, traceback
    try:
        sys.excepthook(type(error), error, traceback)
    except SystemExit as stop:
        return report(stop)
    except BaseException as failure:  # noqa: BLE001 - As the interpreter itself does.
        print("Error in sys.excepthook:", file=sys.stderr)
        failure.__traceback__ = failure.__traceback__ and failure.__traceback__.tb_next
        sys.__excepthook__(type(failure), failure, failure.__traceback__)
        print("\nOriginal exception was:", file=sys.stderr)
        sys.__excepthook__(type(error), error, traceback)
    return None if isinstance(error, KeyboardInterrupt) else 1


def finish(code: int | None, preloaded: dict[str, None]) -> None:
    """Do what finalising does for the job's own objects. Freeing the preloaded ones too would copy every page."""
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    # Only the real thing stops daemon threads before their globals go.
    if _thread._count() and code is not None:
        raise SystemExit(code)
    flushed = flush_standard_streams()
    free_modules(own_modules(preloaded))
    flushed = flush_standard_streams() and flushed
    if code is None:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
        os.kill(os.getpid(), _signal.SIGINT)
    C_EXIT((code or 0) if flushed else FLUSH_FAILED)


def own_modules(preloaded: dict[str, None]) -> list[str]:
    """Name the modules that came after the template's. Even looking at an earlier name would copy its page."""
    last, names = next(reversed(preloaded)), []
    for name in reversed(sys.modules):
        if name == last:
            break
        if name not in preloaded:
            names.append(name)
    return names[::-1]


def flush_standard_streams() -> bool:
    flushed = True
    for stream in (sys.stdout, sys.stderr):
        try:
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()
        except Exception:  # noqa: BLE001 - The exit code tells.
            flushed = False
    return flushed


def flush_files() -> None:
    for each in gc.get_objects():
        if type(each) in BUFFERED:
            try:  # contextlib would be one more module in every job.
                each.flush()
            except (OSError, ValueError):
                pass


class Witness:
    """Lives as long as the namespace that it is put in."""

    def __init__(self, namespace: dict[str, object]) -> None:
        self.namespace = namespace
        namespace["__witness__"] = self


def free_modules(names: list[str]) -> None:
    # The collector may close a file before the buffer that lies over it.
    flush_files()
    for name in ("last_type", "last_value", "last_traceback"):
        vars(sys).pop(name, None)
    modules = [sys.modules.pop(name) for name in names]
    witnesses = [_weakref.ref(Witness(vars(module))) for module in modules if type(module) is type(sys)]
    del modules
    gc.collect()
    # A preloaded module may still hold one of the job's functions, and through it the job's globals.
    survivors = [witness.namespace for witness in (reference() for reference in witnesses) if witness]
    for namespace in reversed(survivors):
        for name in list(namespace):
            if name != "__builtins__":
                namespace[name] = None
    if survivors:
        gc.collect()
    flush_files()
