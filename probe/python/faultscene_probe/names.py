"""Finds the expression by which the program would name each tensor: `cache`, `model.embed.weight`, `caches[3]`."""

from __future__ import annotations

import sys
import time
import types
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

SECONDS = 0.25
DEEPEST = 12
WIDEST = 4096
OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType, str, bytes, int, float, type(None))
MODULE_TABLES = ("_parameters", "_buffers", "_modules")


def _is_library(file: str) -> bool:
    generated = "/torchinductor_" in file or file.startswith(("<frozen ", "<string>", "<eval_with_key>"))
    return generated or "-packages/" in file or "/lib/python" in file


def _roots(of_libraries: bool) -> Iterator[tuple[str, Any]]:
    """Locals before globals. A server is all library code, so its frames are searched when the user's are done."""
    scopes = []
    for newest in sys._current_frames().values():
        frame: types.FrameType | None = newest
        while frame is not None:
            file = frame.f_code.co_filename
            if _is_library(file) == of_libraries and "faultscene_probe" not in file:
                scopes.append(frame)
            frame = frame.f_back
    for frame in scopes:
        yield from list(frame.f_locals.items())
    for frame in scopes:
        yield from list(frame.f_globals.items())
    if not of_libraries:
        yield from list(vars(sys.modules["__main__"]).items())


def _children(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Through the built-in types' own methods, so that none of the program's code runs."""
    kind = type(value)
    if issubclass(kind, dict):
        for key, item in list(islice(dict.items(value), WIDEST)):
            if type(key) is int or (type(key) is str and len(key) <= 80):
                yield f"{name}[{key!r}]", item
    elif issubclass(kind, (list, tuple)):
        items = list.__iter__(value) if issubclass(kind, list) else tuple.__iter__(value)
        yield from [(f"{name}[{at}]", item) for at, item in enumerate(islice(items, WIDEST))]
    elif kind.__dictoffset__:
        for key, item in list(object.__getattribute__(value, "__dict__").items()):
            members = list(dict.items(item)) if key in MODULE_TABLES and issubclass(type(item), dict) else [(key, item)]
            for member, child in members:
                yield f"{name}[{member}]" if member.isdigit() else f"{name}.{member}", child


def names_of(wanted: set[int]) -> dict[int, str]:
    """Searches breadth first, so that each object gets its shortest name. Keys are ids."""
    names: dict[int, str] = {}
    seen: set[int] = set()
    deadline = time.monotonic() + SECONDS
    for of_libraries in (False, True):
        queue = deque((name, value, 0) for name, value in _roots(of_libraries) if not str(name).startswith("_"))
        while queue and len(names) < len(wanted) and time.monotonic() < deadline:
            name, value, depth = queue.popleft()
            if id(value) in seen or issubclass(type(value), OPAQUE):
                continue
            seen.add(id(value))
            if id(value) in wanted:
                names[id(value)] = name
            elif depth < DEEPEST:
                try:
                    queue.extend((*child, depth + 1) for child in _children(name, value))
                except Exception:
                    continue  # an object with no ordinary attributes
    return names
