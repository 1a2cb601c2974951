"""Run untrusted code in hutch sandboxes.

Start with `run` for one program, `map` for many, and `Sandbox` for steps that share files and variables. What a program
did is a result; what hutch refused or failed to do is a `HutchError`.
"""

from ._client import Client, map, map_async, run, run_async
from ._errors import HutchError, InvalidJobError, NotFoundError, SandboxError
from ._execution import Display, Execution, ExecutionError, Logs
from ._result import File, Result
from ._sandbox import Sandbox
from ._sandbox_async import AsyncSandbox
from ._session import EntryInfo, FileType

__all__ = [
    "AsyncSandbox",
    "Client",
    "Display",
    "EntryInfo",
    "Execution",
    "ExecutionError",
    "File",
    "FileType",
    "HutchError",
    "InvalidJobError",
    "Logs",
    "NotFoundError",
    "Result",
    "Sandbox",
    "SandboxError",
    "map",
    "map_async",
    "run",
    "run_async",
]
