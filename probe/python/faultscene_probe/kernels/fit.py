"""`--target`: records what each launch would need of a device that is not here. `run` holds it against the limits."""

from __future__ import annotations

import contextlib
import math
import os
from typing import Any

import torch

from ..settings import settings
from . import gpu_compile, unified_buffer
from .gpu_compile import Call
from .record import Record, leaves
from .stand_ins import ascend
from .watch import is_first


def _specialization(value: Any, is_constant: bool) -> Any:
    """All of an argument on which the compiled code depends."""
    if isinstance(value, torch.Tensor):
        return value.dtype, value.data_ptr() % 16 == 0
    if type(value) is int and not is_constant:
        return value == 1, value % 16 == 0, value.bit_length() > 31
    return repr(value) if is_constant else type(value)


def _grid_needs(grid: tuple[int, ...], options: dict[str, Any], target: dict[str, Any]) -> list[dict[str, Any]]:
    if target["backend"] == "npu":
        is_folded = os.environ.get("TRITON_ALL_BLOCKS_PARALLEL", "").lower() in ("1", "true")
        needs = [] if is_folded else [("programs", math.prod(grid), 0xFFFF)]
    elif target["backend"] == "hip":
        threads = (options.get("num_warps") or 4) * target["warpSize"]
        needs = [("programs on axis 0", grid[0], 0xFFFFFFFF // threads)]
    else:
        needs = [(f"programs on axis {axis}", size, 0xFFFF if axis else 0x7FFFFFFF) for axis, size in enumerate(grid)]
    return [{"resource": name, "needed": needed, "available": limit} for name, needed, limit in needs if needed > limit]


class Fit:
    """One launch. `finish` follows once it has run, since Ascend's estimate comes from watching it."""

    def __init__(self, launch: Call, tuning: Call | None, arguments: dict[str, Any], grid: tuple[int, ...]) -> None:
        function = launch.kernel.fn
        self._launch, self._tuning, self._arguments, self._grid = launch, tuning, arguments, grid
        self._options = {name: value for name, value in launch.kwargs.items() if name not in arguments}
        constants = {name for name, annotation in function.__annotations__.items() if "constexpr" in str(annotation)}
        kinds = [
            _specialization(value, name.partition(".")[0] in constants) for name, value in leaves(arguments).items()
        ]
        key = (function, repr(kinds), repr({**self._options, "stream": None}))
        self._targets = [
            target
            for target in settings()["targets"] or [settings()["usualTargets"]["npu"]]
            if is_first(*key, target["name"], bool(_grid_needs(grid, self._options, target)))
        ]
        is_for_ascend = any(target["backend"] == "npu" for target in self._targets)
        self._trace = unified_buffer.start() if is_for_ascend else None

    def finish(self, ran: bool) -> None:
        unified_buffer.stop()
        for target in self._targets:
            with contextlib.suppress(Exception):
                self._publish(target, ran)

    def _publish(self, target: dict[str, Any], ran: bool) -> None:
        if target["backend"] != "npu":
            found = gpu_compile.check(self._launch, self._tuning, target)
        elif ran and self._trace:
            given = {name: bool(self._options[name]) for name in self._options.keys() & {"multibuffer"}}
            found = {"unifiedBuffer": {**self._trace.estimate(), **given}}
        else:
            found = {"error": "the interpreter did not get through it"}
        found["needs"] = [*_grid_needs(self._grid, self._options, target), *found.get("needs", [])]
        asked = "named" if settings()["targets"] else "expected" if ascend.is_expected else "no"
        record = Record(self._launch.kernel.fn.__name__, self._arguments)
        fit = {**found, "target": target["name"], "asked": asked, "tuned": self._tuning is not None}
        if asked == "named" and target is not settings()["targets"][0]:
            fit["imitated"] = settings()["targets"][0]["name"]
        record.fields.update(grid=list(self._grid), fit=fit)
        record.publish()
