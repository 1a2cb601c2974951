"""What comes back from a job."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._errors import NotFoundError

# Reads the content behind a workspace reference.
Fetch = Callable[[str], bytes]


@dataclass(frozen=True)
class File:
    """One change to the file system. `raw` has every field that hutch gave."""

    path: str
    relative_path: str
    name: str
    change: str
    type: str
    size: int
    mode: str | None
    mime: str | None
    content: str | None = field(repr=False)
    """The text of a text file that came inline, and None for any other."""
    workspace_ref: str | None
    raw: Mapping[str, Any] = field(repr=False)
    _fetch: Fetch | None = field(repr=False, compare=False)

    def read_bytes(self) -> bytes:
        if self.content is not None:
            return self.content.encode()
        if self.raw.get("encoding") == "data_uri":
            return base64.b64decode(self.raw["content"].rpartition(",")[2])
        if self.workspace_ref and self._fetch:
            return self._fetch(self.workspace_ref)
        why = self.raw.get("skipped") or ("it was deleted" if self.change == "deleted" else f"it is a {self.type}")
        raise NotFoundError(f"{self.path!r} came without content: {why}", "file_missing")


def new_file(raw: Mapping[str, Any], fetch: Fetch | None) -> File:
    names = ("path", "relative_path", "name", "change", "type", "size", "mode", "mime", "workspace_ref")
    fields: dict[str, Any] = {name: raw.get(name) for name in names}
    return File(**fields, content=None if "encoding" in raw else raw.get("content"), raw=raw, _fetch=fetch)


class Outcome:
    """What a program's result and a cell's have in common. `raw` has every field that hutch gave."""

    def __init__(self, raw: Mapping[str, Any], fetch: Fetch | None = None) -> None:
        self.raw = raw
        self.id: Any = raw.get("id")
        self.status: str = raw["status"]
        self.success: bool = raw["success"]
        self.reason: str | None = raw.get("reason")
        self.message: str | None = raw.get("message")
        self.exit_code: int = raw["exit_code"]
        self.stdout: str = raw["stdout"]
        self.stderr: str = raw["stderr"]
        self.truncated: bool = raw["truncated"]
        self.files: list[File] = [new_file(each, fetch) for each in raw["files"]]
        self.denied: list[dict[str, Any]] = raw["denied"]
        self.warnings: list[str] = raw.get("warnings", [])
        self.session_id: str | None = raw.get("session_id")
        self.state_lost: bool = raw.get("state_lost", False)
        self.execution_time: float = raw["usage"]["wall_ms"] / 1000
        """Seconds of wall time."""
        self.memory_usage: int = raw["usage"]["peak_memory_bytes"]
        """The peak, in bytes."""

    @property
    def output(self) -> str:
        """The same as `stdout`."""
        return self.stdout

    def __repr__(self) -> str:
        said = f", message={self.message!r}" if self.message else ""
        return f"{type(self).__name__}(status={self.status!r}{said}, stdout={self.stdout[:200]!r})"


class Changes(Outcome):
    """All that has changed in a sandbox since its setup. `warnings` names what the patch leaves out."""

    def __init__(self, raw: Mapping[str, Any], fetch: Fetch | None = None) -> None:
        super().__init__(raw, fetch)
        self.patch: bytes = b""
        """For `git apply`, in the working directory."""


class Result(Outcome):
    """How a program or a command ended."""

    def __init__(self, raw: Mapping[str, Any], fetch: Fetch | None = None) -> None:
        super().__init__(raw, fetch)
        self.cases: list[Result] = [Result(case, fetch) for case in raw.get("cases", [])]
        self.passed: bool | None = raw.get("passed")
        """None for anything but one of `cases`."""
        self.name: str | None = raw.get("name")
        self.checker_message: str | None = raw.get("checker_message")
        self.score: float | None = raw.get("score")
        self.difference: dict[str, Any] | None = raw.get("difference")

    @property
    def error(self) -> str | None:
        """None after a success, and otherwise `stderr`, or that of the first case that failed, and `message`."""
        stderr = next((case.stderr for case in self.cases if not case.success), self.stderr)
        return None if self.success else "\n".join(filter(None, (stderr.rstrip("\n"), self.message)))
