"""What `Sandbox` and `AsyncSandbox` do, as futures."""

from __future__ import annotations

import base64
import json
import os
import posixpath
import stat
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from enum import Enum
from typing import IO, Any

from . import _client, _job
from ._client import Client
from ._errors import HutchError, InvalidJobError, NotFoundError
from ._execution import Execution
from ._futures import then
from ._result import Result

Envs = Mapping[str, str] | None
Data = str | bytes | IO[str] | IO[bytes]

COMMAND_TIMEOUT, CELL_TIMEOUT = 60, 300

NO_FOLDER = 3
# It works with GNU's tools and BusyBox's. No path holds two slashes, so they can end a record.
LIST_SCRIPT = f"""
cd -- "$1" || exit {NO_FOLDER}
printf '%s//\\n' "${{PWD%/}}"
find . -mindepth 1 -maxdepth "$2" -exec stat -c '%f %s %n//' {{}} +
"""


class FileType(Enum):
    FILE = "file"
    DIR = "dir"


@dataclass(frozen=True)
class EntryInfo:
    """A file or folder in a sandbox. `type` is None for a link or a special file."""

    name: str
    type: FileType | None
    path: str
    size: int
    mode: int


@dataclass(frozen=True)
class Session:
    client: Client
    id: str
    workdir: str
    workspace: str | None = None

    def command(self, cmd: str, envs: Envs, user: str | None, cwd: str | None, timeout: float | None) -> Future[Result]:
        workdir = cwd and posixpath.join(self.workdir, cwd)
        step = {"command": ["bash", "-c", cmd], "user": user, "workdir": workdir}
        return self.client._submit(step, Result, self._step(envs, timeout))

    def cell(self, code: str, language: str | None, envs: Envs, timeout: float | None) -> Future[Execution]:
        return self.client._submit(
            {"code": code, "language": language or "python"}, Execution, self._step(envs, timeout)
        )

    def read(self, path: str, format: str) -> Future[Any]:
        if format not in ("text", "bytes"):
            raise InvalidJobError(f'format is "text" or "bytes", not {format!r}', "bad_usage")
        content = verb(self.client, "get", self.id, path, "-")
        return content if format == "bytes" else then(content, lambda done: done.result().decode(errors="replace"))

    def write(self, path: str, data: Data) -> Future[EntryInfo]:
        given = data if isinstance(data, str | bytes | bytearray) else data.read()
        content = given.encode() if isinstance(given, str) else bytes(given)

        def describe(done: Future[bytes]) -> EntryInfo:
            done.result()
            full = posixpath.normpath(posixpath.join(self.workdir, path))
            return EntryInfo(posixpath.basename(full), FileType.FILE, full, len(content), 0o644)

        return then(verb(self.client, "put", self.id, "-", path, flags=("--as-change",), stdin=content), describe)

    def entries(self, path: str, depth: int) -> Future[list[EntryInfo]]:
        if depth < 1:
            raise InvalidJobError(f"depth is 1 or more, not {depth}", "bad_usage")
        step = {"command": ["sh", "-c", LIST_SCRIPT, "sh", path, str(depth)], "collect": {"paths": []}}
        return then(self.client._submit(step, Result, {"session_id": self.id}), lambda done: entries_in(done.result()))

    def set_timeout(self, timeout: float) -> Future[bytes]:
        return verb(self.client, "extend", self.id, duration(timeout), flags=("--from-now",))

    def is_running(self) -> Future[bool]:
        return then(verb(self.client, "show", self.id), found)

    def kill(self) -> Future[bool]:
        return then(verb(self.client, "rm", self.id), found)

    def _step(self, envs: Envs, timeout: float | None) -> dict[str, Any]:
        collect = self.workspace and {"workspace": self.workspace}
        return {"session_id": self.id, "env": envs, "timeout": duration(timeout), "collect": collect}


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


def verb(client: Client, name: str, *args: str, flags: tuple[str, ...] = (), stdin: bytes = b"") -> Future[bytes]:
    return client._program.call(["session", name, "--json", *flags, "--", *args], stdin)


def duration(seconds: float | None) -> str:
    return str(seconds) if seconds else "none"


def found(done: Future[bytes]) -> bool:
    try:
        done.result()
    except NotFoundError:
        return False
    return True


def entries_in(listing: Result) -> list[EntryInfo]:
    if listing.exit_code == NO_FOLDER:
        raise NotFoundError(f"cannot list the folder: {listing.stderr.strip()}", "file_missing", listing.session_id)
    if not listing.success or listing.truncated:
        why = listing.error or "it has too many entries: lower depth, or raise the sandbox's output limit"
        raise HutchError(f"cannot list the folder: {why}", "list_failed", listing.session_id)
    exact = listing.raw.get("stdout_base64")
    folder, *records, _ = (os.fsdecode(base64.b64decode(exact)) if exact else listing.stdout).split("//\n")
    entries = []
    for record in records:
        bits, size, path = record.split(" ", 2)
        mode = int(bits, 16)
        kind = {stat.S_IFREG: FileType.FILE, stat.S_IFDIR: FileType.DIR}.get(stat.S_IFMT(mode))
        entries.append(EntryInfo(posixpath.basename(path), kind, folder + path[1:], int(size), stat.S_IMODE(mode)))
    return sorted(entries, key=lambda entry: entry.path)
