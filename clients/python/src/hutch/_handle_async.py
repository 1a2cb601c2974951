"""A background command, for asyncio."""

from . import _processes
from ._events import Callback, finish_async
from ._futures import wait_async
from ._handle import Handle
from ._result import Result
from ._session import Session


class AsyncCommandHandle(Handle):
    """Like `CommandHandle`. The callbacks that it was given run in a task of its own."""

    def __init__(self, session: Session, pid: str, on_stdout: Callback[str], on_stderr: Callback[str]) -> None:
        import asyncio  # Slow to import, and loaded already wherever this runs.

        super().__init__(session, pid, on_stdout, on_stderr)
        self._task = asyncio.create_task(self._events.deliver_async()) if self._events else None

    async def wait(self, *, on_stdout: Callback[str] = None, on_stderr: Callback[str] = None) -> Result:
        if own := self._follow(on_stdout, on_stderr):
            await own.deliver_async()
        await self._join()
        if (events := own or self._events) and not events.left:
            return events.outcome()
        return await finish_async(_processes.ending(self._session, self.pid))

    async def disconnect(self) -> None:
        import asyncio

        if self._events:
            self._events.leave()
        if self._task and self._task is not asyncio.current_task():
            self._task.cancel()  # A callback may be waiting for the caller.
            await self._join()

    async def kill(self, signal: str | int = "KILL") -> bool:
        return await wait_async(_processes.kill(self._session, self.pid, signal))

    async def send_stdin(self, data: str | bytes) -> None:
        await wait_async(_processes.send(self._session, self.pid, data))

    async def close_stdin(self) -> None:
        await wait_async(_processes.close_stdin(self._session, self.pid))

    async def resize(self, size: _processes.PtySize) -> None:
        await wait_async(_processes.resize(self._session, self.pid, size))

    async def _join(self) -> None:
        import asyncio

        if task := self._task:
            await asyncio.wait([task])  # Unlike a plain await, cancelling this leaves the task running.
            if task.cancelled() or task.exception():
                self._task = self._events = None
                if not task.cancelled():
                    task.result()
