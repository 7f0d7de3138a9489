"""Finds in the program's source the line that adds to a variable, and the one that makes what it holds.

The allocator knows no lines, unless the program pays for them at every allocation. A line is given only if it is the
one candidate.
"""

from __future__ import annotations

import ast
import contextlib
import linecache
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_ADDERS = ("append", "appendleft", "extend", "insert", "add")
_JOINERS = ("cat", "concat", "concatenate", "vstack", "hstack")
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


class _Statement(NamedTuple):
    node: Any
    file: str
    function: str
    loops: tuple[Any, ...]

    def frame(self) -> dict[str, Any]:
        return {"function": self.function, "file": self.file, "line": self.node.lineno}


def _statements(node: Any, file: str, function: str, loops: tuple[Any, ...]) -> Iterator[_Statement]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield from _statements(child, file, child.name, ())
        elif isinstance(child, (ast.Expr, ast.Assign, ast.AugAssign)):
            yield _Statement(child, file, function, loops)
        elif not isinstance(child, ast.expr):
            yield from _statements(child, file, function, (*loops, child) if isinstance(child, _LOOPS) else loops)


def _last_name(node: Any) -> str | None:
    while isinstance(node, ast.Subscript):
        node = node.value
    return getattr(node, "attr", getattr(node, "id", None))


def _added_to(name: str, node: Any) -> Any:
    """The expression that the statement adds, if any."""
    value = node.value
    is_call = isinstance(value, ast.Call) and bool(value.args)
    if isinstance(node, ast.Expr):
        adds = is_call and isinstance(value.func, ast.Attribute) and value.func.attr in _ADDERS
        return value.args[-1] if adds and _last_name(value.func.value) == name else None
    target = node.target if isinstance(node, ast.AugAssign) else node.targets[0]
    if _last_name(target) != name:
        return None
    if isinstance(node, ast.AugAssign) or isinstance(target, ast.Subscript):
        return value
    if isinstance(value, ast.BinOp) and _last_name(value.left) == name:
        return value.right
    joins = is_call and _last_name(value.func) in _JOINERS
    return value if joins and any(_last_name(part) == name for part in ast.walk(value)) else None


class Source:
    def __init__(self, stack: list[dict[str, Any]]) -> None:
        """`stack` has the program's own frames of the error."""
        self._stack = stack
        self._all: list[_Statement] = []
        for file in {frame["file"] for frame in stack}:
            with contextlib.suppress(Exception):
                self._all += _statements(ast.parse("".join(linecache.getlines(file))), file, "<module>", ())

    def _was_looping(self, statement: _Statement) -> bool:
        lines = [frame["line"] for frame in self._stack if frame["file"] == statement.file]
        return any(loop.lineno <= line <= loop.end_lineno for loop in statement.loops for line in lines)

    def _assignment(self, name: str | None, near: _Statement | None = None) -> dict[str, Any]:
        found = [
            one
            for one in self._all
            if isinstance(one.node, ast.Assign)
            and (near is None or one[1:3] == near[1:3])
            and name in map(_last_name, getattr(one.node.targets[0], "elts", one.node.targets))
        ]
        return {"madeAt": found[0].frame()} if name and len(found) == 1 else {}

    def lines_of(self, expression: str) -> dict[str, Any]:
        name = re.sub(r"\[[^]]*]", "", expression).rpartition(".")[2]
        adding = [one for one in self._all if _added_to(name, one.node) is not None]
        adding = [one for one in adding if self._was_looping(one)] or adding
        if not adding:
            return self._assignment(name)
        if len(adding) > 1:
            return {}
        added = _added_to(name, adding[0].node)
        made = self._assignment(added.id, adding[0]) if isinstance(added, ast.Name) else {}
        return {"addedAt": adding[0].frame(), "wasLooping": self._was_looping(adding[0]), **made}
