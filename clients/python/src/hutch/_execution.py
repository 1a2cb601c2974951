"""What comes back from a cell."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ._events import Callback, Calls
from ._result import Fetch, Outcome

FORMATS = ("text", "html", "markdown", "svg", "png", "jpeg", "pdf", "latex", "json")


@dataclass(frozen=True)
class Display:
    """One value that a cell showed, in each form that it has. `png`, `jpeg` and `pdf` are in base64."""

    text: str | None = None
    html: str | None = field(default=None, repr=False)
    markdown: str | None = field(default=None, repr=False)
    svg: str | None = field(default=None, repr=False)
    png: str | None = field(default=None, repr=False)
    jpeg: str | None = field(default=None, repr=False)
    pdf: str | None = field(default=None, repr=False)
    latex: str | None = field(default=None, repr=False)
    json: Any = field(default=None, repr=False)
    is_main_result: bool = False

    def formats(self) -> list[str]:
        return [name for name in FORMATS if getattr(self, name) is not None]


@dataclass(frozen=True)
class Logs:
    """What a cell printed, by lines that keep their ends."""

    stdout: list[str]
    stderr: list[str]


@dataclass(frozen=True)
class OutputMessage:
    """A piece of a cell's output, which need not be a whole line. It arrived at `timestamp`, in Unix nanoseconds."""

    line: str
    timestamp: int
    error: bool = False

    def __str__(self) -> str:
        return self.line


@dataclass(frozen=True)
class ExecutionError:
    """An exception that a cell raised. For any other failure, `name` is the status and `value` the message."""

    name: str
    value: str
    traceback: str


class Execution(Outcome):
    """How a cell ended."""

    def __init__(self, raw: Mapping[str, Any], fetch: Fetch | None = None) -> None:
        super().__init__(raw, fetch)
        self.results: list[Display] = [
            Display(**{name: shown.get(name) for name in FORMATS}, is_main_result=shown["is_main_result"])
            for shown in raw.get("results", [])
        ]
        self.text: str | None = raw.get("text")
        self.logs = Logs(self.stdout.splitlines(keepends=True), self.stderr.splitlines(keepends=True))
        self.error: ExecutionError | None = None
        if self.reason == "exception":
            self.error = ExecutionError(*(raw["exception"][name] for name in ("name", "value", "traceback")))
        elif not self.success:
            self.error = ExecutionError(self.status, self.message or "", "")


def in_messages(callback: Callback[OutputMessage], *, error: bool) -> Callback[str]:
    return (lambda text: callback(OutputMessage(text, time.time_ns(), error))) if callback else None


def last_calls(execution: Execution, on_result: Callback[Display], on_error: Callback[ExecutionError]) -> Calls:
    if on_result:
        yield from (partial(on_result, shown) for shown in execution.results)
    if on_error and execution.error:
        yield partial(on_error, execution.error)
