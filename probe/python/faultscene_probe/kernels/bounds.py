"""Checks every load, store and atomic of the interpreter against the tensor that its pointer came from.

An overrun often lands inside the next tensor, so an address alone proves nothing. Each pointer argument therefore gets
its number in the unused top bits. Arithmetic carries the number along, and it is taken off just before the access.
"""

from __future__ import annotations

import sys
import traceback
from typing import Any

import numpy as np
from triton.runtime import interpreter

from . import narrow_floats
from .patching import around
from .record import span_bytes, user_stack

Handle = interpreter.TensorHandle
Builder = interpreter.InterpreterBuilder
_TAG_SHIFT = 52
# Further than this from its tensor, an offset may have reached the tag, which then names the wrong argument.
_MAX_OFFSET = 1 << 46


class Watch:
    """One launch in the interpreter. Subclasses say what happens at an overrun."""

    def __init__(self, tensors: dict[str, Any]) -> None:
        self.tensors = list(tensors.items())
        self.extents = [(tensor.data_ptr(), span_bytes(tensor)) for tensor in tensors.values()]
        self.seen: dict[str, Any] = {"indexSources": []}

    def overran(self, overrun: dict[str, Any]) -> None:
        raise NotImplementedError

    def used_raw_address(self) -> None:
        """The kernel turned a pointer into a number, or a number into a pointer, which cannot be followed."""
        self.seen["rawAddresses"] = True

    def wrote(self, name: str, offsets: Any, width: int) -> None:
        pass

    def tag_of(self, argument: Any) -> int:
        tensor = getattr(argument, "base", argument)
        return next((number + 1 for number, (_, known) in enumerate(self.tensors) if known is tensor), 0)

    def check(self, kind: str, pointers: Any, mask: Any) -> Any:
        """Returns the pointers without their tags."""
        tags, addresses = _untag(pointers.data)
        active = np.broadcast_to(True if mask is None else mask.data, tags.shape).astype(bool)
        width = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
        for tag in np.unique(tags[active]).tolist():
            if tag == 0:
                self.used_raw_address()
                continue
            number = min(tag, len(self.tensors)) - 1
            (name, tensor), (start, size) = self.tensors[number], self.extents[number]
            offsets = addresses[active & (tags == tag)].view(np.int64) - start
            outside = (offsets < 0) | (offsets > size - width)
            if tag > len(self.tensors) or outside.any():
                self.overran(self._describe(kind, tag, width, offsets, outside, masked=not active.all()))
            if kind != "read":
                self.wrote(name, offsets[~outside], width)
            if kind != "write" and not tensor.is_floating_point() and name not in self.seen["indexSources"]:
                self.seen["indexSources"].append(name)
        return Handle(addresses, pointers.dtype)

    def _describe(self, kind: str, tag: int, width: int, offsets: Any, outside: Any, masked: bool) -> dict[str, Any]:
        frames = []
        for frame, line in traceback.walk_stack(sys._getframe()):
            if isinstance(frame.f_locals.get("self"), interpreter.GridExecutor):
                break
            frames.append((frame, line))
        overrun = {
            "kind": kind,
            "bytes": width,
            "program": list(interpreter.interpreter_builder.grid_idx),
            "stack": user_stack(frames),
            "lanesInside": int((~outside).sum()),
            "lanesOutside": int(outside.sum()),
            "masked": masked,
        }
        strays = offsets[outside]
        if tag > len(self.tensors) or np.abs(strays).min() >= _MAX_OFFSET:
            return overrun
        name, tensor = self.tensors[tag - 1]
        before = tensor.storage_offset() * tensor.element_size()
        in_storage = strays.min() >= -before and strays.max() + width + before <= tensor.untyped_storage().nbytes()
        nearest = int(strays[np.abs(strays).argmin()])
        return {**overrun, "argument": name, "offset": str(nearest), "inStorage": bool(in_storage)}


watch: Watch | None = None


def _untag(pointers: Any) -> tuple[Any, Any]:
    shift = np.uint64(_TAG_SHIFT)
    tags = (pointers + np.uint64(1 << (_TAG_SHIFT - 1))) >> shift
    return tags, pointers - (tags << shift)


def _checked(kind: str, pointers: Any, mask: Any) -> Any:
    return pointers if watch is None else watch.check(kind, pointers, mask)


def _tagged(original: Any, argument: Any) -> Any:
    value = original(argument)
    if watch is not None and hasattr(argument, "data_ptr"):
        value.handle.data += np.uint64(watch.tag_of(argument) << _TAG_SHIFT)
    return value


def _to_number(original: Any, builder: Any, pointers: Any, target: Any) -> Any:
    if watch is not None:
        watch.used_raw_address()
    return original(builder, Handle(_untag(pointers.data)[1], pointers.dtype), target)


def _note(key: str) -> None:
    if watch is not None:
        watch.seen[key] = True


def _atomic(original: Any, *args: Any) -> Any:
    _note("atomics")
    return original(*args)


def _dot(original: Any, builder: Any, left: Any, right: Any, total: Any, precision: Any, *rest: Any) -> Any:
    if left.dtype.scalar.is_fp32() and str(precision).endswith("TF32"):
        _note("tf32")
    return original(builder, left, right, total, precision, *rest)


def _index_of_scalar(original: Any, tensor_class: Any, *rest: Any) -> None:
    original(tensor_class, *rest)
    # Triton's own version calls int() on an array of one element, which NumPy 2.4 refuses.
    tensor_class.__index__ = lambda value: int(value.handle.data.item())


def install() -> None:
    def load(original: Any, builder: Any, pointers: Any, mask: Any, *rest: Any, **named: Any) -> Any:
        return original(builder, _checked("read", pointers, mask), mask, *rest, **named)

    def store(original: Any, builder: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        return original(builder, _checked("write", pointers, mask), value, mask, *rest)

    def update(original: Any, builder: Any, operation: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        return original(builder, operation, _checked("atomic", pointers, mask), value, mask, *rest)

    def swap(original: Any, builder: Any, pointers: Any, *rest: Any) -> Any:
        return original(builder, _checked("atomic", pointers, None), *rest)

    around(interpreter, "_implicit_cvt", _tagged)
    around(interpreter, "_patch_lang_tensor", _index_of_scalar)
    around(Builder, "create_masked_load", load)
    around(Builder, "create_masked_store", store)
    around(Builder, "create_atomic_rmw", update)
    around(Builder, "create_atomic_cas", swap)
    around(Builder, "create_ptr_to_int", _to_number)
    around(Builder, "create_dot", _dot)
    # Outside the checks, so that the loads and stores that it makes itself go through them.
    narrow_floats.install(lambda: _note("widened"))
    around(Builder, "create_atomic_rmw", _atomic)
    around(Builder, "create_atomic_cas", _atomic)
