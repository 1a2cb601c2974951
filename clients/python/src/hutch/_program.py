"""Starts the hutch program."""

import json
import os
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import IO

from ._errors import HutchError, InvalidJobError, SandboxError, error_in
from ._futures import on_cancel, settle
from ._lifeline import Lifeline

LONGEST_STDERR = 4096


@dataclass(frozen=True)
class Program:
    binary: str
    environment: Mapping[str, str]
    # The operator's flags, for the commands that run jobs.
    rules: Sequence[str]

    def start(
        self, args: Sequence[str], stderr: IO[bytes] | int = subprocess.PIPE, lifeline: Lifeline | None = None
    ) -> subprocess.Popen[bytes]:
        try:
            # In a session of its own, it leaves Ctrl-C to the caller, who cancels only the call that waits.
            process = subprocess.Popen(
                [self.binary, *args],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env={**os.environ, **self.environment},
                start_new_session=True,
                pass_fds=[lifeline.theirs.fileno()] if lifeline else [],
            )
        except OSError as error:
            advice = "install hutch on the PATH, or name it in $HUTCH_BINARY"
            raise SandboxError(f"cannot start {self.binary!r}: {error.strerror}: {advice}", "no_hutch") from error
        except ValueError as error:
            raise InvalidJobError(f"hutch cannot be given this path or name: {error}", "bad_usage") from error
        if lifeline:
            lifeline.tie(process.pid)
        return process

    def call(
        self, args: Sequence[str], stdin: bytes = b"", undo: Callable[[bytes], object] | None = None
    ) -> Future[bytes]:
        """Run one command for its stdout. If it succeeds although it was cancelled, `undo` gets that."""
        lifeline = Lifeline()
        try:
            process = self.start(args, lifeline=lifeline)
        except BaseException:
            lifeline.close()
            raise
        future: Future[bytes] = Future()
        on_cancel(future, process.terminate)

        def finish() -> None:
            with closing(lifeline):
                stdout, stderr = process.communicate(stdin)

            def outcome() -> bytes:
                if process.returncode != 0:
                    raise failure(process.returncode, stdout, stderr)
                return stdout

            settle(future, outcome)
            if undo and future.cancelled() and process.returncode == 0:
                undo(stdout)

        threading.Thread(target=finish, name="hutch command").start()
        return future


def failure(code: int, stdout: bytes, stderr: bytes) -> HutchError:
    with suppress(ValueError, LookupError, TypeError):
        if error := error_in(json.loads(stdout)):
            return error
    said = stderr.decode(errors="replace").strip().removeprefix("hutch: ")
    if code < 0:
        return SandboxError(f"the hutch process was killed by signal {-code}. {said}".strip(), "process_died")
    return SandboxError(said or f"the hutch process exited with code {code}", "process_died")
