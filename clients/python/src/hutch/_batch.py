"""One open `hutch batch` process."""

import json
import os
import tempfile
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from ._errors import HutchError, SandboxError
from ._futures import on_cancel, settle
from ._program import LONGEST_STDERR, Program, failure

Answer = Future[dict[str, Any]]

# How far hutch reads ahead, and the least that it counts for a line. Within that, a request to cancel is read at once.
WINDOW = 64 << 20
LINE_WEIGHT = WINDOW // 256


class Batch:
    """Safe for threads. `submit` never blocks: a thread writes, and another reads."""

    def __init__(self, program: Program, flags: Sequence[str]) -> None:
        self.owner = os.getpid()
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - The reader closes it.
        self._process = program.start(["batch", "--quiet", *program.rules, *flags], self._stderr)
        self._changed = threading.Condition()
        self._waiting: deque[tuple[bytes, Answer]] = deque()
        self._sent: dict[int, tuple[int, Answer]] = {}
        self._cancelled: list[int] = []
        self._next_index = self._weight = 0
        self._ended: HutchError | None = None
        self._threads = [
            threading.Thread(target=work, name="hutch batch", daemon=True) for work in (self._write, self._read)
        ]
        for thread in self._threads:
            thread.start()

    def usable(self) -> bool:
        return self.owner == os.getpid() and self._ended is None and self._process.poll() is None

    def submit(self, line: bytes) -> Answer:
        answer: Answer = Future()
        with self._changed:
            if self._ended:
                raise self._ended
            self._waiting.append((line, answer))
            self._changed.notify()
        return answer

    def close(self) -> None:
        """End every job, and return when hutch has cleared up."""
        if self.owner == os.getpid():
            self._end(SandboxError("the client was closed", "closed"))
            self._process.terminate()
            for thread in self._threads:
                thread.join()

    def _cancel(self, index: int) -> None:
        with self._changed:
            self._cancelled.append(index)
            self._changed.notify()

    def _take(self) -> list[bytes]:
        lines = [b'{"cancel": %d}\n' % index for index in self._cancelled]
        self._cancelled.clear()
        while self._waiting:
            line, answer = self._waiting[0]
            weight = max(len(line), LINE_WEIGHT)
            if self._sent and self._weight + weight > WINDOW:
                break
            self._waiting.popleft()
            if not answer.cancelled():
                self._sent[self._next_index] = weight, answer
                on_cancel(answer, partial(self._cancel, self._next_index))
                self._next_index, self._weight = self._next_index + 1, self._weight + weight
                lines.append(line)
        return lines

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as pipe:
            while True:
                with self._changed:
                    lines = self._take()
                    if self._ended:
                        return
                    if not lines:
                        self._changed.wait()
                pipe.writelines(lines)
                pipe.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, self._stderr as stderr:
            for line in pipe:
                if line.endswith(b"\n"):  # A process that is killed may leave half a line.
                    self._deliver(json.loads(line))
            code = self._process.wait()
            stderr.seek(0)
            self._end(failure(code, b"", stderr.read(LONGEST_STDERR)))

    def _deliver(self, result: dict[str, Any]) -> None:
        with self._changed:
            weight, answer = self._sent.pop(result.pop("index"), (0, None))
            self._weight -= weight
            if self._waiting:
                self._changed.notify()
        if answer:
            settle(answer, lambda: result)

    def _end(self, error: HutchError) -> None:
        with self._changed:
            self._ended = self._ended or error
            unanswered = [answer for _, answer in (*self._sent.values(), *self._waiting)]
            self._sent.clear()
            self._waiting.clear()
            self._changed.notify()

        def fail() -> dict[str, Any]:
            raise SandboxError(str(error), error.reason)

        for answer in unanswered:
            settle(answer, fail)
