"""A sandbox that lasts, for code that blocks."""

from __future__ import annotations

from typing import Any, Literal, overload

from . import _session
from ._client import Client
from ._execution import Execution
from ._futures import wait
from ._result import Result
from ._session import CELL_TIMEOUT, COMMAND_TIMEOUT, Data, EntryInfo, Envs, Session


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
        self, code: str, language: str | None = None, *, envs: Envs = None, timeout: float | None = CELL_TIMEOUT
    ) -> Execution:
        """Run a notebook cell, by default in Python. A timeout of 0 is none."""
        return wait(self._session.cell(code, language, envs, timeout))

    def set_timeout(self, timeout: float) -> None:
        """Have the sandbox expire that many seconds from now."""
        wait(self._session.set_timeout(timeout))

    def is_running(self) -> bool:
        return wait(self._session.is_running())

    def kill(self) -> bool:
        """Remove the sandbox, and tell whether it was still there."""
        return wait(self._session.kill())

    def __enter__(self) -> Sandbox:  # noqa: PYI034 - Python 3.10 has no Self.
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Commands:
    def __init__(self, session: Session) -> None:
        self._session = session

    def run(
        self,
        cmd: str,
        *,
        envs: Envs = None,
        user: str | None = None,
        cwd: str | None = None,
        timeout: float | None = COMMAND_TIMEOUT,
    ) -> Result:
        """Run a command line in bash. A timeout of 0 is none."""
        return wait(self._session.command(cmd, envs, user, cwd, timeout))


class Files:
    """A relative path is under the sandbox's working directory."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @overload
    def read(self, path: str, format: Literal["text"] = "text") -> str: ...
    @overload
    def read(self, path: str, format: Literal["bytes"]) -> bytes: ...
    def read(self, path: str, format: str = "text") -> Any:
        return wait(self._session.read(path, format))

    def write(self, path: str, data: Data) -> EntryInfo:
        """Write or replace a file, and make the folders above it."""
        return wait(self._session.write(path, data))

    def list(self, path: str = ".", depth: int = 1) -> list[EntryInfo]:
        return wait(self._session.entries(path, depth))
