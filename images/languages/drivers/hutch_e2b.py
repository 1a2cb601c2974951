"""Adds the results that programs written for E2B expect: a figure's chart, a data frame's data, and Pillow's images.

The first two travel as the form json, below the key KEY, and hutch-serve takes them from there.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
from types import ModuleType
from typing import Any

import hutch_channel as channel
import hutch_packages
import hutch_plots

KEY = "hutch.e2b"
# Past this many cells or points the form is left out, so that it cannot crowd out the picture or the text.
MOST_VALUES = 200_000

Chart = dict[str, Any]


def install() -> None:
    hutch_plots.describers.append(lambda figure: {"application/json": form} if (form := chart_form(figure)) else {})
    hutch_packages.ADJUSTMENTS["PIL.Image"] = show_images
    if shell := "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
        formatter = shell.display_formatter.formatters["application/json"]
        formatter.for_type_by_name("matplotlib.figure", "Figure", chart_form)
        for module in ("pandas", "pandas.core.frame"):
            formatter.for_type_by_name(module, "DataFrame", data_form)
        for kind in (dict, list):
            formatter.for_type(kind, json_form)


def show_images(module: ModuleType) -> None:
    """Makes a result of an image that is shown, or saved under a name."""
    save, pid = module.Image.save, os.getpid()

    def show(image: Any, title: object = None) -> None:
        if os.getpid() == pid:  # A pool's workers have no results.
            with contextlib.suppress(Exception):  # Not every mode fits a PNG.
                channel.display({"text/plain": repr(image), "image/png": image._repr_png_() or b""})

    def save_and_show(image: Any, fp: object, *args: object, **options: object) -> None:
        save(image, fp, *args, **options)
        if isinstance(fp, str):
            show(image)

    module.Image.show, module.Image.save = show, save_and_show


def json_form(value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, default=lambda other: other.tolist())) if len(value) <= MOST_VALUES else None
    except (AttributeError, TypeError, ValueError, RecursionError):
        return None


def data_form(frame: Any) -> Chart | None:
    if frame.size > MOST_VALUES:
        return None
    columns = {str(name): column.tolist() for name, column in frame.items()}
    return {KEY: {"data": {name: [v.isoformat() if hasattr(v, "isoformat") else v for v in values] for name, values in columns.items()}}}


def chart_form(figure: Any) -> Chart | None:
    try:
        charts = [describe(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    except Exception:  # The picture still stands for the figure.
        return None
    if len(charts) > 1:
        title = figure._suptitle and figure._suptitle.get_text()
        charts = [{"type": "superchart", "title": title, "elements": charts}]
    return {KEY: {"chart": charts[0]}} if charts else None


def describe(axes: Any) -> Chart:
    def of_kind(artists: Any, kind: str) -> list[Any]:
        return [artist for artist in artists if type(artist).__name__ == kind]

    chart: Chart = {"type": "unknown", "title": axes.get_title() or None, "elements": []}
    bars, clouds = of_kind(axes.containers, "BarContainer"), of_kind(axes.collections, "PathCollection")
    lines = [line for line in axes.lines if len(line.get_xydata())]
    if sum(len(line.get_xydata()) for line in lines) + sum(len(cloud.get_offsets()) for cloud in clouds) > MOST_VALUES:
        raise OverflowError
    if wedges := of_kind(axes.patches, "Wedge"):
        slices = [{"label": w.get_label(), "angle": round(float(w.theta2 - w.theta1), 4), "radius": w.r} for w in wedges]
        return {**chart, "type": "pie", "elements": slices}
    if bars:
        return {**chart, "type": "bar", **describe_bars(axes, bars)}
    if boxes := describe_boxes(axes):
        return {**chart, "type": "box_and_whisker", **labels(axes.xaxis, axes.yaxis), "elements": boxes}
    if clouds:
        return {**chart, "type": "scatter", **describe_points(axes, [(c.get_label(), c.get_offsets()) for c in clouds])}
    if lines:
        return {**chart, "type": "line", **describe_points(axes, [(line.get_label(), line.get_xydata()) for line in lines])}
    return chart


def labels(x: Any, y: Any) -> Chart:
    """A unit is what a label has in brackets at its end."""
    found: Chart = {}
    for name, axis in (("x", x), ("y", y)):
        unit = re.search(r"[(\[]([^()\[\]]+)[)\]]\s*$", axis.get_label_text())
        found[f"{name}_label"], found[f"{name}_unit"] = axis.get_label_text() or None, unit and unit[1]
    return found


def named(label: str | None, otherwise: str) -> str:
    return label if label and not label.startswith("_") else otherwise  # matplotlib's own names start so.


def tick_labels(axis: Any) -> list[str]:
    return list(axis.get_major_formatter().format_ticks(axis.get_majorticklocs()))


def category_at(axis: Any, place: float) -> str:
    """Returns the nearest tick's label on an axis whose ticks were given, and else the place's own."""
    if type(axis.get_major_locator()).__name__ not in ("FixedLocator", "StrCategoryLocator"):
        return str(as_value(axis, place)) if scale_of(axis) == "datetime" else f"{place:g}"
    return min(zip(axis.get_majorticklocs(), tick_labels(axis)), key=lambda tick: abs(tick[0] - place), default=(0, ""))[1]


def scale_of(axis: Any) -> str:
    converter = type(axis.get_converter() if hasattr(axis, "get_converter") else axis.converter).__name__
    if "Date" in converter:
        return "datetime"
    if "Category" in converter:
        return "categorical"
    return str(axis.get_scale())


def as_value(axis: Any, place: float) -> float | str:
    return str(sys.modules["matplotlib.dates"].num2date(place).isoformat()) if scale_of(axis) == "datetime" else float(place)


def describe_points(axes: Any, series: list[tuple[str, Any]]) -> Chart:
    chart = labels(axes.xaxis, axes.yaxis)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        ticks = [as_value(axis, place) for place in axis.get_majorticklocs()]
        chart.update({f"{name}_scale": scale_of(axis), f"{name}_ticks": ticks, f"{name}_tick_labels": tick_labels(axis)})
    chart["elements"] = [
        {"label": named(label, f"Line {at}"), "points": [[as_value(axes.xaxis, x), as_value(axes.yaxis, y)] for x, y in points]}
        for at, (label, points) in enumerate(series)
    ]
    return chart


def describe_bars(axes: Any, groups: list[Any]) -> Chart:
    """x is always the axis of the categories."""
    lying = groups[0].orientation == "horizontal"
    categories, values = (axes.yaxis, axes.xaxis) if lying else (axes.xaxis, axes.yaxis)
    elements = []
    for at, group in enumerate(groups):
        for bar in group:
            middle = bar.get_y() + bar.get_height() / 2 if lying else bar.get_x() + bar.get_width() / 2
            value = float(bar.get_width() if lying else bar.get_height())
            elements.append({"label": category_at(categories, middle), "group": named(group.get_label(), f"Group {at}"), "value": value})
    return {**labels(categories, values), "elements": elements}


def describe_boxes(axes: Any) -> list[Chart]:
    """Knows an upright box plot by the lines of each box: two whiskers, their caps, the median and the outliers."""
    lines = [line.get_xydata() for line in axes.lines]
    boxes = []
    for at in range(len(lines) - 4):
        low, high, *across = five = lines[at : at + 5]
        if any(len(line) != 2 for line in five) or len({*low[:, 0], *high[:, 0]}) > 1:
            continue
        if any(line[0, 1] != line[1, 1] for line in across) or [across[0][0, 1], across[1][0, 1]] != [low[1, 1], high[1, 1]]:
            continue
        place = low[0, 0]
        outliers = [float(y) for line in lines[at + 5 : at + 7] for x, y in line if x == place and not low[1, 1] <= y <= high[1, 1]]
        numbers = map(float, (low[1, 1], low[0, 1], across[2][0, 1], high[0, 1], high[1, 1]))
        box = dict(zip(("min", "first_quartile", "median", "third_quartile", "max"), numbers))
        boxes.append({"label": category_at(axes.xaxis, place), **box, "outliers": outliers})
    return boxes
