"""A hutch command whose lines of JSON are read as they come."""

import json
import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from ._errors import HutchError
from ._lifeline import Lifeline
from ._program import LONGEST_STDERR, Program, failure

PIECE = 64 << 10

Line = dict[str, Any]


class Stream:
    """It has one reader, who closes it, and whose pace is the command's. Any thread may stop it."""

    def __init__(self, program: Program, args: Sequence[str], stdin: bytes = b"") -> None:
        with ExitStack() as undo:
            self._stderr = undo.enter_context(tempfile.TemporaryFile())
            lifeline = Lifeline()
            undo.callback(lifeline.close)
            self._process = program.start(args, self._stderr, lifeline)
            assert self._process.stdin and self._process.stdout
            self._stdout = undo.enter_context(self._process.stdout).fileno()
            with suppress(BrokenPipeError), self._process.stdin as pipe:
                pipe.write(stdin)
            self._held = undo.pop_all()
        self._unfinished = bytearray()
        self._signalled = False
        self.error: HutchError | None = None
        """Why it was stopped, or else why it failed, once it is closed."""

    def read(self) -> list[Line] | None:
        """Wait for output, and return the lines that it completes, or None at the end."""
        if not (piece := os.read(self._stdout, PIECE)):
            self._signalled = True  # It is exiting, and a signal would hide its code.
            return None
        self._unfinished += piece
        if b"\n" not in piece:
            return []
        *lines, self._unfinished = self._unfinished.split(b"\n")
        return [json.loads(line) for line in lines]

    async def read_async(self) -> list[Line] | None:
        await self._readable()
        return self.read()

    def stop(self, error: HutchError | None = None) -> None:
        self.error = self.error or error
        if not self._signalled:  # A second signal would kill hutch before it has cleared up.
            self._signalled = True
            self._process.terminate()

    def close(self) -> None:
        """Stop the command, and return when it has gone."""
        self.stop()
        with self._held:
            while os.read(self._stdout, PIECE):
                pass
            code = self._process.wait()
            self._stderr.seek(0)
            self.error = self.error or failure(code, b"", self._stderr.read(LONGEST_STDERR))

    async def close_async(self) -> None:
        self.stop()
        try:
            await self._readable()
            while os.read(self._stdout, PIECE):
                await self._readable()
        finally:
            self.close()

    async def _readable(self) -> None:
        import asyncio  # Slow to import, and loaded already wherever this runs.

        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._stdout, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(self._stdout)
