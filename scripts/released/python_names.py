"""Prints the public names and parameters of the Python client, whose folder is the argument."""

import importlib
import inspect
import sys
from collections.abc import Iterator
from unittest.mock import MagicMock


def members(cls: type) -> dict[str, object]:
    found: dict[str, object] = {}
    for base in cls.__mro__:
        if base.__module__.startswith("hutch"):
            found = dict.fromkeys(inspect.get_annotations(base)) | {name: getattr(cls, name, None) for name in vars(base)} | found
    return found


def names(path: str, value: object) -> Iterator[str]:
    yield path
    call = vars(value).get("__init__") if inspect.isclass(value) else value
    if inspect.isfunction(call) or inspect.ismethod(call):
        for parameter in inspect.signature(call).parameters.values():
            if parameter.name != "self" and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                yield f"{path} {parameter.name}"
    if inspect.isclass(value):
        for name, member in members(value).items():
            if not name.startswith("_"):
                yield from names(f"{path}.{name}", member)


sys.path.insert(0, sys.argv[1])
sys.modules.update({name: MagicMock() for name in ("ray", "ray.exceptions", "ray.util", "ray.util.scheduling_strategies")})
hutch, ray = importlib.import_module("hutch"), importlib.import_module("hutch.ray")
public = {name: getattr(hutch, name) for name in hutch.__all__} | {f"ray.{name}": getattr(ray, name) for name in ("map", "Cluster")}
# A Sandbox's "commands" and "files" are of these classes.
sandbox = importlib.import_module("hutch._sandbox")
public |= {"commands": sandbox.Commands, "files": sandbox.Files}
for name, value in public.items():
    for line in names(name, value):
        print("python", line)
