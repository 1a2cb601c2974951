"""Passes a program's output to callbacks while it runs."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any, Generic, TypeVar

from ._futures import wait, wait_async
from ._result import Outcome
from ._stream import Line, Stream

T = TypeVar("T")
Kind = TypeVar("Kind", bound=Outcome)

Callback = Callable[[T], object] | None
Calls = Iterable[Callable[[], object]]


class Events(Generic[Kind]):
    """What one command prints under `--events`. The command lasts as long as `deliver` does."""

    def __init__(
        self,
        start: Callable[[], Stream],
        convert: Callable[[Mapping[str, Any]], Kind],
        on_stdout: Callback[str],
        on_stderr: Callback[str],
    ) -> None:
        self._start, self._convert = start, convert
        self._callbacks = {"stdout": on_stdout, "stderr": on_stderr}
        self._stream: Stream | None = None
        self._result: Mapping[str, Any] | None = None
        self.left = False
        self.skipped = 0

    def deliver(self) -> None:
        stream = self._stream = self._start()
        try:
            while not self.left and (lines := stream.read()) is not None:
                call_all(self._calls(stream, lines))
        finally:
            stream.close()

    async def deliver_async(self) -> None:
        stream = self._stream = self._start()
        try:
            while not self.left and (lines := await stream.read_async()) is not None:
                await call_all_async(self._calls(stream, lines))
        finally:
            await stream.close_async()

    def leave(self) -> None:
        """Have `deliver` return, from any thread."""
        self.left = True
        if self._stream:
            self._stream.stop()

    def outcome(self) -> Kind:
        """hutch's own errors are raised here, so that whatever `deliver` raises later than its start is a callback's."""
        if self._result is None:
            assert self._stream and self._stream.error
            raise self._stream.error
        return self._convert(self._result)

    def _calls(self, stream: Stream, lines: list[Line]) -> Iterator[Callable[[], object]]:
        for line in lines:
            if self.left or stream.error:
                return
            if line["event"] == "result":
                self._result = line["result"]
            elif line["event"] == "skipped":
                self.skipped += line["bytes"]
            elif callback := self._callbacks.get(line["event"]):
                yield partial(callback, line["data"])


# A step that nobody listens to is a future.
Step = Future[Kind] | Events[Kind]


def finish(step: Step[Kind]) -> Kind:
    if isinstance(step, Future):
        return wait(step)
    step.deliver()
    return step.outcome()


async def finish_async(step: Step[Kind]) -> Kind:
    if isinstance(step, Future):
        return await wait_async(step)
    await step.deliver_async()
    return step.outcome()


def call_all(calls: Calls) -> None:
    for call in calls:
        call()


async def call_all_async(calls: Calls) -> None:
    for call in calls:
        if isinstance(returned := call(), Awaitable):
            await returned
