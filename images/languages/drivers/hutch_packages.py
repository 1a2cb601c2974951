"""Fits a live interpreter to the packages that are installed and imported while it runs."""

from __future__ import annotations

import contextlib
import importlib.machinery
import os
import site
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import hutch_channel as channel


class Sites:
    """Does what Python does at its start, for the folders and .pth files that have appeared since."""

    def __init__(self) -> None:
        self.system = site.getsitepackages()
        self.folders = [site.getusersitepackages(), *self.system] if site.ENABLE_USER_SITE else self.system
        self.times: dict[str, int] = {}
        self.seen: set[str] = set()
        self.refresh(load=False)

    def refresh(self, *, load: bool = True) -> None:
        for folder in self.folders:
            with contextlib.suppress(OSError):
                time = os.stat(folder).st_mtime_ns
                if self.times.get(folder) != time:
                    self.times[folder] = time
                    self.add(folder, load=load)

    def add(self, folder: str, *, load: bool) -> None:
        if folder not in sys.path:
            later = self.folders[self.folders.index(folder) + 1 :]
            sys.path.insert(next((at for at, entry in enumerate(sys.path) if entry in later), len(sys.path)), folder)
        for name in sorted(os.listdir(folder)):
            if name.endswith(".pth") and (file := os.path.join(folder, name)) not in self.seen:
                self.seen.add(file)
                if load:
                    site.addpackage(folder, name, None)


def show_plotly_as_html(module: ModuleType) -> None:
    def show(figure: Any, *_: object, **__: object) -> None:
        from plotly.io import to_html  # type: ignore[import-not-found]

        channel.display({"text/plain": "<plotly figure>", "text/html": to_html(figure, include_plotlyjs="cdn", full_html=False)})

    vars(module)["show"] = show
    module.renderers.render_on_display = True
    module.renderers.default = module.renderers.default or "plotly_mimetype"


def widen_data_frames(module: ModuleType) -> None:
    """With no terminal to measure, pandas leaves out the columns that do not fit in 80 characters."""
    module.set_option("display.max_columns", 50)
    module.set_option("display.width", 200)


def fork_by_default(module: ModuleType) -> None:
    """From Python 3.14 a pool's workers start afresh, and would lack the functions that cells have defined."""
    vars(module._default_context)["_default_context"] = module._concrete_contexts["fork"]


ADJUSTMENTS: dict[str, Callable[[ModuleType], None]] = {
    "plotly.io._renderers": show_plotly_as_html,
    "pandas": widen_data_frames,
    "multiprocessing.context": fork_by_default,
}


def adjust(module: ModuleType) -> None:
    with contextlib.suppress(Exception):  # A version that is built otherwise works as it is.
        ADJUSTMENTS[module.__name__](module)


class Adjuster:
    """An import finder that adjusts some modules as soon as they have loaded."""

    def __init__(self) -> None:
        for name in ADJUSTMENTS.keys() & sys.modules.keys():
            adjust(sys.modules[name])

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in ADJUSTMENTS else None
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = AdjustingLoader(spec.loader.name, spec.loader.path)
        return spec


class AdjustingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        adjust(module)
