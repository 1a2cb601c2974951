"""The driver's end of the channel to hutch, and the forms in which values and exceptions cross it."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

Request = dict[str, list[str]]

FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "text/latex": "latex",
    "application/json": "json",
}
LONGEST_EXCEPTION_PART = 65536
SHOWN = 205

descriptors = {"requests": 3, "replies": 4}
replying = threading.RLock()


class Interrupts:
    """Turns SIGINT into KeyboardInterrupt, but only within a cell, and not before a reply's line is whole."""

    def __init__(self) -> None:
        self.wanted = self.held = self.pending = False

    def handle(self, number: int, frame: object) -> None:
        self.pending = self.wanted and self.held
        if self.wanted and not self.held:
            raise KeyboardInterrupt


interrupts = Interrupts()


def claim() -> None:
    """Moves the channel out of the way of cells, and keeps it from the programs that they start."""
    for name, number in descriptors.items():
        descriptors[name] = os.dup2(number, 200 + number, inheritable=False)
        os.close(number)


def requests() -> Iterator[Request]:
    received = bytearray()
    while piece := os.read(descriptors["requests"], 65536):
        received += piece
        if received.endswith(b"\0\0"):
            request: Request = {}
            for field in os.fsdecode(bytes(received[:-2])).split("\0"):
                name, _, value = field.partition("=")
                request.setdefault(name, []).append(value)
            received.clear()
            yield request


def reply(**message: object) -> None:
    rest = memoryview(f"{json.dumps(message)}\n".encode())
    with replying:
        interrupts.held = is_main = threading.current_thread() is threading.main_thread()
        try:
            while rest:
                rest = rest[os.write(descriptors["replies"], rest) :]
        finally:
            interrupts.held = False
    if is_main and interrupts.pending:
        interrupts.handle(0, None)


def start(request: Request) -> None:
    """Tells that a cell begins. A thread's display before that gets no answer, so it must not wait for one of this cell's."""
    with replying:
        if "shown" in descriptors:
            with contextlib.suppress(OSError):  # A cell may have closed it.
                os.close(descriptors.pop("shown"))
        for path in request.get("shown", []):
            opened = os.open(path, os.O_RDONLY)
            descriptors["shown"] = os.dup2(opened, SHOWN, inheritable=False)
            os.close(opened)
        reply(started=int(request["id"][0]))


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def display(bundle: Mapping[str, Any], is_main_result: bool = False, *, is_last: bool = False) -> None:
    """Sends a value, given as its forms by MIME type. Unless nothing is printed after it, it waits until that is shown."""
    forms = {FIELDS[mime]: encode(FIELDS[mime], value) for mime, value in bundle.items() if mime in FIELDS}
    if not forms:
        return
    flush_streams()
    with replying:
        reply(display={**forms, "is_main_result": is_main_result})
        if "shown" in descriptors and not is_last:
            os.read(descriptors["shown"], 1)


def encode(field: str, value: Any) -> object:
    if field == "json":
        try:
            return json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)  # JSON has no NaN.
        except (TypeError, ValueError):
            return None
    if field in ("png", "jpeg", "pdf"):
        return base64.b64encode(value).decode() if isinstance(value, bytes) else "".join(str(value).split())
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def describe(error: BaseException) -> dict[str, str]:
    try:
        value = str(error)
    except Exception:
        value = "(the exception cannot be printed)"
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    return {"name": type(error).__name__, "value": shorten(value), "traceback": shorten("".join(lines))}


def shorten(text: str) -> str:
    half, excess = LONGEST_EXCEPTION_PART // 2, len(text) - LONGEST_EXCEPTION_PART
    return f"{text[:half]}\n[{excess} characters left out]\n{text[-half:]}" if excess > 0 else text
