"""Lists a folder through a step, for a session whose supervisor is from before `hutch session files`."""

import base64
import os
import posixpath
import stat
from concurrent.futures import Future

from ._errors import HutchError, NotFoundError
from ._futures import then
from ._listings import EntryInfo, FileType
from ._result import Result
from ._session import Session

NO_FOLDER = 3
# It works with GNU's tools and BusyBox's. No path holds two slashes, so they can end a record.
SCRIPT = f"""
cd -- "$1" || exit {NO_FOLDER}
printf '%s//\\n' "${{PWD%/}}"
find . -mindepth 1 -maxdepth "$2" -exec stat -c '%f %s %n//' {{}} +
"""


def listing(session: Session, path: str, depth: int) -> Future[list[EntryInfo]]:
    step = session.job(command=["sh", "-c", SCRIPT, "sh", path, str(depth)], collect={"paths": []})
    return then(session.client._submit(step, Result), lambda done: entries_in(done.result()))


def entries_in(printed: Result) -> list[EntryInfo]:
    if printed.exit_code == NO_FOLDER:
        raise NotFoundError(f"cannot list the folder: {printed.stderr.strip()}", "file_missing", printed.session_id)
    if not printed.success or printed.truncated:
        why = printed.error or "it has too many entries: lower depth, or raise the sandbox's output limit"
        raise HutchError(f"cannot list the folder: {why}", "list_failed", printed.session_id)
    exact = printed.raw.get("stdout_base64")
    folder, *records, _ = (os.fsdecode(base64.b64decode(exact)) if exact else printed.stdout).split("//\n")
    entries = []
    for record in records:
        bits, size, path = record.split(" ", 2)
        mode = int(bits, 16)
        kind = {stat.S_IFREG: FileType.FILE, stat.S_IFDIR: FileType.DIR}.get(stat.S_IFMT(mode))
        entries.append(EntryInfo(posixpath.basename(path), kind, folder + path[1:], int(size), stat.S_IMODE(mode)))
    return sorted(entries, key=lambda entry: entry.path)
