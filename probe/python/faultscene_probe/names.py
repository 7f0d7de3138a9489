"""Finds the expression by which the program would name each tensor: `cache`, `model.embed.weight`, `caches[3]`."""

from __future__ import annotations

import sys
import time
from itertools import islice

TYPE_CHECKING = False  # the program may live on, and must find no module that it did not import
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

    Variables = list[tuple[str, Any]]

SECONDS = 0.1
DEEPEST = 12
WIDEST = 4096
MODULE_TABLES = ("_parameters", "_buffers", "_modules")
CO_OPTIMIZED = 1


def is_library(file: str) -> bool:
    generated = "/torchinductor_" in file or file.startswith(("<frozen ", "<string>", "<eval_with_key>"))
    return generated or "-packages/" in file or "/lib/python" in file


OPAQUE = (type, type(sys), type(is_library), type(is_library.__get__(0)), str, bytes, int, float, type(None))


def locals_of(frame: FrameType, is_traced: bool) -> Variables:
    """Before Python 3.13 a function's frame keeps the copy that it hands out, and then `del` frees nothing."""
    copy, code = frame.f_locals, frame.f_code
    variables = list(copy.items())
    # The frame, `copy` and the argument hold it. More means that the program has it too, and a tracer writes it back.
    if type(copy) is dict and code.co_flags & CO_OPTIMIZED and sys.getrefcount(copy) == 3 and not is_traced:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            copy.pop(name, None)
    return variables


def running_variables() -> list[tuple[str, dict[str, Any], Variables]]:
    """The file, the globals and the locals of each of the program's frames, newest first in each thread."""
    scopes = []
    # This frame is among them. None may stay in a variable, since that cycle would keep alive all that it refers to.
    frame: FrameType | None
    for frame in sys._current_frames().values():
        given_to_hooks: set[int] = set()
        while frame is not None:
            if "faultscene_probe" not in frame.f_code.co_filename:
                variables = locals_of(frame, frame.f_trace is not None or id(frame) in given_to_hooks)
                given_to_hooks.update(id(value) for _, value in variables if type(value) is type(frame))
                scopes.append((frame.f_code.co_filename, frame.f_globals, variables))
            frame = frame.f_back
    return scopes


def _roots(of_libraries: bool) -> Variables:
    """Locals before globals. A server is all library code, so its frames are searched when the user's are done."""
    scopes = [scope for scope in running_variables() if is_library(scope[0]) == of_libraries]
    tables = [table for _, table, _ in scopes] + ([] if of_libraries else [vars(sys.modules["__main__"])])
    return [
        *(variable for _, _, variables in scopes for variable in variables),
        *(variable for table in {id(table): table for table in tables}.values() for variable in list(table.items())),
    ]


def children_of(name: str, value: Any) -> Iterator[tuple[str, Any]]:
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


def names_of(wanted: set[int], in_libraries: bool = True) -> dict[int, str]:
    """Searches breadth first, so that each object gets its shortest name. Keys are ids."""
    names: dict[int, str] = {}
    seen: set[int] = set()
    deadline = time.monotonic() + SECONDS
    for of_libraries in (False, True) if in_libraries else (False,):
        queue = [(name, value, 0) for name, value in _roots(of_libraries) if not str(name).startswith("_")]
        for name, value, depth in queue:
            if len(names) == len(wanted) or time.monotonic() > deadline:
                return names
            if id(value) in seen or issubclass(type(value), OPAQUE):
                continue
            seen.add(id(value))
            if id(value) in wanted:
                names[id(value)] = name
            elif depth < DEEPEST:
                try:
                    queue.extend((*child, depth + 1) for child in children_of(name, value))
                except Exception:
                    continue  # an object with no ordinary attributes
    return names
