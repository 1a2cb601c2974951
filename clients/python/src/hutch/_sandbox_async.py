"""A sandbox that lasts, for asyncio."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, overload

from . import _entries, _session
from ._client import Client
from ._commands_async import AsyncCommands
from ._entries import Data
from ._events import Callback, call_all_async, finish_async
from ._execution import Display, Execution, ExecutionError, OutputMessage, last_calls
from ._forward import AsyncForward
from ._futures import wait_async
from ._listings import CheckpointInfo, EntryInfo
from ._result import Changes
from ._session import CELL_TIMEOUT, Envs, Session


class AsyncSandbox:
    """Like `Sandbox`, with every call awaited. Cancelling a call ends its step. Callbacks may be coroutines."""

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
        execution = await finish_async(self._session.cell(code, language, envs, timeout, on_stdout, on_stderr))
        await call_all_async(last_calls(execution, on_result, on_error))
        return execution

    async def changes(self) -> Changes:
        return await wait_async(self._session.changes())

    async def forward(self, port: int, *, host: str = "127.0.0.1", host_port: int = 0) -> AsyncForward:
        relay = self._session.forward(port, host, host_port)
        return AsyncForward(relay, await wait_async(relay.address))

    async def checkpoint(self, name: str | None = None) -> str:
        return await wait_async(self._session.checkpoint(name))

    async def checkpoints(self) -> list[CheckpointInfo]:
        return await wait_async(self._session.checkpoints())

    async def remove_checkpoint(self, name: str) -> None:
        await wait_async(self._session.remove_checkpoint(name))

    async def rollback(self, name: str | None = None) -> str:
        return await wait_async(self._session.rollback(name))

    async def fork(
        self, timeout: float | None = None, count: int = 1, *, checkpoint: str | None = None
    ) -> list[AsyncSandbox]:
        return [type(self)(each) for each in await wait_async(self._session.fork(timeout, count, checkpoint))]

    async def pause(self) -> None:
        await wait_async(self._session.verb("pause"))

    async def resume(self) -> None:
        await wait_async(self._session.verb("resume"))

    async def set_timeout(self, timeout: float) -> None:
        await wait_async(self._session.set_timeout(timeout))

    async def set_secret(self, name: str, value: str, hosts: str | Sequence[str]) -> None:
        await wait_async(self._session.set_secret(name, value, hosts))

    async def is_running(self) -> bool:
        return await wait_async(self._session.is_running())

    async def kill(self) -> bool:
        return await wait_async(self._session.kill())

    async def __aenter__(self) -> AsyncSandbox:  # noqa: PYI034 - Python 3.10 has no Self.
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.kill()


class AsyncFiles:
    def __init__(self, session: Session) -> None:
        self._session = session

    @overload
    async def read(self, path: str, format: Literal["text"] = "text") -> str: ...
    @overload
    async def read(self, path: str, format: Literal["bytes"]) -> bytes: ...
    async def read(self, path: str, format: str = "text") -> Any:
        return await wait_async(_entries.read(self._session, path, format))

    async def write(self, path: str, data: Data) -> EntryInfo:
        return await wait_async(_entries.write(self._session, path, data))

    async def list(self, path: str = ".", depth: int = 1) -> list[EntryInfo]:
        return await wait_async(_entries.listing(self._session, path, depth))

    async def exists(self, path: str) -> bool:
        return await wait_async(_entries.exists(self._session, path))

    async def get_info(self, path: str) -> EntryInfo:
        return await wait_async(_entries.info(self._session, path))

    async def make_dir(self, path: str) -> bool:
        return await wait_async(_entries.make_dir(self._session, path))

    async def remove(self, path: str) -> None:
        await wait_async(_entries.remove(self._session, path))

    async def rename(self, old_path: str, new_path: str) -> EntryInfo:
        return await wait_async(_entries.rename(self._session, old_path, new_path))
