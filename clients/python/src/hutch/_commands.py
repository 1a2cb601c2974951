"""A sandbox's commands, for code that blocks."""

from __future__ import annotations

from typing import Literal, overload

from . import _processes
from ._events import Callback, finish
from ._futures import wait
from ._handle import CommandHandle
from ._listings import ProcessInfo
from ._processes import Default, PtySize, Timeout
from ._result import Result
from ._session import Envs, Session


class Commands:
    def __init__(self, session: Session) -> None:
        self._session = session

    @overload
    def run(
        self,
        cmd: str,
        *,
        background: Literal[False] = False,
        envs: Envs = None,
        user: str | None = None,
        cwd: str | None = None,
        timeout: Timeout = Default.TIMEOUT,
        stdin: bool | str | bytes | None = None,
        tty: bool | PtySize = False,
        on_stdout: Callback[str] = None,
        on_stderr: Callback[str] = None,
    ) -> Result: ...
    @overload
    def run(
        self,
        cmd: str,
        *,
        background: Literal[True],
        envs: Envs = None,
        user: str | None = None,
        cwd: str | None = None,
        timeout: Timeout = Default.TIMEOUT,
        stdin: bool | str | bytes | None = None,
        tty: bool | PtySize = False,
        on_stdout: Callback[str] = None,
        on_stderr: Callback[str] = None,
    ) -> CommandHandle: ...
    def run(
        self,
        cmd: str,
        *,
        background: bool = False,
        envs: Envs = None,
        user: str | None = None,
        cwd: str | None = None,
        timeout: Timeout = Default.TIMEOUT,
        stdin: bool | str | bytes | None = None,
        tty: bool | PtySize = False,
        on_stdout: Callback[str] = None,
        on_stderr: Callback[str] = None,
    ) -> Result | CommandHandle:
        """Run a command line in bash. A timeout of 0 is none; the default is 60 seconds, or none in the background.

        `stdin` is the whole input, or True to keep that of a background command open.
        """
        job = _processes.describe(
            self._session,
            cmd,
            background=background,
            envs=envs,
            user=user,
            cwd=cwd,
            timeout=timeout,
            stdin=stdin,
            tty=tty,
        )
        if background:
            return CommandHandle(self._session, wait(_processes.start(self._session, job)), on_stdout, on_stderr)
        return finish(self._session.step(job, Result, on_stdout, on_stderr))

    def list(self) -> list[ProcessInfo]:
        """The background commands that still run, the oldest first."""
        return wait(_processes.running(self._session))

    def connect(self, pid: str, *, on_stdout: Callback[str] = None, on_stderr: Callback[str] = None) -> CommandHandle:
        """Find a background command, also one that has ended. The callbacks get its kept output first."""
        return CommandHandle(self._session, wait(_processes.find(self._session, pid)), on_stdout, on_stderr)

    def kill(self, pid: str, signal: str | int = "KILL") -> bool:
        """Signal a background command and all that it has started, and tell whether it was still running."""
        return wait(_processes.kill(self._session, pid, signal))

    def send_stdin(self, pid: str, data: str | bytes) -> None:
        wait(_processes.send(self._session, pid, data))

    def close_stdin(self, pid: str) -> None:
        wait(_processes.close_stdin(self._session, pid))
