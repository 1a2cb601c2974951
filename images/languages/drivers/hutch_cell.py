"""Runs Python cells. The protocol is described in runtime/internal/cell."""

from __future__ import annotations

import contextlib
import importlib.util
import io
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

import hutch_channel as channel
import hutch_imports
import hutch_packages
import hutch_plots
from hutch_shell import PlainShell, Shell


class Driver:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.workdir = os.getcwd()
        self.guard: hutch_imports.Guard | None = None
        self.shell = new_shell()
        if "HUTCH_E2B_RESULTS" in os.environ:
            importlib.import_module("hutch_e2b").install()
        # As in a notebook, the working directory comes first; but only now, so that no file there breaks the driver.
        sys.path[:] = ["", *sys.path[1:]]
        sys.meta_path[:0] = [hutch_plots.BackendChooser(), hutch_packages.Adjuster()]
        self.sites = hutch_packages.Sites()

    def serve(self, request: channel.Request) -> None:
        attach_streams(request)
        self.limit_imports(request)
        with open(request["code"][0], "rb") as file:
            source = file.read()
        sys.argv = ["", *request.get("arg", [])]
        number = int(request["id"][0])
        signal.signal(signal.SIGINT, channel.interrupts.handle)  # The last cell may have set its own.
        try:
            try:
                channel.interrupts.wanted = True
                channel.start(request)
                with surroundings(request):
                    self.sites.refresh()
                    self.shell.run(unindented(importlib.util.decode_source(source)))
            finally:
                channel.interrupts.wanted = False
            exit_code = 0
        except BaseException as error:
            exit_code = report(error)
        channel.flush_streams()
        if os.getpid() != self.pid:
            os._exit(exit_code)  # The cell forked, and only its parent may answer.
        channel.reply(done=number, exit_code=exit_code)

    def limit_imports(self, request: channel.Request) -> None:
        allowed = request["imports"][0].split(",") if "imports" in request else None
        if allowed is not None and not self.guard:
            self.guard = hutch_imports.Guard([self.workdir], lambda name: channel.reply(denied=name))
        if self.guard:
            self.guard.allowed = allowed


def unindented(source: str) -> str:
    """Takes the first statement's indentation from every line that has it, as when code was pasted from a function."""
    first = next((line for line in source.splitlines() if line.strip() and not line.lstrip().startswith("#")), "")
    margin = first[: len(first) - len(first.lstrip())]
    return "".join(line.removeprefix(margin) for line in source.splitlines(keepends=True)) if margin else source


def new_shell() -> Shell:
    module = hutch_imports.new_main()
    try:
        import hutch_ipython

        return hutch_ipython.IPythonShell(module)
    except Exception:  # IPython is missing, or too old or broken to use.
        return PlainShell(module)


def attach_streams(request: channel.Request) -> None:
    for target, name in enumerate(("stdin", "stdout", "stderr")):
        opened = os.open(request[name][0], os.O_WRONLY if target else os.O_RDONLY)
        if opened == target:  # An earlier cell closed it.
            os.set_inheritable(target, True)
        else:
            os.dup2(opened, target)
            os.close(opened)
        # A new stdin forgets what the last one had buffered. The others stay, since loggers keep hold of them.
        if target == 0:
            sys.stdin = open(0, encoding="utf-8", errors="surrogateescape", closefd=False)  # noqa: SIM115
        elif getattr(getattr(sys, name), "closed", False):
            setattr(sys, name, io.TextIOWrapper(io.FileIO(target, "w", closefd=False), "utf-8", write_through=True))


@contextlib.contextmanager
def surroundings(request: channel.Request) -> Iterator[None]:
    """Gives one cell its folder and variables, and shows the figures that it leaves open."""
    with contextlib.ExitStack() as undo:
        for name, _, value in (entry.partition("=") for entry in request.get("env", [])):
            if name in os.environ:
                undo.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                undo.callback(os.environ.pop, name, None)
            os.environ[name] = value
        for folder in request.get("workdir", []):
            undo.callback(os.chdir, os.getcwd())
            os.chdir(folder)
        undo.callback(hutch_plots.show_all)
        importlib.invalidate_caches()  # An earlier step may have written or installed a module.
        yield


def report(error: BaseException) -> int:
    """Sends the exception that ended a cell, and returns the exit code that a script would have had."""
    code: Any = error.code if isinstance(error, SystemExit) else 1
    if not code:
        return 0
    channel.reply(exception=channel.describe(hutch_imports.hide_drivers(error)))
    return code % 256 or 1 if isinstance(code, int) else 1


def main() -> None:
    channel.claim()
    driver = Driver()
    for request in channel.requests():
        driver.serve(request)


if __name__ == "__main__":
    main()
