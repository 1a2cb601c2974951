"""Checks the imports of a job's own code against allowed_imports. It guards against mistakes and is no isolation.

As a program: hutch_imports.py NAME,NAME SOURCE [ARG...]
"""

from __future__ import annotations

import builtins
import importlib
import os
import sys

TYPE_CHECKING = False  # Importing typing would take as long as starting Python.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import FrameType, ModuleType, TracebackType
    from typing import Any

REPLIES = 4
CELL_PREFIX = "<cell "
ModuleClass = type(sys)


class Guard:
    """Stands in for __import__ and import_module. The job's own code is its cells and the files under its folders."""

    def __init__(self, folders: Sequence[str], report: Callable[[str], None]) -> None:
        self.allowed: list[str] | None = None
        self.folders = tuple(os.path.join(folder, "") for folder in folders)
        self.libraries = tuple(os.path.join(entry, "") for entry in sys.path if entry not in ("", *folders))
        self.report = report
        self.real_import = builtins.__import__
        self.real_import_module = importlib.import_module
        vars(builtins)["__import__"] = vars(importlib)["__import__"] = self.checked_import
        vars(importlib)["import_module"] = self.checked_import_module

    def checked_import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if level == 0 and (caller := sys._getframe().f_back):
            # C code imports through here too, with an empty list, from whichever frame called it.
            from_c = fromlist == [] and "__import__" not in caller.f_code.co_names
            if not from_c:
                self.check(name, fromlist or (), caller)
        return self.real_import(name, globals, locals, fromlist, level)

    def checked_import_module(self, name: str, package: str | None = None) -> ModuleType:
        dots = len(name) - len(name.lstrip("."))
        absolute = f"{package.rsplit('.', dots - 1)[0]}.{name[dots:]}".rstrip(".") if dots and package else name
        self.check(absolute, (), sys._getframe(1))
        return self.real_import_module(name, package)

    def check(self, name: str, members: Sequence[str], caller: FrameType) -> None:
        if self.allowed is None or self.permits(name) or not self.is_own_frame(caller):
            return
        if members and all(self.permits(f"{name}.{member}") for member in members) or self.is_own_module(name):
            return
        self.report(name)
        raise ImportError(f"{name!r} is not in allowed_imports: add it with --allow-import {name}", name=name)

    def permits(self, name: str) -> bool:
        return any(f"{name}.".startswith(f"{allowed}.") for allowed in ("__future__", *(self.allowed or ())))

    def is_own_frame(self, frame: FrameType) -> bool:
        # Text given to exec belongs to whoever gave it.
        while frame.f_code.co_filename == "<string>" and frame.f_back:
            frame = frame.f_back
        return frame.f_code.co_filename.startswith(CELL_PREFIX) or self.is_own_file(frame.f_code.co_filename)

    def is_own_file(self, filename: str) -> bool:
        if filename.startswith("<"):
            return False
        path = os.path.abspath(filename)
        installed = path.startswith(self.libraries) or "/site-packages/" in path or "/dist-packages/" in path
        return path.startswith(self.folders) and not installed

    def is_own_module(self, name: str) -> bool:
        # Not importlib.util.find_spec, which would import a dozen modules that the job's files may shadow.
        top = name.partition(".")[0]
        spec = getattr(sys.modules.get(top), "__spec__", None)
        for finder in sys.meta_path:
            spec = spec or finder.find_spec(top, None)
        places = [spec.origin] if spec and spec.has_location else spec and spec.submodule_search_locations
        return bool(places) and all(self.is_own_file(os.path.join(place or "", "_")) for place in places or ())


def hide_drivers(error: BaseException) -> BaseException:
    """Takes the frames of whatever ran the job's code out of an exception's traceback."""
    kept: list[TracebackType] = []
    in_cell = False
    entry = error.__traceback__
    while entry:
        filename = entry.tb_frame.f_code.co_filename
        if filename.startswith(CELL_PREFIX) and not in_cell:
            kept, in_cell = [], True
        if os.path.dirname(filename) != os.path.dirname(__file__) and "/IPython/core/" not in filename:
            kept.append(entry)
        entry = entry.tb_next
    for earlier in reversed(kept):
        earlier.tb_next, entry = entry, earlier
    return error.with_traceback(entry)


def new_main() -> ModuleType:
    """Gives the job a __main__ of its own, so that pickle finds its classes and it sees none of a driver's names."""
    sys.modules["hutch_driver"] = sys.modules["__main__"]
    module = sys.modules["__main__"] = ModuleClass("__main__")
    vars(module)["__builtins__"] = builtins
    return module


def report_denial(name: str) -> None:
    text = "".join(c for c in name[:200] if c.isprintable() and c not in '"\\')
    try:
        os.write(REPLIES, f'{{"denied": "{text}"}}\n'.encode())
    except OSError:
        return  # The program closed the descriptor; it still gets its ImportError.


def main() -> None:
    allowed, sys.argv = sys.argv[1], sys.argv[2:]
    source = sys.argv[0]
    os.close(REPLIES - 1)
    os.set_inheritable(REPLIES, False)
    sys.path[0] = os.path.dirname(source)
    Guard([sys.path[0], os.getcwd()], report_denial).allowed = allowed.split(",")
    module = new_main()
    module.__file__ = source
    try:
        with open(source, "rb") as file:
            program = compile(file.read(), source, "exec", dont_inherit=True)
        exec(program, vars(module))
    except Exception as error:
        sys.excepthook(type(error), hide_drivers(error), error.__traceback__)
        sys.exit(1)


if __name__ == "__main__":
    main()
