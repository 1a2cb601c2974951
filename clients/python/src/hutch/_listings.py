"""What a sandbox tells of its files, processes and checkpoints."""

import base64
import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Any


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
    modified_time: datetime | None = field(default=None, compare=False)
    symlink_target: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class ProcessInfo:
    """A command that runs in the background. `pid` is hutch's name for it, such as "p1"."""

    pid: str
    cmd: str
    args: list[str]
    started_at: datetime


@dataclass(frozen=True)
class CheckpointInfo:
    """A saved state of a sandbox's files. `size` is the bytes that it added on disk."""

    name: str
    created_at: datetime
    size: int


def new_entry(raw: Mapping[str, Any]) -> EntryInfo:
    path = os.fsdecode(base64.b64decode(raw["path_base64"])) if "path_base64" in raw else raw["path"]
    kind = {"file": FileType.FILE, "dir": FileType.DIR}.get(raw["type"])
    name, mode = posixpath.basename(path) or path, int(raw["mode"], 8)
    return EntryInfo(name, kind, path, raw["size"], mode, moment(raw["modified_at"]), raw.get("target"))


def new_process(raw: Mapping[str, Any]) -> ProcessInfo:
    cmd, *args = raw["command"]
    return ProcessInfo(raw["process_id"], cmd, args, moment(raw["started_at"]))


def new_checkpoint(raw: Mapping[str, Any]) -> CheckpointInfo:
    return CheckpointInfo(raw["name"], moment(raw["created_at"]), raw["bytes"])


def moment(written: str) -> datetime:
    # Python 3.10 reads no Z, and a fraction only of three or six digits.
    padded = re.sub(r"\.(\d+)", lambda fraction: f".{fraction[1]:0<6.6}", written)
    return datetime.fromisoformat(padded.replace("Z", "+00:00"))
