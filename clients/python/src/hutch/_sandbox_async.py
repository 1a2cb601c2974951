"""A sandbox that lasts, for asyncio."""

from __future__ import annotations

from typing import Any, Literal, overload

from . import _session
from ._client import Client
from ._execution import Execution
from ._futures import wait_async
from ._result import Result
from ._session import CELL_TIMEOUT, COMMAND_TIMEOUT, Data, EntryInfo, Envs, Session


class AsyncSandbox:
    """Like `Sandbox`, with every call awaited. Cancelling a call ends its step."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.sandbox_id: str = session.id
        self.commands = AsyncCommands(session)
        self.files = AsyncFiles(session)

    @classmethod
    async def create(
        cls,
        template: str | None = None,
        timeout: float | None = None,
        *,
        envs: Envs = None,
        client: Client | None = None,
        **settings: Any,
    ) -> AsyncSandbox:
        return cls(await wait_async(_session.create(template, timeout, envs, client, settings)))

    @classmethod
    async def connect(cls, sandbox_id: str, *, client: Client | None = None) -> AsyncSandbox:
        return cls(await wait_async(_session.connect(sandbox_id, client)))

    async def run_code(
        self, code: str, language: str | None = None, *, envs: Envs = None, timeout: float | None = CELL_TIMEOUT
    ) -> Execution:
        return await wait_async(self._session.cell(code, language, envs, timeout))

    async def set_timeout(self, timeout: float) -> None:
        await wait_async(self._session.set_timeout(timeout))

    async def is_running(self) -> bool:
        return await wait_async(self._session.is_running())

    async def kill(self) -> bool:
        return await wait_async(self._session.kill())

    async def __aenter__(self) -> AsyncSandbox:  # noqa: PYI034 - Python 3.10 has no Self.
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.kill()


class AsyncCommands:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def run(
        self,
        cmd: str,
        *,
        envs: Envs = None,
        user: str | None = None,
        cwd: str | None = None,
        timeout: float | None = COMMAND_TIMEOUT,
    ) -> Result:
        return await wait_async(self._session.command(cmd, envs, user, cwd, timeout))


class AsyncFiles:
    def __init__(self, session: Session) -> None:
        self._session = session

    @overload
    async def read(self, path: str, format: Literal["text"] = "text") -> str: ...
    @overload
    async def read(self, path: str, format: Literal["bytes"]) -> bytes: ...
    async def read(self, path: str, format: str = "text") -> Any:
        return await wait_async(self._session.read(path, format))

    async def write(self, path: str, data: Data) -> EntryInfo:
        return await wait_async(self._session.write(path, data))

    async def list(self, path: str = ".", depth: int = 1) -> list[EntryInfo]:
        return await wait_async(self._session.entries(path, depth))
