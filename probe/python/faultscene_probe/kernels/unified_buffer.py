"""Estimates how much of Ascend's unified buffer (UB) a kernel takes, from the first program that loads a block.

Ascend's compiler turns offsets, masks and constants into the bounds of copies, so only blocks of loaded data count.
Each is taken to live from the operation that makes it to its last use, and to pass its room on at once.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import triton.language as tl
from triton.runtime import interpreter

from .bounds import kernel_frames
from .patching import around
from .record import user_stack

Handle = interpreter.TensorHandle
_MAX_OPERATIONS = 5000
_ROW_BYTES = 32
_LOADS = {"create_load", "create_masked_load", "create_tensor_pointer_load", "create_descriptor_load"}
_VIEWS = {f"create_{name}" for name in ("expand_dims", "broadcast", "splat", "reshape", "bitcast", "trans")}
# The cube unit has buffers of its own, and its results can be converted on their way out.
_ON_CUBE = {"create_dot", "create_fp_trunc", "create_store", "create_masked_store", "create_tensor_pointer_store"}
_ON_CUBE |= {"create_descriptor_store"}


class _Tile:
    def __init__(self, block: Any, step: int, on_cube: bool) -> None:
        self.shape = list(block.data.shape)
        self.dtype = block.dtype.scalar
        *outer, last = [size for size in self.shape if size > 1] or [1]
        self.row_bytes = math.ceil(last * self.dtype.primitive_bitwidth / 8)
        self.bytes = math.prod(outer) * -(-self.row_bytes // _ROW_BYTES) * _ROW_BYTES
        self.made = self.last_used = step
        self.from_cube = on_cube
        self.users: set[str] = set()
        self.frames = kernel_frames()

    def in_unified_buffer(self) -> bool:
        return not (self.users <= _ON_CUBE if self.from_cube else self.users <= {"create_dot"})

    def describe(self) -> dict[str, Any]:
        return {"shape": self.shape, "dtype": str(self.dtype), "bytes": self.bytes, "stack": user_stack(self.frames)}


class Trace:
    def __init__(self) -> None:
        self._tiles: list[_Tile] = []
        self._loaded: list[_Tile] = []
        self._steps = 0
        self._inside = False
        self._uses_cube = False

    def operate(self, name: str, original: Any, *operands: Any, **named: Any) -> Any:
        if self._inside or self._steps > _MAX_OPERATIONS:
            return original(*operands, **named)
        self._inside = True
        try:
            result = original(*operands, **named)
        finally:
            self._inside = False
        self._add(name, [block.tile for block in _blocks(operands) if hasattr(block, "tile")], _blocks([result]))
        return result

    def _add(self, name: str, sources: list[_Tile], results: list[Any]) -> None:
        if name in _VIEWS:
            for block, source in zip(results, sources):
                block.tile = source
            return
        self._steps += 1
        self._uses_cube |= name == "create_dot"
        for source in sources:
            source.last_used = self._steps
            source.users.add(name)
        on_cube = name == "create_dot" or (name in _ON_CUBE and any(source.from_cube for source in sources))
        for block in results:
            if block.data.size > 1 and not block.dtype.scalar.is_ptr() and (sources or name in _LOADS):
                block.tile = _Tile(block, self._steps, on_cube)
                self._tiles.append(block.tile)
                if name in _LOADS:
                    self._loaded.append(block.tile)

    def has_enough(self) -> bool:
        return bool(self._loaded) or self._steps > _MAX_OPERATIONS

    def estimate(self) -> dict[str, Any]:
        tiles = [tile for tile in self._tiles if tile.in_unified_buffer()]
        changes = [0] * (self._steps + 1)
        for tile in tiles:
            changes[tile.made] += tile.bytes
            changes[tile.last_used] -= tile.bytes
        largest = max(tiles, key=lambda tile: tile.bytes, default=None)
        padded = next((tile for tile in self._loaded if tile.row_bytes % _ROW_BYTES), None)
        return {
            "bytes": max(itertools.accumulate(changes)),
            "usesCube": self._uses_cube,
            **({"largest": largest.describe()} if largest else {}),
            **({"padded": {**padded.describe(), "rowBytes": padded.row_bytes}} if padded else {}),
        }


def _blocks(values: Any) -> list[Any]:
    nested = (value if isinstance(value, (tuple, list)) else [value] for value in values)
    handles = (one.handle if isinstance(one, tl.tensor) else one for group in nested for one in group)
    return [handle for handle in handles if isinstance(handle, Handle)]


_trace: Trace | None = None


def start() -> Trace:
    """The builder's methods are hidden by traced ones until `stop`, so that later programs pay nothing."""
    global _trace
    trace = _trace = Trace()
    builder = interpreter.interpreter_builder
    for name in dir(type(builder)):
        if name.startswith("create_"):
            around(builder, name, lambda *args, _name=name, **named: trace.operate(_name, *args, **named))
    return trace


def stop() -> None:
    global _trace
    if _trace:
        _trace = None
        members = vars(interpreter.interpreter_builder)
        for name in [name for name in members if name.startswith("create_")]:
            del members[name]


def after_program() -> None:
    """A program may leave early, or take a branch that loads nothing."""
    if _trace and _trace.has_enough():
        stop()


def install() -> None:
    def reduce(original: Any, *operands: Any) -> Any:
        return _trace.operate("reduce", original, *operands) if _trace else original(*operands)

    for operation in (interpreter.ReduceOps, interpreter.ScanOps):
        around(operation, "apply_impl", reduce)
