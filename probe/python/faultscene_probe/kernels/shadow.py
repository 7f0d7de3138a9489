"""Runs one launch again in the interpreter, in a forked process.

The interpreter rewrites `triton.language` as it runs, and follows wild pointers. In a process of its own, neither that
nor a hang or a print can reach the program.
"""

from __future__ import annotations

import contextlib
import functools
import math
import time
from typing import Any

import numpy as np
import triton
import triton.language as tl

from . import forked
from .patching import around
from .record import Record, map_leaves, span_bytes, storage_bytes, tensors_in

# After this long only the last program still runs, since the edge is where kernels go wrong.
_PROGRAMS_SECONDS = 5
_LIMIT_SECONDS = 60


class _Stop(BaseException):
    """Passes through the interpreter, which wraps every `Exception`."""


def _raw_bytes(tensor: Any) -> Any:
    start = tensor.storage_offset() * tensor.element_size()
    return storage_bytes(tensor)[start : start + span_bytes(tensor)]


def _interpret_calls(interpreter: Any) -> None:
    """Makes the `@triton.jit` functions that a kernel calls run in the interpreter, as they would have from import."""
    interpreted = functools.cache(interpreter.InterpretedFunction)
    triton.JITFunction.__call__ = lambda jit, *args, **kwargs: interpreted(jit.fn)(*args, **kwargs)
    for name, member in list(vars(tl.tensor).items()):
        if isinstance(member, triton.JITFunction):
            setattr(tl.tensor, name, lambda *args, _member=member, **kwargs: _member(*args, **kwargs))


def _interpret(record: Record, function: Any, arguments: dict[str, Any], before: Any, after: Any) -> dict[str, Any]:
    from triton.runtime import interpreter

    from . import amend, bounds

    written: dict[str, Any] = {}

    class Watch(bounds.Watch):
        def overran(self, overrun: dict[str, Any]) -> None:
            self.seen["overrun"] = overrun
            raise _Stop

        def used_raw_address(self) -> None:
            self.seen["error"] = "it uses addresses as numbers, and the copies are at other addresses"
            raise _Stop

        def accessing(self, kind: str, name: str, lanes: Any, offsets: Any, width: int) -> None:
            if kind == "read":
                return
            if name not in written:
                written[name] = np.zeros(span_bytes(before[name]), bool)
            written[name][offsets[:, None] + np.arange(width)] = True

    watch = bounds.watch = Watch(before, tensors_in(arguments))
    grid = record.fields["grid"]
    started = time.monotonic()
    seen = watch.seen
    seen["programs"] = 0
    last = tuple(size - 1 for size in grid)

    def next_program(original: Any, builder: Any, *index: int) -> None:
        if seen["programs"] and builder.grid_idx == last:
            raise _Stop
        # What atomics add up is right only once every program has run.
        spent = time.monotonic() - started
        hurry = spent > _PROGRAMS_SECONDS
        if hurry and seen.get("atomics"):
            hurry = spent / seen["programs"] * math.prod(grid) > _LIMIT_SECONDS
        original(builder, *(last if hurry else index))
        seen["programs"] += 1

    amend.install()
    _interpret_calls(interpreter)
    around(interpreter.InterpreterBuilder, "set_grid_idx", next_program)
    around(interpreter.GridExecutor, "_init_args_hst", lambda _original, _executor, *copies: copies)
    around(interpreter.GridExecutor, "_restore_args_dev", lambda *_args: None)
    copies = [map_leaves(value, name, before.get) for name, value in arguments.items()]
    with contextlib.suppress(_Stop):
        interpreter.InterpretedFunction(function).run(*copies, grid=tuple(grid), warmup=False)
    if "overrun" in seen or "error" in seen:
        return seen
    outputs = {*written, *record.fields["changed"]}
    if seen["programs"] < math.prod(grid):
        if seen.get("atomics"):
            return {**seen, "error": "it uses atomics, and has too many programs for the interpreter"}
        # Only what the programs that ran have written can be held against the device.
        outputs = set(written)
        for name, mask in written.items():
            np.copyto(_raw_bytes(after[name]), _raw_bytes(before[name]), where=mask)
        before = after
    record.save("interpreter", {name: before[name] for name in outputs})
    return {**seen, "outputs": [name for name in before if name in outputs]}


def _current_target() -> Any:
    """A kernel may ask what it runs on, and a forked process cannot ask the device."""
    with contextlib.suppress(Exception):
        return triton.runtime.driver.active.get_current_target()


def run(record: Record, function: Any, arguments: dict[str, Any], before: Any, after: Any) -> dict[str, Any]:
    """Saves the interpreter's outputs in `record`, and returns what else it saw."""
    target = _current_target()

    def in_child() -> dict[str, Any]:
        if target is not None:
            triton.runtime.driver.active.get_current_target = lambda: target
        return _interpret(record, function, arguments, before, after)

    return forked.call(in_child, "the interpreter", _LIMIT_SECONDS)
