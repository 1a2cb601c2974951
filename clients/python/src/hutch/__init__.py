"""Run untrusted code in hutch sandboxes.

Start with `run` for one program, `map` for many, and `Sandbox` for steps that share files and variables. What a program
did is a result; what hutch refused or failed to do is a `HutchError`.
"""

from ._client import Client, map, map_async, run, run_async
from ._errors import HutchError, InvalidJobError, NotFoundError, SandboxError
from ._execution import Display, Execution, ExecutionError, Logs, OutputMessage
from ._forward import AsyncForward, Forward
from ._handle import CommandHandle
from ._handle_async import AsyncCommandHandle
from ._listings import CheckpointInfo, EntryInfo, FileType, ProcessInfo
from ._processes import PtySize
from ._result import Changes, File, Result
from ._sandbox import Sandbox
from ._sandbox_async import AsyncSandbox

__all__ = [
    "AsyncCommandHandle",
    "AsyncForward",
    "AsyncSandbox",
    "Changes",
    "CheckpointInfo",
    "Client",
    "CommandHandle",
    "Display",
    "EntryInfo",
    "Execution",
    "ExecutionError",
    "File",
    "FileType",
    "Forward",
    "HutchError",
    "InvalidJobError",
    "Logs",
    "NotFoundError",
    "OutputMessage",
    "ProcessInfo",
    "PtySize",
    "Result",
    "Sandbox",
    "SandboxError",
    "map",
    "map_async",
    "run",
    "run_async",
]
