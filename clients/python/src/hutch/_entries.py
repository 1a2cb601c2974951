"""The calls on a sandbox's files, as futures."""

import json
import posixpath
from concurrent.futures import Future
from typing import IO, Any

from . import _listing_step
from ._errors import InvalidJobError, NotFoundError
from ._futures import chain, then
from ._listings import EntryInfo, FileType, new_entry
from ._session import Session

Data = str | bytes | IO[str] | IO[bytes]

# hutch lists no deeper. A larger depth is how callers ask for everything.
MAX_DEPTH = 64


def read(session: Session, path: str, format: str) -> Future[Any]:
    if format not in ("text", "bytes"):
        raise InvalidJobError(f'format is "text" or "bytes", not {format!r}', "bad_usage")
    content = session.verb("get", path, "-")
    return content if format == "bytes" else then(content, lambda done: done.result().decode(errors="replace"))


def write(session: Session, path: str, data: Data) -> Future[EntryInfo]:
    given = data if isinstance(data, str | bytes | bytearray) else data.read()
    content = given.encode() if isinstance(given, str) else bytes(given)

    def describe(done: Future[EntryInfo | None]) -> EntryInfo:
        # The write has succeeded even if a process has taken the file away since.
        full = posixpath.normpath(posixpath.join(session.workdir, path))
        found = None if is_too_old(done) else done.result()
        return found or EntryInfo(posixpath.basename(full), FileType.FILE, full, len(content), 0o644)

    written = session.verb("put", "-", path, flags=["--as-change"], stdin=content)
    return then(chain(written, lambda _: find(session, path)), describe)


def listing(session: Session, path: str, depth: int) -> Future[list[EntryInfo]]:
    if depth < 1:
        raise InvalidJobError(f"depth is 1 or more, not {depth}", "bad_usage")
    listed = session.verb("files ls", path, flags=[f"--depth={min(depth, MAX_DEPTH)}"])

    def convert(done: Future[bytes]) -> list[EntryInfo]:
        return sorted(map(new_entry, json.loads(done.result())), key=lambda entry: entry.path)

    return chain(
        then(listed, is_too_old), lambda old: _listing_step.listing(session, path, depth) if old else then(listed, convert)
    )


def is_too_old(done: Future[Any]) -> bool:
    """Tell whether the session's supervisor lacks the call. A session that was started before an upgrade keeps working."""
    return getattr(done.exception(), "reason", None) == "session_version"


def info(session: Session, path: str) -> Future[EntryInfo]:
    return then(session.verb("files stat", path), lambda done: new_entry(json.loads(done.result())))


def find(session: Session, path: str) -> Future[EntryInfo | None]:
    def convert(done: Future[EntryInfo]) -> EntryInfo | None:
        try:
            return done.result()
        except NotFoundError as error:
            if error.reason != "file_missing":
                raise
            return None

    return then(info(session, path), convert)


def exists(session: Session, path: str) -> Future[bool]:
    return then(find(session, path), lambda done: done.result() is not None)


def make_dir(session: Session, path: str) -> Future[bool]:
    def make(existed: bool) -> Future[bool]:
        # Also when something is there, since hutch refuses a file in the way.
        return then(session.verb("files mkdir", path), lambda done: done.result() is not None and not existed)

    return chain(exists(session, path), make)


def remove(session: Session, path: str) -> Future[bytes]:
    return session.verb("files rm", path)


def rename(session: Session, old_path: str, new_path: str) -> Future[EntryInfo]:
    return chain(session.verb("files mv", old_path, new_path), lambda _: info(session, new_path))
