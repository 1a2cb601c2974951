"""Runs jobs through one open batch."""

from __future__ import annotations

import atexit
import os
import threading
from collections import deque
from collections.abc import AsyncIterator, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any, TypeVar
from weakref import WeakSet

from . import _job
from ._batch import Batch
from ._errors import InvalidJobError, SandboxError, error_in
from ._futures import then, wait, wait_async
from ._program import Program
from ._result import Outcome, Result
from ._stream import Stream

Path = str | os.PathLike[str]
Kind = TypeVar("Kind", bound=Outcome)

# How many jobs a map keeps under way for each worker, so that one slow job does not leave the others idle.
JOBS_PER_WORKER = 32


class Client:
    """The operator's settings, as `hutch batch` takes them, and the process that runs jobs under them.

    It starts at the first call, and again after it has died or been closed. Threads and event loops may share a client.
    """

    def __init__(
        self,
        *,
        binary: Path | None = None,
        home: Path | None = None,
        parallel: int | None = None,
        preload: Sequence[str] = (),
        fork: bool = True,
        policy: Path | None = None,
        audit_log: Path | None = None,
        clamd: str | None = None,
        allow_paths: Sequence[Path] = (),
        allow_missing: Sequence[str] = (),
        upstream_proxy: str | None = None,
        ca_file: Path | None = None,
    ) -> None:
        environment = {"HUTCH_HOME": home, "HUTCH_POLICY": policy}
        allowed = [allow_paths] if isinstance(allow_paths, (str, os.PathLike)) else allow_paths
        self._program = Program(
            os.fspath(binary or os.environ.get("HUTCH_BINARY") or "hutch"),
            {name: os.path.abspath(path) for name, path in environment.items() if path},
            flags(clamd=clamd, allow_missing=allow_missing, upstream_proxy=upstream_proxy)
            + flags(allow_path=[os.path.abspath(path) for path in allowed])
            + flags(audit_log=audit_log and os.path.abspath(audit_log), ca_file=ca_file and os.path.abspath(ca_file)),
        )
        self._flags = flags(parallel=parallel, preload=preload) + ([] if fork else ["--no-fork"])
        self._ahead = JOBS_PER_WORKER * max(parallel or os.cpu_count() or 1, 1)
        self._lock = threading.Lock()
        self._batch: Batch | None = None
        self._streams: WeakSet[Stream] = WeakSet()

    def run(self, code: str | None = None, language: str | None = None, **settings: Any) -> Result:
        """Run code, by default Python, in a fresh sandbox. The settings are a Job's fields and limits."""
        return wait(self._submit({"code": code, "language": language, **settings}, Result))

    async def run_async(self, code: str | None = None, language: str | None = None, **settings: Any) -> Result:
        """Like `run`. Cancelling the task ends the job."""
        return await wait_async(self._submit({"code": code, "language": language, **settings}, Result))

    def map(self, jobs: Iterable[_job.Job], *, raise_errors: bool = True, **defaults: Any) -> Iterator[Result]:
        """Run jobs side by side, and yield their results in order. Leaving the loop ends those that are under way.

        A job is a dict of settings or a string of code. Without `raise_errors`, one that hutch refused or failed to
        run gives a result with the status `invalid_job` or `sandbox_error`.
        """
        with closing(self._under_way(jobs, defaults, raise_errors)) as futures:
            for future in futures:
                yield wait(future)

    async def map_async(
        self, jobs: Iterable[_job.Job], *, raise_errors: bool = True, **defaults: Any
    ) -> AsyncIterator[Result]:
        """Like `map`, for `async for`."""
        with closing(self._under_way(jobs, defaults, raise_errors)) as futures:
            for future in futures:
                yield await wait_async(future)

    def close(self) -> None:
        """End the jobs under way, the forwards and the process. Sandboxes and their background commands live on."""
        with self._lock:
            batch, self._batch = self._batch, None
            streams = list(self._streams)
        for stream in streams:
            stream.stop(SandboxError("the client was closed", "closed"))
        if batch:
            atexit.unregister(batch.close)
            batch.close()

    def __enter__(self) -> Client:  # noqa: PYI034 - Python 3.10 has no Self.
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _under_way(
        self, jobs: Iterable[_job.Job], defaults: Mapping[str, Any], raise_errors: bool
    ) -> Generator[Future[Result], None, None]:
        if isinstance(jobs, str | Mapping):
            raise InvalidJobError("map takes many jobs: put this one in a list, or call run", "bad_usage")
        futures: deque[Future[Result]] = deque()
        try:
            for job in jobs:
                futures.append(self._submit(job, Result, defaults, raise_errors))
                while futures and (len(futures) >= self._ahead or futures[0].done()):
                    yield futures.popleft()
            while futures:
                yield futures.popleft()
        finally:
            for future in reversed(futures):
                future.cancel()

    def _submit(
        self, job: _job.Job, kind: type[Kind], defaults: Mapping[str, Any] | None = None, raise_errors: bool = True
    ) -> Future[Kind]:
        fields = _job.build(job, defaults)
        line = _job.encode(fields)
        collect = fields.get("collect")
        workspace = collect.get("workspace") if isinstance(collect, Mapping) else None

        def convert(answer: Future[dict[str, Any]]) -> Kind:
            raw = answer.result()
            if raise_errors and (error := error_in(raw)):
                raise error
            return kind(raw, partial(fetch, self._program, workspace))

        return then(self._open().submit(line), convert)

    def _stream(self, args: Sequence[str], stdin: bytes = b"") -> Stream:
        stream = Stream(self._program, args, stdin)
        with self._lock:
            self._streams.add(stream)
        return stream

    def _open(self) -> Batch:
        with self._lock:
            if not (self._batch and self._batch.usable()):
                if self._batch:
                    atexit.unregister(self._batch.close)
                self._batch = Batch(self._program, self._flags)
                atexit.register(self._batch.close)
            return self._batch


def flags(**settings: object) -> list[str]:
    return [
        f"--{name.replace('_', '-')}={value}"
        for name, values in settings.items()
        for value in (values if isinstance(values, list | tuple) else [values])
        if value is not None
    ]


def fetch(program: Program, workspace: str | None, reference: str) -> bytes:
    return wait(program.call(["workspace", "cat", *flags(workspace=workspace), "--", reference]))


default = Client()
run, run_async, map, map_async = default.run, default.run_async, default.map, default.map_async
