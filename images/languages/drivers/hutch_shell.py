"""Runs cells with the standard library alone."""

from __future__ import annotations

import ast
import builtins
import inspect
import linecache
from collections.abc import Coroutine
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any, Protocol

import hutch_channel as channel
import hutch_plots
from hutch_imports import CELL_PREFIX

if TYPE_CHECKING:
    import asyncio


class Shell(Protocol):
    def run(self, source: str) -> None:
        """Runs a cell and sends what it displays. It raises what the cell raises."""


class Awaiter:
    """Runs top-level awaits on one loop, so that tasks and connections last from cell to cell."""

    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None

    def __call__(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        import asyncio  # Slow to import, and most cells never wait.

        if not self.loop or self.loop.is_closed():
            self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        task = self.loop.create_task(coroutine)
        try:
            return self.loop.run_until_complete(task)
        finally:
            if not task.done():  # It was interrupted, and must not go on in a later cell.
                task.cancel()
                self.loop.run_until_complete(asyncio.gather(task, return_exceptions=True))


class PlainShell:
    def __init__(self, module: ModuleType) -> None:
        self.names = vars(module)
        self.count = 0
        self.wait_for = Awaiter()
        vars(builtins)["display"] = display

    def run(self, source: str) -> None:
        self.count += 1
        name = f"{CELL_PREFIX}{self.count}>"
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        tree = compile(source, name, "exec", flags | ast.PyCF_ONLY_AST, dont_inherit=True)
        assert isinstance(tree, ast.Module)
        last = tree.body[-1] if tree.body else None
        if not isinstance(last, ast.Expr) or source.rstrip().endswith(";"):
            self.evaluate(compile(tree, name, "exec", flags, dont_inherit=True))
            return
        tree.body.pop()
        expression = compile(ast.Expression(last.value), name, "eval", flags, dont_inherit=True)
        self.evaluate(compile(tree, name, "exec", flags, dont_inherit=True))
        if (value := self.evaluate(expression)) is not None:
            self.names["_"] = value
            channel.display(forms(value), is_main_result=True, is_last=True)

    def evaluate(self, code: CodeType) -> Any:
        value = eval(code, self.names)
        return self.wait_for(value) if code.co_flags & inspect.CO_COROUTINE else value


def display(*values: object) -> None:
    """Adds values to the cell's results."""
    for value in values:
        channel.display(forms(value))


def forms(value: Any) -> dict[str, Any]:
    """Asks a value for its forms through the methods that IPython would call."""
    bundle: dict[str, Any] = {"text/plain": repr(value)}
    if hutch_plots.is_figure(value):
        bundle["image/png"] = hutch_plots.take_png(value)
    for mime, field in channel.FIELDS.items():
        if (form := call_formatter(value, f"_repr_{field}_")) is not None:
            bundle[mime] = form
    more = call_formatter(value, "_repr_mimebundle_", include=None, exclude=None)
    return {**bundle, **more} if isinstance(more, dict) else bundle


def call_formatter(value: object, method: str, **options: None) -> Any:
    # Looking at the type passes over classes themselves, and objects that claim to have every attribute.
    if not callable(getattr(type(value), method, None)):
        return None
    try:
        form = getattr(value, method)(**options)
    except Exception:
        return None  # The text still stands for the value.
    return form[0] if isinstance(form, tuple) and form else form
