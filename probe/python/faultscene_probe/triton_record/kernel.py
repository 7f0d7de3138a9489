"""One compiled kernel, and the lines that launch it."""

from __future__ import annotations

import re
import weakref
from types import FrameType
from typing import Any

from .files import Record
from .tensors import dtype_of

_MAX_CONSTANT = 80


def _parameters(compiled: Any, args: tuple[Any, ...]) -> list[dict[str, str]]:
    """None, unless the launch has as many arguments. Before Triton 3.3, constants are not passed."""
    parameters = getattr(getattr(compiled.src, "fn", None), "params", [])
    if len(parameters) != len(args):
        parameters = [each for each in parameters if not each.is_constexpr]
    if len(parameters) != len(args):
        return []
    types = getattr(compiled.src, "signature", {})
    described = []
    for each, value in zip(parameters, args):
        declared = str(types.get(each.name, types.get(each.num, "constexpr")))
        is_constant = declared == "constexpr" and type(value) in (bool, str, type(None))
        fields = {"dtype": dtype_of(value), "value": repr(value)[:_MAX_CONSTANT] if is_constant else None}
        described.append({"name": each.name, "type": declared, **{key: text for key, text in fields.items() if text}})
    return described


def _assert_lines(compiled: Any) -> list[str]:
    """A failed assert prints its line, and no kernel. These are all the lines of a kernel that has one."""
    ir = compiled.asm.get("ttir", "")
    found = re.findall(r'"([^"\n]+)":(\d+):\d+', ir) if "tt.assert" in ir else []
    return sorted({f"{file}:{line}" for file, line in found})


class Kernel:
    __slots__ = ("_id", "_known", "_record", "depth", "sites", "unread", "write")

    def __init__(self, record: Record, compiled: Any, args: tuple[Any, ...]) -> None:
        self._record = record
        parameters = _parameters(compiled, args)
        self._id = record.define("kernel", name=compiled.name, parameters=parameters, asserts=_assert_lines(compiled))
        self._known: dict[tuple[str, int, str], int] = {}
        self.write = record.write
        # How far up the stack the launching line was, and its number by instruction and `id` of code.
        self.depth = 0
        self.sites: dict[int, dict[int, Any]] = {}
        # What Triton built for its hooks at a launch when there were none.
        self.unread: Any = None

    def add_site(self, frame: FrameType, depth: int) -> int:
        code = frame.f_code
        place = (code.co_filename, frame.f_lineno, code.co_name)
        if place not in self._known:
            fields = dict(zip(("file", "line", "function"), place))
            self._known[place] = self._record.define("site", kernel=self._id, **fields)
        if depth != self.depth:
            self.depth, self.sites = depth, {}
        by_code, key = self.sites.setdefault(frame.f_lasti, {}), id(code)
        by_code[key] = self._known[place]
        # Code must be free to go, as `torch.compile` keeps graphs with it, and then another may take its `id`.
        by_code[-key] = weakref.ref(code, lambda _: (by_code.pop(key, None), by_code.pop(-key, None)))
        return self._known[place]
