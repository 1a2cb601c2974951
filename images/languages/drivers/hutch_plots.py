"""Turns matplotlib's figures into results. Nothing here imports matplotlib before a cell does."""
# matplotlib is the image's, so the type checker has none to read.
# mypy: disable-error-code="import-not-found, misc"

from __future__ import annotations

import io
import sys
from collections.abc import Callable
from typing import Any

import hutch_channel as channel

BACKEND = "hutch_backend"
# Each gives more forms of a figure that is shown.
describers: list[Callable[[Any], dict[str, Any]]] = []


class BackendChooser:
    """An import finder that finds nothing, but chooses the backend just before pyplot loads.

    MPLBACKEND would do the same, and break matplotlib in every program that a cell starts.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "matplotlib.pyplot" and "matplotlib" in sys.modules:
            install_backend()


def install_backend() -> None:
    from matplotlib import backend_bases, rcParams
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    class Manager(backend_bases.FigureManagerBase):
        def show(self) -> None:
            show(self.canvas.figure)

    class Canvas(FigureCanvasAgg):
        manager_class = Manager

    backend = sys.modules[BACKEND] = type(sys)(BACKEND)
    vars(backend).update(FigureCanvas=Canvas, FigureManager=Manager, show=lambda *args, **options: show_all())
    chosen = dict.get(rcParams, "backend")  # Looking it up in the usual way would choose one.
    if not isinstance(chosen, str) or chosen.lower() == "agg":
        rcParams["backend"] = f"module://{BACKEND}"


def is_figure(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ()))


def take_png(figure: Any) -> bytes:
    """Draws a figure and closes it, so that it is shown once."""
    image = io.BytesIO()
    try:
        figure.savefig(image, format="png", bbox_inches="tight")
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(figure)
    return image.getvalue()


def show(figure: Any) -> None:
    is_blank = len(figure.get_children()) <= 1
    image = take_png(figure)
    if not is_blank:
        more = {mime: form for describe in describers for mime, form in describe(figure).items()}
        channel.display({"text/plain": repr(figure), "image/png": image, **more})


def show_all() -> None:
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        for number in pyplot.get_fignums():
            show(pyplot.figure(number))
