"""Passes over a launch that repeats the last one, when that one left all its tensors as they were.

A timing loop launches a kernel hundreds of times on the same tensors, and each would cost the interpreter seconds.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from ..settings import settings
from .record import leaves, storage_bytes

_WORTH_SECONDS = 0.05


def _memory(tensor: Any) -> Any:
    memory = storage_bytes(tensor)
    return memory if len(memory) % 8 else memory.view(np.uint64)


def _identity(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return (value.data_ptr(), value.untyped_storage().data_ptr(), value.dtype, value.shape, value.stride())
    return repr(value)


class Repeats:
    def __init__(self) -> None:
        self._key: Any = None
        self._copies: list[Any] | None = None
        self._seconds = 0.0

    def _is_unchanged(self, tensors: list[Any]) -> bool:
        return self._copies is not None and all(map(np.array_equal, self._copies, map(_memory, tensors)))

    def can_skip(self, function: Any, grid: tuple[int, ...], arguments: dict[str, Any]) -> bool:
        """Called before each launch. `ran` must follow, unless it is skipped."""
        values = leaves(arguments).values()
        tensors = [value for value in values if isinstance(value, torch.Tensor)]
        # A descriptor's own fields are not among the leaves.
        fields = [repr({**vars(value), "base": None}) for value in arguments.values() if hasattr(value, "block_shape")]
        key = (function, grid, fields, [_identity(value) for value in values])
        is_repeat = key == self._key and self._seconds > _WORTH_SECONDS
        if is_repeat and self._is_unchanged(tensors):
            return True
        size = sum(tensor.untyped_storage().nbytes() for tensor in tensors)
        worth_it = is_repeat and size <= settings()["maxBytes"] and all(one.device.type == "cpu" for one in tensors)
        self._copies = [_memory(tensor).copy() for tensor in tensors] if worth_it else None
        self._key, self._seconds = key, 0.0
        return False

    def ran(self, tensors: list[Any], seconds: float, is_pure: bool) -> None:
        self._seconds = seconds if is_pure else 0.0
        if not (is_pure and self._is_unchanged(tensors)):
            self._copies = None
