"""Turns Python's values into a Job. hutch checks the fields."""

import base64
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._cases import as_cases
from ._errors import InvalidJobError
from ._result import File

Job = Mapping[str, Any] | str

LIMITS = ("timeout", "cpu_time", "setup_timeout", "total_timeout", "memory", "cpus", "pids", "disk", "stack", "output")
VALIDATORS = ("checker", "interactor")
MERGED = ("limits", "collect", "env")


def build(job: Job, defaults: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A string is code. A limit may stand beside the other fields, and a field that is None is left out."""
    if not isinstance(job, Mapping | str):
        raise InvalidJobError(f"a job is a dict or a string of code, not {type(job).__name__}", "bad_field")
    fields: dict[str, Any] = {}
    own: Mapping[str, Any] = {"code": job} if isinstance(job, str) else job
    for layer in (defaults or {}, own):
        for name, value in layer.items():
            if value is None:
                continue
            if name in LIMITS:
                name, value = "limits", {name: value}
            mergeable = name in MERGED and isinstance(value, Mapping) and isinstance(fields.get(name, {}), Mapping)
            fields[name] = {**fields.get(name, {}), **value} if mergeable else value
    if "code" in fields and not fields.keys() & {"language", "filename", "session_id"}:
        fields["language"] = "python"
    if isinstance(fields.get("stdin"), bytes):
        fields["stdin_base64"] = fields.pop("stdin")
    if isinstance(fields.get("files"), Mapping):
        fields["files"] = [as_input(path, content) for path, content in fields["files"].items()]
    for name in fields.keys() & VALIDATORS:
        fields[name] = build(in_file(Path(fields[name])) if isinstance(fields[name], os.PathLike) else fields[name])
    if "cases" in fields:
        fields["cases"] = as_cases(fields["cases"], validated=bool(fields.keys() & VALIDATORS))
    return fields


def in_file(path: Path) -> dict[str, Any]:
    """Read a checker or an interactor, with the headers that lie beside it."""
    try:
        saved = path.read_bytes()
        code = saved.decode("utf-16" if saved[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
        beside = path.parent.iterdir() if "include" in code else ()
        headers = {each.name: each.read_bytes() for each in beside if each.suffix.lower() in (".h", ".hh", ".hpp")}
    except OSError as error:
        raise InvalidJobError(f"cannot read the program: {error}", "file_missing") from error
    return {"filename": path.name, "code": code, "files": headers}


def as_input(path: str, content: str | bytes | File) -> dict[str, Any]:
    if isinstance(content, File):
        return {"path": path, "content_base64": content.read_bytes(), "mode": content.mode}
    return {"path": path, "content_base64" if isinstance(content, bytes) else "content": content}


def encode(fields: Mapping[str, Any]) -> bytes:
    if fields.keys() == {"cancel"}:  # hutch would take it for a request, and answer nothing.
        raise InvalidJobError('a job has no field "cancel"', "unknown_field")
    try:
        return json.dumps(fields, default=plain, allow_nan=False).encode() + b"\n"
    except (TypeError, ValueError) as error:
        raise InvalidJobError(
            f"the job cannot be written as JSON: {error}", "bad_field", id=fields.get("id")
        ) from error


def plain(value: object) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"it holds a value of the type {type(value).__name__}")
