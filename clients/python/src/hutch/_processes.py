"""The calls on a sandbox's commands, as futures."""

import json
import posixpath
from concurrent.futures import Future
from dataclasses import asdict, dataclass
from enum import Enum
from functools import partial
from typing import Any

from . import _job
from ._errors import InvalidJobError, NotFoundError
from ._events import Callback, Events, Step
from ._futures import then
from ._listings import ProcessInfo, new_process
from ._result import Result
from ._session import Envs, Session, duration

COMMAND_TIMEOUT = 60


class Default(Enum):
    TIMEOUT = "60 seconds, or none in the background"


Timeout = float | None | Default


@dataclass(frozen=True)
class PtySize:
    """The size of a command's terminal."""

    rows: int
    cols: int


def describe(
    session: Session,
    cmd: str,
    *,
    background: bool,
    envs: Envs,
    user: str | None,
    cwd: str | None,
    timeout: Timeout,
    stdin: bool | str | bytes | None,
    tty: bool | PtySize,
) -> dict[str, Any]:
    if isinstance(timeout, Default):
        limit = None if background else duration(COMMAND_TIMEOUT)
    else:
        limit = duration(timeout)
    return session.job(
        command=["bash", "-c", cmd],
        env=envs,
        user=user,
        workdir=cwd and posixpath.join(session.workdir, cwd),
        timeout=limit,
        background=background or None,
        keep_stdin=stdin is True or None,
        stdin=None if isinstance(stdin, bool) else stdin,
        tty=asdict(tty) if isinstance(tty, PtySize) else tty or None,
    )


def start(session: Session, job: dict[str, Any]) -> Future[str]:
    def undo(stdout: bytes) -> None:
        if pid := json.loads(stdout).get("process_id"):
            kill(session, pid, "KILL")

    def convert(done: Future[bytes]) -> str:
        raw = json.loads(done.result())
        if "process_id" not in raw:  # There is no process to return.
            raise InvalidJobError(Result(raw).error or "the command did not start", raw["status"], session.id)
        return str(raw["process_id"])

    # In the batch it would wait for a worker, and a cancelled start would leave its process running.
    program = session.client._program
    return then(program.call(["run", "--job=-", *program.rules], _job.encode(job), undo), convert)


def running(session: Session) -> Future[list[ProcessInfo]]:
    listed = session.verb("ps")
    return then(listed, lambda done: [new_process(each) for each in json.loads(done.result()) if each["running"]])


def find(session: Session, pid: str) -> Future[str]:
    def convert(done: Future[bytes]) -> str:
        if pid not in [each["process_id"] for each in json.loads(done.result())]:
            message = f"the sandbox has no process {pid!r}, or has forgotten it: see commands.list()"
            raise NotFoundError(message, "process_unknown", session.id)
        return pid

    return then(session.verb("ps"), convert)


def attach(session: Session, pid: str, on_stdout: Callback[str], on_stderr: Callback[str]) -> Events[Result]:
    command = partial(session.client._stream, ["session", "attach", "--events", "--", session.id, pid])
    return Events(command, partial(session.outcome, Result), on_stdout, on_stderr)


def ending(session: Session, pid: str) -> Step[Result]:
    return then(session.verb("wait", pid), lambda done: session.outcome(Result, json.loads(done.result())))


def kill(session: Session, pid: str, signal: str | int) -> Future[bool]:
    def convert(done: Future[bytes]) -> bool:
        try:
            return bool(json.loads(done.result())["signalled"])
        except NotFoundError as error:
            if error.reason != "process_unknown":
                raise
            return False

    return then(session.verb("signal", str(pid), signal if isinstance(signal, str) else str(int(signal))), convert)


def send(session: Session, pid: str, data: str | bytes) -> Future[bytes]:
    return session.verb("send", str(pid), stdin=data.encode() if isinstance(data, str) else data)


def close_stdin(session: Session, pid: str) -> Future[bytes]:
    return session.verb("send", str(pid), flags=["--close"])


def resize(session: Session, pid: str, size: PtySize) -> Future[bytes]:
    return session.verb("resize", str(pid), str(size.rows), str(size.cols))
