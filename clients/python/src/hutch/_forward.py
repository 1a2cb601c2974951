"""A port of the host that leads into a sandbox."""

from __future__ import annotations

import threading
from concurrent.futures import Future
from functools import partial

from ._errors import error_in
from ._futures import on_cancel, settle, wait, wait_async
from ._stream import Line, Stream


class Relay:
    """One `hutch session forward`, and a thread that clears up after it, however it ends."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.address: Future[str] = Future()
        self.ended: Future[None] = Future()
        self.ended.set_running_or_notify_cancel()  # Nobody's giving up cancels it for the others.
        on_cancel(self.address, stream.stop)
        threading.Thread(target=self._follow, name="hutch forward", daemon=True).start()

    def _follow(self) -> None:
        try:
            while (lines := self.stream.read()) is not None:
                for line in lines:
                    settle(self.address, partial(address_in, line))
        finally:
            self.stream.close()
            settle(self.address, self._fail)
            self.ended.set_result(None)

    def _fail(self) -> str:
        assert self.stream.error
        raise self.stream.error


def address_in(line: Line) -> str:
    if "address" not in line and (error := error_in(line)):
        raise error
    return str(line["address"])


class Listening:
    def __init__(self, relay: Relay, address: str) -> None:
        self._relay = relay
        self.address: str = address
        """Where to connect on the host, such as "127.0.0.1:40123"."""
        host, _, port = address.rpartition(":")
        self.host: str = host.strip("[]")
        self.port: int = int(port)


class Forward(Listening):
    """Relays TCP until it is closed, or the sandbox, the client or this process ends."""

    def close(self) -> None:
        """Stop listening, and end the connections."""
        self._relay.stream.stop()
        wait(self._relay.ended)

    def __enter__(self) -> Forward:  # noqa: PYI034 - Python 3.10 has no Self.
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncForward(Listening):
    """Like `Forward`, for `async with`."""

    async def close(self) -> None:
        self._relay.stream.stop()
        await wait_async(self._relay.ended)

    async def __aenter__(self) -> AsyncForward:  # noqa: PYI034 - Python 3.10 has no Self.
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
