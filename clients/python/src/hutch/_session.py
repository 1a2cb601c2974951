"""What `Sandbox` and `AsyncSandbox` do, as futures."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from . import _client, _job
from ._client import Client
from ._errors import InvalidJobError, NotFoundError, error_in
from ._events import Callback, Events, Kind, Step
from ._execution import Execution, OutputMessage, in_messages
from ._forward import Relay
from ._futures import then
from ._listings import CheckpointInfo, new_checkpoint
from ._result import Changes, Result

Envs = Mapping[str, str] | None

CELL_TIMEOUT = 300


@dataclass(frozen=True)
class Session:
    client: Client
    id: str
    workdir: str
    workspace: str | None = None

    def job(self, **fields: Any) -> dict[str, Any]:
        return _job.build(fields, {"session_id": self.id, "collect": self.workspace and {"workspace": self.workspace}})

    def step(
        self, job: dict[str, Any], kind: type[Kind], on_stdout: Callback[str], on_stderr: Callback[str]
    ) -> Step[Kind]:
        if not (on_stdout or on_stderr):
            return self.client._submit(job, kind)
        args = ["run", "--events", "--job=-", *self.client._program.rules]
        return Events(
            partial(self.client._stream, args, _job.encode(job)), partial(self.outcome, kind), on_stdout, on_stderr
        )

    def outcome(self, kind: type[Kind], raw: Mapping[str, Any]) -> Kind:
        if error := error_in(raw):
            raise error
        return kind(raw, partial(_client.fetch, self.client._program, self.workspace))

    def verb(
        self,
        name: str,
        *args: str,
        flags: Sequence[str] = (),
        stdin: bytes = b"",
        undo: Callable[[bytes], object] | None = None,
    ) -> Future[bytes]:
        return self.client._program.call(command(name, self.id, *args, flags=flags), stdin, undo)

    def cell(
        self,
        code: str,
        language: str | None,
        envs: Envs,
        timeout: float | None,
        on_stdout: Callback[OutputMessage],
        on_stderr: Callback[OutputMessage],
    ) -> Step[Execution]:
        job = self.job(code=code, language=language or "python", env=envs, timeout=duration(timeout))
        return self.step(job, Execution, in_messages(on_stdout, error=False), in_messages(on_stderr, error=True))

    def changes(self) -> Future[Changes]:
        folder = tempfile.TemporaryDirectory(prefix="hutch-patch-", ignore_cleanup_errors=True)
        patch = Path(folder.name, "patch")  # It cannot share stdout with the Result.

        def convert(done: Future[bytes]) -> Changes:
            with folder:
                changes = self.outcome(Changes, json.loads(done.result()))
                changes.patch = patch.read_bytes()
                return changes

        flags = [*_client.flags(patch=patch, workspace=self.workspace), *self.client._program.rules]
        return then(self.verb("changes", flags=flags), convert)

    def forward(self, port: int, host: str, host_port: int) -> Relay:
        outside = f"[{host}]" if ":" in host else host
        return Relay(self.client._stream(command("forward", self.id, f"{outside}:{host_port}:{port}")))

    def checkpoint(self, name: str | None) -> Future[str]:
        return then(self.verb("checkpoint", name or ""), name_in)

    def checkpoints(self) -> Future[list[CheckpointInfo]]:
        return then(self.verb("checkpoints"), lambda done: [new_checkpoint(each) for each in json.loads(done.result())])

    def remove_checkpoint(self, name: str) -> Future[bytes]:
        return self.verb("checkpoints", flags=[f"--rm={name}"])

    def rollback(self, name: str | None) -> Future[str]:
        return then(self.verb("rollback", name or ""), name_in)

    def fork(self, timeout: float | None, count: int, checkpoint: str | None) -> Future[list[Session]]:
        if count < 1:
            raise InvalidJobError(f"count is 1 or more, not {count}", "bad_usage")
        flags = _client.flags(count=count, ttl=None if timeout is None else duration(timeout), **{"from": checkpoint})
        forked = self.verb(
            "fork",
            flags=[*flags, *self.client._program.rules],
            undo=lambda stdout: verb(self.client, "rm", *json.loads(stdout)["session_ids"]),
        )
        return then(forked, lambda done: [replace(self, id=each) for each in json.loads(done.result())["session_ids"]])

    def set_timeout(self, timeout: float) -> Future[bytes]:
        return self.verb("extend", duration(timeout), flags=["--from-now"])

    def set_secret(self, name: str, value: str, hosts: str | Sequence[str]) -> Future[bytes]:
        program = self.client._program
        with_value = replace(program, environment={**program.environment, name: value})  # Arguments are public.
        return with_value.call(
            command("secret", self.id, f"{name}@{hosts if isinstance(hosts, str) else ','.join(hosts)}")
        )

    def is_running(self) -> Future[bool]:
        return then(self.verb("show"), found)

    def kill(self) -> Future[bool]:
        return then(self.verb("rm"), found)


def create(
    template: str | None, timeout: float | None, envs: Envs, client: Client | None, settings: Mapping[str, Any]
) -> Future[Session]:
    owner = client or _client.default
    fields = _job.build({"image": template, "env": envs}, settings)
    lifetime = [] if timeout is None else [f"--ttl={duration(timeout)}"]
    created = owner._program.call(
        ["session", "create", "--job=-", *lifetime, *owner._program.rules],
        _job.encode(fields),
        undo=lambda stdout: verb(owner, "rm", json.loads(stdout).get("session_id", "")),
    )

    def convert(done: Future[bytes]) -> Session:
        raw = json.loads(done.result())
        setup = Result(raw)
        if setup.error is not None:  # There is no sandbox to return.
            raise InvalidJobError(setup.error, setup.status)
        return Session(owner, raw["session_id"], raw["workdir"], raw.get("workspace"))

    return then(created, convert)


def connect(sandbox_id: str, client: Client | None) -> Future[Session]:
    owner = client or _client.default

    def convert(done: Future[bytes]) -> Session:
        info = json.loads(done.result())
        return Session(owner, info["id"], info["workdir"], info.get("workspace"))

    return then(verb(owner, "show", sandbox_id), convert)


def verb(client: Client, name: str, *args: str) -> Future[bytes]:
    return client._program.call(command(name, *args))


def command(name: str, *args: str, flags: Sequence[str] = ()) -> list[str]:
    return ["session", *name.split(), "--json", *flags, "--", *args]


def duration(seconds: float | None) -> str:
    return str(seconds) if seconds else "none"


def found(done: Future[bytes]) -> bool:
    try:
        done.result()
    except NotFoundError:
        return False
    return True


def name_in(done: Future[bytes]) -> str:
    return str(json.loads(done.result())["name"])
