"""A sandbox's commands, for asyncio."""

from __future__ import annotations

from typing import Literal, overload

from . import _processes
from ._events import Callback, finish_async
from ._futures import wait_async
from ._handle_async import AsyncCommandHandle
from ._listings import ProcessInfo
from ._processes import Default, PtySize, Timeout
from ._result import Result
from ._session import Envs, Session


class AsyncCommands:
    def __init__(self, session: Session) -> None:
        self._session = session

    @overload
    async def run(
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
    async def run(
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
    ) -> AsyncCommandHandle: ...
    async def run(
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
    ) -> Result | AsyncCommandHandle:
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
            pid = await wait_async(_processes.start(self._session, job))
            return AsyncCommandHandle(self._session, pid, on_stdout, on_stderr)
        return await finish_async(self._session.step(job, Result, on_stdout, on_stderr))

    async def list(self) -> list[ProcessInfo]:
        return await wait_async(_processes.running(self._session))

    async def connect(
        self, pid: str, *, on_stdout: Callback[str] = None, on_stderr: Callback[str] = None
    ) -> AsyncCommandHandle:
        await wait_async(_processes.find(self._session, pid))
        return AsyncCommandHandle(self._session, pid, on_stdout, on_stderr)

    async def kill(self, pid: str, signal: str | int = "KILL") -> bool:
        return await wait_async(_processes.kill(self._session, pid, signal))

    async def send_stdin(self, pid: str, data: str | bytes) -> None:
        await wait_async(_processes.send(self._session, pid, data))

    async def close_stdin(self, pid: str) -> None:
        await wait_async(_processes.close_stdin(self._session, pid))
