"""A background command, for code that blocks."""

import threading
from concurrent.futures import Future

from . import _processes
from ._events import Callback, Events, finish
from ._futures import settle, wait
from ._result import Result
from ._session import Session


class Handle:
    def __init__(self, session: Session, pid: str, on_stdout: Callback[str], on_stderr: Callback[str]) -> None:
        self._session = session
        self.pid: str = pid
        self._followed: list[Events[Result]] = []
        self._events = self._follow(on_stdout, on_stderr)

    @property
    def skipped_bytes(self) -> int:
        """How much output the callbacks have missed, since it was no longer kept when its turn came."""
        return sum(events.skipped for events in self._followed)

    def _follow(self, on_stdout: Callback[str], on_stderr: Callback[str]) -> Events[Result] | None:
        if not (on_stdout or on_stderr):
            return None
        self._followed.append(events := _processes.attach(self._session, self.pid, on_stdout, on_stderr))
        return events


class CommandHandle(Handle):
    """A command that runs beside the sandbox's steps. The callbacks that it was given run in a thread of its own."""

    def __init__(self, session: Session, pid: str, on_stdout: Callback[str], on_stderr: Callback[str]) -> None:
        super().__init__(session, pid, on_stdout, on_stderr)
        self._delivered: Future[None] = Future()
        self._thread: threading.Thread | None = None
        if self._events:
            work = (self._delivered, self._events.deliver)
            self._thread = threading.Thread(target=settle, args=work, name="hutch output", daemon=True)
            self._thread.start()

    def wait(self, *, on_stdout: Callback[str] = None, on_stderr: Callback[str] = None) -> Result:
        """Return its result, or raise what a callback has raised. Giving up the wait does not end the command.

        Callbacks that are given here run in this thread, and get the kept output first.
        """
        if own := self._follow(on_stdout, on_stderr):
            own.deliver()
        self._join()
        if (events := own or self._events) and not events.left:
            return events.outcome()
        return finish(_processes.ending(self._session, self.pid))

    def disconnect(self) -> None:
        """Stop the callbacks that it was given, and raise what one has raised. The command goes on."""
        if self._events:
            self._events.leave()
        if self._thread is not threading.current_thread():
            self._join()

    def kill(self, signal: str | int = "KILL") -> bool:
        """Signal it and all that it has started, and tell whether it was still running."""
        return wait(_processes.kill(self._session, self.pid, signal))

    def send_stdin(self, data: str | bytes) -> None:
        """It must have been started with `stdin=True` or a terminal."""
        wait(_processes.send(self._session, self.pid, data))

    def close_stdin(self) -> None:
        wait(_processes.close_stdin(self._session, self.pid))

    def resize(self, size: _processes.PtySize) -> None:
        wait(_processes.resize(self._session, self.pid, size))

    def _join(self) -> None:
        if thread := self._thread:
            # Not in join: before Python 3.13, Ctrl-C there makes a running thread pass for one that has ended.
            error = self._delivered.exception()
            thread.join()
            if error:
                self._thread = self._events = None
                raise error
