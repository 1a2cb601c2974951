"""A sandbox that lasts, for code that blocks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, overload

from . import _entries, _session
from ._client import Client
from ._commands import Commands
from ._entries import Data
from ._events import Callback, call_all, finish
from ._execution import Display, Execution, ExecutionError, OutputMessage, last_calls
from ._forward import Forward
from ._futures import wait
from ._listings import CheckpointInfo, EntryInfo
from ._result import Changes
from ._session import CELL_TIMEOUT, Envs, Session


class Sandbox:
    """Keeps files, processes and variables between calls, until it expires or is killed. Get one from `create`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.sandbox_id: str = session.id
        self.commands = Commands(session)
        self.files = Files(session)

    @classmethod
    def create(
        cls,
        template: str | None = None,
        timeout: float | None = None,
        *,
        envs: Envs = None,
        client: Client | None = None,
        **settings: Any,
    ) -> Sandbox:
        """Start a sandbox on the image `template`, for `timeout` seconds (0 is for ever) or else until an idle hour.

        The settings are a Job's other fields and limits, such as `allow_hosts`, `setup` and `memory`.
        """
        return cls(wait(_session.create(template, timeout, envs, client, settings)))

    @classmethod
    def connect(cls, sandbox_id: str, *, client: Client | None = None) -> Sandbox:
        """Find a sandbox that any process of this user has created. Its lifetime stays as it is."""
        return cls(wait(_session.connect(sandbox_id, client)))

    def run_code(
        self,
        code: str,
        language: str | None = None,
        *,
        envs: Envs = None,
        timeout: float | None = CELL_TIMEOUT,
        on_stdout: Callback[OutputMessage] = None,
        on_stderr: Callback[OutputMessage] = None,
        on_result: Callback[Display] = None,
        on_error: Callback[ExecutionError] = None,
    ) -> Execution:
        """Run a notebook cell, by default in Python. A timeout of 0 is none.

        Output reaches its callbacks as it comes, and results and the error at the cell's end.
        """
        execution = finish(self._session.cell(code, language, envs, timeout, on_stdout, on_stderr))
        call_all(last_calls(execution, on_result, on_error))
        return execution

    def changes(self) -> Changes:
        """All that has changed since the setup, as files and as a patch."""
        return wait(self._session.changes())

    def forward(self, port: int, *, host: str = "127.0.0.1", host_port: int = 0) -> Forward:
        """Listen on the host, by default on a free port, and relay TCP to `port` of the sandbox's loopback."""
        relay = self._session.forward(port, host, host_port)
        return Forward(relay, wait(relay.address))

    def checkpoint(self, name: str | None = None) -> str:
        """Save the files, and return the checkpoint's name. Processes and variables go on, and are no part of it."""
        return wait(self._session.checkpoint(name))

    def checkpoints(self) -> list[CheckpointInfo]:
        """The oldest comes first."""
        return wait(self._session.checkpoints())

    def remove_checkpoint(self, name: str) -> None:
        wait(self._session.remove_checkpoint(name))

    def rollback(self, name: str | None = None) -> str:
        """Restore a checkpoint's files, by default the latest's, and return its name. Processes and variables end."""
        return wait(self._session.rollback(name))

    def fork(self, timeout: float | None = None, count: int = 1, *, checkpoint: str | None = None) -> list[Sandbox]:
        """Start sandboxes with this one's settings, and with its files as they are or as in a checkpoint.

        Each lives for `timeout` seconds (0 is for ever), or else as long as this one was given.
        """
        return [type(self)(each) for each in wait(self._session.fork(timeout, count, checkpoint))]

    def pause(self) -> None:
        """Freeze every process and its timeout. Until `resume`, commands and cells are refused."""
        wait(self._session.verb("pause"))

    def resume(self) -> None:
        wait(self._session.verb("resume"))

    def set_timeout(self, timeout: float) -> None:
        """Have the sandbox expire that many seconds from now."""
        wait(self._session.set_timeout(timeout))

    def set_secret(self, name: str, value: str, hosts: str | Sequence[str]) -> None:
        """Set or replace a secret, for hosts that the sandbox already allows."""
        wait(self._session.set_secret(name, value, hosts))

    def is_running(self) -> bool:
        return wait(self._session.is_running())

    def kill(self) -> bool:
        """Remove the sandbox, and tell whether it was still there."""
        return wait(self._session.kill())

    def __enter__(self) -> Sandbox:  # noqa: PYI034 - Python 3.10 has no Self.
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Files:
    """A relative path is under the sandbox's working directory."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @overload
    def read(self, path: str, format: Literal["text"] = "text") -> str: ...
    @overload
    def read(self, path: str, format: Literal["bytes"]) -> bytes: ...
    def read(self, path: str, format: str = "text") -> Any:
        return wait(_entries.read(self._session, path, format))

    def write(self, path: str, data: Data) -> EntryInfo:
        """Write or replace a file, and make the folders above it."""
        return wait(_entries.write(self._session, path, data))

    def list(self, path: str = ".", depth: int = 1) -> list[EntryInfo]:
        return wait(_entries.listing(self._session, path, depth))

    def exists(self, path: str) -> bool:
        return wait(_entries.exists(self._session, path))

    def get_info(self, path: str) -> EntryInfo:
        """Describe a file, a folder or a link itself."""
        return wait(_entries.info(self._session, path))

    def make_dir(self, path: str) -> bool:
        """Make a folder and those above it, and tell whether it is new."""
        return wait(_entries.make_dir(self._session, path))

    def remove(self, path: str) -> None:
        """Remove a file, a link, or a folder with all that is in it."""
        wait(_entries.remove(self._session, path))

    def rename(self, old_path: str, new_path: str) -> EntryInfo:
        """Move a file, link or folder, in place of any file or empty folder that is there."""
        return wait(_entries.rename(self._session, old_path, new_path))
