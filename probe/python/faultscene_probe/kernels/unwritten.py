"""Finds the outputs that come from `torch.empty` and that kernels leave partly unwritten.

A hole is no fault by itself: a later launch or PyTorch may fill it, and padding is never read. So it is reported when
the program uses it, or when a tensor that was mostly written is freed and no part of it was ever used.
"""

from __future__ import annotations

import contextlib
import sys
import weakref
from typing import Any

import numpy as np
import torch

from .patching import enter_mode
from .record import Record

_ALLOCATORS = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
# These take only a tensor's shape and type.
_SHAPE_ONLY = ("_like", "_as")
# These may pass over the holes.
_SELECTING = {"__getitem__", "where", "masked_fill", "masked_select", "gather", "index_select", "take", "embedding"}
_SELECTING |= {"take_along_dim", "tril", "triu", "nan_to_num"}
# Through these, it may be written unseen.
_ESCAPING = {"__setitem__", "numpy", "__array__", "data_ptr", "__dlpack__", "backward"}
_FOREIGN = ("torch._ops", "torch.distributed")
_READING = {"tolist", "item", "equal", "allclose"}


class Allocation:
    def __init__(self, tensor: Any) -> None:
        self.width = tensor.element_size()
        self.written: Any = None
        # The last launch that left holes in an argument, and that argument's name and layout.
        self.partial: tuple[Record, str, tuple[Any, ...]] | None = None

    def holes(self, layout: tuple[Any, ...]) -> Any:
        offset, shape, strides = layout
        return ~np.lib.stride_tricks.as_strided(self.written[offset:], shape, strides)

    def add_launch(self, written: Any, name: str, tensor: Any, record: Any) -> None:
        self.written = written if self.written is None else self.written | written
        self.partial = (record(), name, _layout(tensor)) if self.holes(_layout(tensor)).any() else None

    def report(self, used_by: str | None) -> None:
        if self.partial is None:
            return
        (record, name, layout), self.partial = self.partial, None
        holes = self.holes(layout)
        count = int(holes.sum())
        looks_scattered = record.fields["interpreter"]["indexSources"] or 2 * count > holes.size
        if count == 0 or (not used_by and looks_scattered):
            return
        axes = range(holes.ndim)
        along = [np.flatnonzero(holes.any(tuple(other for other in axes if other != axis))) for axis in axes]
        region = {"from": [int(one[0]) for one in along], "to": [int(one[-1]) for one in along]}
        defect = {"kind": "unwritten", "argument": name, "count": count, "region": region}
        record.fields["interpreter"]["defect"] = {**defect, **({"usedBy": used_by} if used_by else {})}
        record.publish()


_allocations: dict[int, Allocation] = {}


def _layout(tensor: Any) -> tuple[Any, ...]:
    return tensor.storage_offset(), tuple(tensor.shape), tensor.stride()


def _key(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def allocation_of(tensor: Any) -> Allocation | None:
    found = _allocations.get(_key(tensor))
    return found if found and found.width == tensor.element_size() else None


def forget(tensor: Any) -> None:
    _allocations.pop(_key(tensor), None)


def _freed(key: int, allocation: Allocation) -> None:
    if _allocations.get(key) is allocation:
        del _allocations[key]
        if not hasattr(sys, "last_value"):  # a program that failed may have been about to fill it
            with contextlib.suppress(Exception):
                allocation.report(None)


def _track(tensor: Any) -> None:
    if type(tensor) is torch.Tensor and tensor.device.type == "cpu" and tensor.numel() > 0:
        allocation = _allocations[_key(tensor)] = Allocation(tensor)
        weakref.finalize(tensor.untyped_storage(), _freed, _key(tensor), allocation)


def _tensors(values: Any) -> list[Any]:
    nested = (value if isinstance(value, (list, tuple)) else (value,) for value in values)
    return [one for group in nested for one in group if isinstance(one, torch.Tensor) and one.layout is torch.strided]


def _observe(name: str, tensor: Any, results: list[Any], is_out: bool) -> None:
    in_place = name.endswith("_") and not name.endswith("__") and name != "requires_grad_"
    may_write = (
        is_out or in_place or name in _ESCAPING or (name.startswith("__i") and any(r is tensor for r in results))
    )
    if not may_write:
        is_view = any(_key(result) == _key(tensor) for result in results)
        if is_view or name.startswith("new_") or name.endswith(_SHAPE_ONLY) or not (results or name in _READING):
            return
        allocation = allocation_of(tensor)
        if allocation and allocation.partial and name not in _SELECTING and allocation.holes(_layout(tensor)).any():
            allocation.report(name.strip("_"))
    forget(tensor)


class _Uses(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if not torch.compiler.is_compiling():
            with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
                self._note(function, args, kwargs or {}, result)
        return result

    def _note(self, function: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        name = function.__name__
        if name in _ALLOCATORS:
            _track(result)
        elif _allocations and name != "__get__":
            # A custom operator, or a collective, may write to any argument.
            is_foreign = result is None or str(getattr(function, "__module__", "")).startswith(_FOREIGN)
            for tensor in _tensors((*args, *kwargs.values())):
                if _key(tensor) in _allocations:
                    is_out = is_foreign or any(tensor is out for out in _tensors([kwargs.get("out")]))
                    _observe(name, tensor, _tensors([result]), is_out)


def install() -> None:
    enter_mode(_Uses())
