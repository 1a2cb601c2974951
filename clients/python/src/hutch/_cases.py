"""Turns Python's values into a Job's cases."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._errors import InvalidJobError


def as_cases(given: Any, *, validated: bool) -> Any:
    """A path is a folder of cases. What is no list of dicts is left for hutch to refuse."""
    if isinstance(given, str | os.PathLike):
        return in_folder(Path(given), validated=validated)
    if not isinstance(given, list | tuple):
        return given
    return [
        {name: as_text(value) for name, value in case.items()} if isinstance(case, Mapping) else case for case in given
    ]


def as_text(value: object) -> object:
    """Bytes would otherwise be sent in base64, which a case takes for its text."""
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError as error:
        advice = "a case's bytes must be UTF-8: give others as stdin_source or expected_source"
        raise InvalidJobError(advice, "bad_field") from error


def in_folder(folder: Path, *, validated: bool) -> list[dict[str, str]]:
    """Find what `hutch run --cases` does."""
    found: dict[str, dict[str, str]] = {}
    try:
        gather(found, folder.absolute(), "", ())
    except OSError as error:
        raise InvalidJobError(f"cannot read the cases: {error}", "file_missing") from error
    cases = []
    for name in sorted(found, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(255), name), name)):
        files = found[name]
        answer = files.get(".ans") or files.get(".out")
        if ".in" in files:
            cases.append({"name": name, "stdin_source": files[".in"]} | ({"expected_source": answer} if answer else {}))
        elif ".ans" in files:
            raise InvalidJobError(f"the answer {answer!r} has no input: add one, or remove it", "bad_input")
    unanswered = [case["stdin_source"] for case in cases if "expected_source" not in case]
    if not cases:
        advice = f"the folder {str(folder)!r} has no cases: put each in as X.in, with X.ans or X.out"
        raise InvalidJobError(advice, "bad_input")
    if unanswered and (not validated or len(unanswered) < len(cases)):
        raise InvalidJobError(f"the input {unanswered[0]!r} has no answer: add a .ans or .out file", "bad_input")
    return cases


def gather(found: dict[str, dict[str, str]], folder: Path, prefix: str, above: tuple[Path, ...]) -> None:
    if folder.resolve() in above:
        return
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_dir():
            gather(found, path, f"{prefix}{path.name}/", (*above, folder.resolve()))
        else:
            found.setdefault(prefix + path.stem, {})[path.suffix.lower()] = str(path)
