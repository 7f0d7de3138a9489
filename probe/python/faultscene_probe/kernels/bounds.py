"""Checks every load, store and atomic of the interpreter against the tensor that its pointer came from.

An overrun often lands inside the next tensor, so an address alone proves nothing. Each pointer argument therefore gets
its number in the unused top bits. Arithmetic carries the number along, and it is taken off just before the access.
"""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np
from triton.runtime import interpreter

from .patching import around
from .record import call_stack, span_bytes, user_stack

Handle = interpreter.TensorHandle
Builder = interpreter.InterpreterBuilder
_TAG_SHIFT = 52
# Further than this from its tensor, an offset may have reached the tag, which then names the wrong argument.
_MAX_OFFSET = 1 << 46
_LAUNCH_CODE = inspect.unwrap(interpreter.GridExecutor.__call__).__code__


def _gapped_axes(tensor: Any) -> list[tuple[int, int]]:
    """Strides and sizes, widest first, if memory that is not the tensor's lies between its elements."""
    axes = sorted((stride, size) for stride, size in zip(tensor.stride(), tensor.shape) if size > 1 and stride > 0)
    reach, has_gaps = 1, False
    for stride, size in axes:
        if stride < reach:
            return []  # its elements overlap or interleave
        has_gaps |= stride > reach
        reach += (size - 1) * stride
    return axes[::-1] if has_gaps else []


def _between_elements(offsets: Any, tensor: Any, axes: list[tuple[int, int]]) -> Any:
    """Which of these offsets fall in a gap, or None if none does."""
    if not axes:
        return None
    rest = offsets // tensor.element_size()
    for stride, size in axes:
        rest = rest - stride * np.minimum(rest // stride, size - 1)
    return rest > 0 if rest.any() else None


def kernel_frames() -> list[Any]:
    """Where the running program is, innermost first."""
    return call_stack(until=_LAUNCH_CODE)


class Watch:
    """One launch in the interpreter. Subclasses say what happens at an overrun."""

    def __init__(self, tensors: dict[str, Any], originals: dict[str, Any]) -> None:
        """`tensors` are what the interpreter works on: the program's `originals`, or copies of them."""
        self.tensors = list(tensors.items())
        self.originals = originals
        self.gapped = [_gapped_axes(tensor) for tensor in tensors.values()]
        self.extents = [(tensor.data_ptr(), span_bytes(tensor)) for tensor in tensors.values()]
        self.seen: dict[str, Any] = {"indexSources": []}
        # For each tensor of integers, the last program that loaded from it.
        self._index_readers: dict[str, Any] = {}

    def overran(self, overrun: dict[str, Any]) -> None:
        raise NotImplementedError

    def used_raw_address(self) -> None:
        """The kernel turned a pointer into a number, or a number into a pointer, which cannot be followed."""
        self.seen["rawAddresses"] = True

    def accessing(self, kind: str, name: str, lanes: Any, offsets: Any, width: int) -> None:
        """`lanes` is a mask of the block, and `offsets` are in bytes, one for each lane that is on."""

    def stored(self) -> None:
        pass

    def tag_of(self, argument: Any) -> int:
        tensor = getattr(argument, "base", argument)
        return next((number + 1 for number, (_, known) in enumerate(self.tensors) if known is tensor), 0)

    def check(self, kind: str, pointers: Any, mask: Any) -> Any:
        """Returns the pointers without their tags."""
        lanes = np.asarray(True if mask is None else mask.data, bool)
        if lanes.shape != pointers.data.shape:
            lanes = np.broadcast_to(lanes, pointers.data.shape)
        width = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
        masked = not lanes.all()
        active = pointers.data[lanes] if masked else pointers.data.reshape(-1)
        if active.size == 0:
            return pointers
        ends = (int(active.min()), int(active.max()))
        tag, last_tag = map(_tag_of, ends)
        if tag == last_tag:
            self._check_tensor(kind, tag, lanes, active, ends, width, masked)
            return Handle(pointers.data - np.uint64((tag << _TAG_SHIFT) % (1 << 64)), pointers.dtype)
        tags, addresses = _untag(pointers.data)
        for tag in np.unique(tags[lanes]).tolist():
            own = lanes & (tags == tag)
            active = pointers.data[own]
            self._check_tensor(kind, tag, own, active, (int(active.min()), int(active.max())), width, masked)
        return Handle(addresses, pointers.dtype)

    def _check_tensor(
        self, kind: str, tag: int, lanes: Any, active: Any, ends: tuple[int, int], width: int, masked: bool
    ) -> None:
        if tag == 0:
            self.used_raw_address()
            return
        number = min(tag, len(self.tensors)) - 1
        (name, tensor), (start, size) = self.tensors[number], self.extents[number]
        start = (start + (tag << _TAG_SHIFT)) % (1 << 64)
        offsets = (active - np.uint64(start)).view(np.int64)
        if tag > len(self.tensors) or ends[0] < start or ends[1] > start + size - width:
            outside = (offsets < 0) | (offsets > size - width) | (tag > len(self.tensors))
            self.overran(self._describe(kind, tag, width, offsets, outside, masked))
        elif (between := _between_elements(offsets, tensor, self.gapped[number])) is not None:
            self.overran({**self._describe(kind, tag, width, offsets, between, masked), "betweenElements": True})
        self.accessing(kind, name, lanes, offsets, width)
        if kind != "write" and not tensor.is_floating_point():
            if name not in self._index_readers:
                self.seen["indexSources"].append(name)
            self._index_readers[name] = interpreter.interpreter_builder.grid_idx

    def _describe(self, kind: str, tag: int, width: int, offsets: Any, outside: Any, masked: bool) -> dict[str, Any]:
        program = interpreter.interpreter_builder.grid_idx
        overrun = {
            "kind": kind,
            "bytes": width,
            "program": list(program),
            "indexSources": [name for name, reader in self._index_readers.items() if reader == program],
            "stack": user_stack(kernel_frames()),
            "lanesInside": int((~outside).sum()),
            "lanesOutside": int(outside.sum()),
            "masked": masked,
        }
        strays = offsets[outside]
        if tag > len(self.tensors) or np.abs(strays).min() >= _MAX_OFFSET:
            return overrun
        name = self.tensors[tag - 1][0]
        tensor = self.originals[name]
        before = tensor.storage_offset() * tensor.element_size()
        in_storage = strays.min() >= -before and strays.max() + width + before <= tensor.untyped_storage().nbytes()
        nearest = int(strays[np.abs(strays).argmin()])
        return {**overrun, "argument": name, "offset": str(nearest), "inStorage": bool(in_storage)}


watch: Watch | None = None


def _tag_of(pointer: int) -> int:
    return (pointer + (1 << (_TAG_SHIFT - 1))) % (1 << 64) >> _TAG_SHIFT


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


def install() -> None:
    def load(original: Any, builder: Any, pointers: Any, mask: Any, *rest: Any, **named: Any) -> Any:
        return original(builder, _checked("read", pointers, mask), mask, *rest, **named)

    def store(original: Any, builder: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> None:
        original(builder, _checked("write", pointers, mask), value, mask, *rest)
        if watch is not None:
            watch.stored()

    def update(original: Any, builder: Any, operation: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        return original(builder, operation, _checked("atomic", pointers, mask), value, mask, *rest)

    def swap(original: Any, builder: Any, pointers: Any, *rest: Any) -> Any:
        return original(builder, _checked("atomic", pointers, None), *rest)

    around(interpreter, "_implicit_cvt", _tagged)
    around(Builder, "create_masked_load", load)
    around(Builder, "create_masked_store", store)
    around(Builder, "create_atomic_rmw", update)
    around(Builder, "create_atomic_cas", swap)
    around(Builder, "create_ptr_to_int", _to_number)
