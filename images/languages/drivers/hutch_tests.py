"""Runs a program and then its tests in one namespace, and tells the host how the tests ended.

As a program: hutch_tests.py IMPORTS SOURCE [ARG...], where IMPORTS is * or the allowed modules, each after a comma.
runner/channel.go describes descriptors 3 and 4.
"""

from __future__ import annotations

import builtins
import os
import sys

TYPE_CHECKING = False  # Importing typing would take as long as starting Python.
if TYPE_CHECKING:
    from types import FrameType, TracebackType
    from typing import NoReturn

REQUESTS, REPLIES = 3, 4
# No file has this name, so the program finds no answers by looking around.
TESTS = "/test_code.py"
DRIVERS = os.path.join(os.path.dirname(__file__), "")


class Tests:
    """Also stands in as the program's loader, which is where a traceback looks for lines that are in no file."""

    def __init__(self, libraries: list[str]) -> None:
        with open(REQUESTS, "rb") as requests:
            self.token, _, self.code = requests.read().partition(b"\n")
        os.set_inheritable(REPLIES, False)
        self.libraries = (DRIVERS, "<frozen ", *(os.path.join(entry, "") for entry in libraries))
        self.pid, self.write, self.getpid, self.real_exit = os.getpid(), os.write, os.getpid, os._exit
        vars(os)["_exit"] = self.exit_at_once

    def get_source(self, _name: str) -> str:
        return self.code.decode(errors="replace")

    def report(self, code: int) -> None:
        if self.getpid() == self.pid:
            self.write(REPLIES, b'{"ended": "%s%03d"}\n' % (self.token, code & 0xFF))

    def own_exit(self, files: list[str]) -> bool:
        """Tell whether an exit came from the tests or a library that they called, with none of the program between."""
        return TESTS in files and all(name == TESTS or name.startswith(self.libraries) for name in files)

    def exit_at_once(self, status: int) -> NoReturn:
        files: list[str] = []
        frame: FrameType | None = sys._getframe()
        while frame:
            files.append(frame.f_code.co_filename)
            frame = frame.f_back
        if self.own_exit(files):
            self.report(status)
        self.real_exit(status)


def files_in(entry: TracebackType | None) -> list[str]:
    files = []
    while entry:
        files.append(entry.tb_frame.f_code.co_filename)
        entry = entry.tb_next
    return files


def show(error: BaseException) -> None:
    import traceback  # Only a failure pays for it.

    traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)


def main() -> None:
    allowed, sys.argv = sys.argv[1], sys.argv[2:]
    source, workdir = sys.argv[0], os.getcwd()
    tests = Tests([entry for entry in sys.path[1:] if entry != workdir])
    if allowed != "*":
        import hutch_imports
    sys.path[0] = os.path.dirname(source)
    if allowed != "*":
        hutch_imports.Guard([sys.path[0], workdir], hutch_imports.report_denial).allowed = allowed.split(",")
    sys.modules["hutch_driver"] = sys.modules["__main__"]
    sys.modules["__main__"] = type(sys)("__main__")
    names = vars(sys.modules["__main__"])
    names.update(__builtins__=builtins, __file__=source, __loader__=tests)
    # The program may replace built-ins.
    run = exec
    try:
        compiled_tests = compile(tests.code, TESTS, "exec", dont_inherit=True)
        with open(source, "rb") as file:
            program = compile(file.read(), source, "exec", dont_inherit=True)
        run(program, names)
        names["__name__"] = "__main__"  # Tests may wait for this name.
        run(compiled_tests, names)
    except SystemExit as stop:
        if tests.own_exit(files_in(stop.__traceback__)):
            tests.report(stop.code if isinstance(stop.code, int) else int(stop.code is not None))
        raise
    except BaseException as error:
        tests.report(1)
        show(error)
        sys.exit(1)
    tests.report(0)


if __name__ == "__main__":
    main()
