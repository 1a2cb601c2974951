"""Runs cells in IPython's shell, which adds magics, !commands and IPython.display."""
# IPython is the image's, so the type checker has none to read.
# mypy: disable-error-code="import-not-found, misc"

from __future__ import annotations

import warnings
from types import ModuleType
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.profiledir import ProfileDir
from traitlets.config import Config

import hutch_channel as channel
import hutch_plots
from hutch_imports import CELL_PREFIX
from hutch_shell import Awaiter


class MainResult(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, Any], md_dict: object = None) -> None:
        channel.display(format_dict, is_main_result=True)

    def finish_displayhook(self) -> None:
        self._is_active = False

    def update_user_ns(self, result: object) -> None:
        """Keeps the last value alone, as _. Out, _1 and the like would hold every value until the memory is full."""
        names = self.shell.user_ns
        if names.get("_", self._) is self._:  # Otherwise a cell has a use of its own for the name.
            names["_"] = result
        self._: object = result


class Displays(DisplayPublisher):
    def publish(self, data: dict[str, Any], *args: object, **options: object) -> None:
        channel.display(data)

    def clear_output(self, wait: bool = False) -> None:
        pass


class CellNames(CachingCompiler):
    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        # Magics such as %%capture run a cell within the cell, under the same number.
        self.count: int = getattr(self, "count", 0) + 1
        return f"{CELL_PREFIX}{self.count}>"


class NoProfile(ProfileDir):
    """A profile that makes no folders."""

    def _mkdir(self, path: str, mode: int | None = None) -> bool:
        return False

    def check_startup_dir(self, change: object = None) -> None:
        pass

    def check_dirs(self) -> None:
        pass


class Embedded(InteractiveShell):
    """Writes no file and draws no traceback; the driver reports exceptions."""

    def init_ipython_dir(self, ipython_dir: object) -> None:
        pass

    def init_profile_dir(self, profile_dir: object) -> None:
        self.profile_dir = NoProfile(location="/dev/shm")

    def init_virtualenv(self) -> None:
        pass

    def showtraceback(self, *args: object, **options: object) -> None:
        pass

    showsyntaxerror = showindentationerror = showtraceback

    def system(self, cmd: str) -> None:
        self.system_raw(cmd)  # The usual way goes through a terminal, which turns LF into CRLF and joins the streams.

    def ask_exit(self) -> None:
        raise SystemExit

    def enable_gui(self, gui: object = None) -> None:
        pass

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        return None, "inline"


class IPythonShell:
    def __init__(self, module: ModuleType) -> None:
        config = Config({"HistoryManager": {"enabled": False, "hist_file": ":memory:"}})
        self.shell = Embedded.instance(
            config=config,
            user_module=module,
            displayhook_class=MainResult,
            display_pub_class=Displays,
            compiler_class=CellNames,
        )
        warnings.filterwarnings("ignore", "To exit: use")
        self.shell.loop_runner = Awaiter()
        self.shell.display_formatter.formatters["image/png"].for_type_by_name(
            "matplotlib.figure", "Figure", hutch_plots.take_png
        )

    def run(self, source: str) -> None:
        result = self.shell.run_cell(source, store_history=True)
        error = result and (result.error_before_exec or result.error_in_exec)
        if error is not None:
            raise error
