"""Teaches the interpreter bfloat16, and to round to float8 as a device does.

The interpreter holds a bfloat16 as a 16-bit integer, and does integer arithmetic on it. Here it is a float32 between
the load and the store, rounded to bfloat16's precision after each operation. Memory keeps its layout.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter

from .patching import around

Handle = interpreter.TensorHandle
Builder = interpreter.InterpreterBuilder
_FLOAT8 = {
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    "fp8e4b8": "float8_e4m3fnuz",
    "fp8e5b16": "float8_e5m2fnuz",
}


def _widen(bits: Any) -> Any:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _narrow(values: Any) -> Any:
    values = np.asarray(values, dtype=np.float32)
    bits = values.view(np.uint32)
    nearest_even = (bits + (0x7FFF + ((bits >> 16) & 1))) >> 16
    return np.where(np.isnan(values), 0x7FC0, nearest_even).astype(np.uint16)


def _rounded(values: Any) -> Any:
    return Handle(_widen(_narrow(values)), tl.bfloat16)


def _is_bfloat16(dtype: Any) -> bool:
    return bool(dtype.scalar.name == "bf16")


def _bits(handle: Any) -> Any:
    return Handle(_narrow(handle.data), tl.uint16)


def _as_bits_pointer(pointers: Any) -> Any:
    return Handle(pointers.data, tl.pointer_type(tl.uint16))


def _load(original: Any, builder: Any, pointers: Any, mask: Any, other: Any, *rest: Any, **named: Any) -> Any:
    if not pointers.get_element_ty().is_bf16():
        return original(builder, pointers, mask, other, *rest, **named)
    fill = None if other is None else _bits(other)
    return Handle(_widen(original(builder, _as_bits_pointer(pointers), mask, fill, *rest, **named).data), tl.bfloat16)


def _store(original: Any, builder: Any, pointers: Any, value: Any, *rest: Any) -> Any:
    return original(builder, pointers, _bits(value) if _is_bfloat16(value.dtype) else value, *rest)


def _atomic(original: Any, builder: Any, operation: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
    if not _is_bfloat16(value.dtype):
        return original(builder, operation, pointers, value, mask, *rest)
    # Adding is the only atomic that bfloat16 has. Lanes may share an address, so each round takes one lane of each.
    before = np.zeros(pointers.data.shape, np.float32)
    waiting = np.flatnonzero(np.broadcast_to(mask.data, before.shape))
    while waiting.size:
        lanes = waiting[np.unique(pointers.data.flat[waiting], return_index=True)[1]]
        places = Handle(pointers.data.flat[lanes], pointers.dtype)
        before.flat[lanes] = builder.create_load(places, None, None, False).data
        builder.create_store(places, _rounded(before.flat[lanes] + value.data.flat[lanes]), None, None)
        waiting = np.setdiff1d(waiting, lanes)
    return Handle(before, tl.bfloat16)


def _cast(original: Any, builder: Any, source: Any, target: Any) -> Any:
    if _is_bfloat16(target):
        return _rounded(source.data)
    if _is_bfloat16(source.dtype):
        return Handle(source.data.astype(interpreter._get_np_dtype(target)), target.scalar)
    return original(builder, source, target)


def _convert(original: Any, builder: Any, source: Any, target: Any, rounding: Any) -> Any:
    toward_zero = "RTZ" in str(rounding)
    if source.dtype.scalar.name in _FLOAT8:
        narrow = torch.from_numpy(source.data.copy()).view(getattr(torch, _FLOAT8[source.dtype.scalar.name]))
        return builder.cast_impl(Handle(narrow.float().numpy(), tl.float32), target)
    if target.scalar.name in _FLOAT8 and not toward_zero:
        dtype = getattr(torch, _FLOAT8[target.scalar.name])
        limit = torch.finfo(dtype).max
        saturated = torch.from_numpy(np.clip(source.data.astype(np.float32), -limit, limit))
        return Handle(saturated.to(dtype).view(torch.uint8).numpy(), target.scalar)
    if _is_bfloat16(target):
        wide = source if source.dtype.scalar.is_fp32() else original(builder, source, tl.float32, None)
        return _rounded(_widen(wide.data.view(np.uint32) >> 16) if toward_zero else wide.data)
    return original(
        builder, Handle(source.data, tl.float32) if _is_bfloat16(source.dtype) else source, target, rounding
    )


def _bitcast(original: Any, builder: Any, source: Any, target: Any) -> Any:
    plain = _bits(source) if _is_bfloat16(source.dtype) else source
    if _is_bfloat16(target):
        return Handle(_widen(plain.data.view(np.uint16)), tl.bfloat16)
    return original(builder, plain, target)


def _arithmetic(original: Any, *operands: Any) -> Any:
    result = original(*operands)
    return _rounded(result.data) if _is_bfloat16(result.dtype) and result.data.dtype.kind == "f" else result


def _absolute(original: Any, builder: Any, value: Any) -> Any:
    return Handle(np.abs(value.data), tl.bfloat16) if _is_bfloat16(value.dtype) else original(builder, value)


def _dot(original: Any, builder: Any, left: Any, right: Any, *rest: Any) -> Any:
    """The interpreter's own widening of float8 gets subnormal numbers wrong."""
    wide = [
        builder.create_fp_to_fp(side, tl.float32, None) if side.dtype.scalar.is_fp8() else side
        for side in (left, right)
    ]
    return original(builder, *wide, *rest)


def _is_wide(dtype: Any) -> bool:
    return isinstance(dtype, tl.dtype) and _is_bfloat16(dtype)


def install(on_bfloat16: Callable[[], None]) -> None:
    def numpy_dtype(original: Any, dtype: Any) -> Any:
        return np.dtype(np.float32) if _is_wide(dtype) else original(dtype)

    def make(handle: Any, data: Any, dtype: Any, attr: Any = None) -> None:
        """Without Triton's test that the array is no wider than its type."""
        if getattr(dtype, "name", None) == "bf16":
            on_bfloat16()
        handle.data, handle.dtype, handle.attr = data, dtype, attr or {}

    Handle.__init__ = make
    around(interpreter, "_get_np_dtype", numpy_dtype)
    around(
        interpreter, "_validate_np_data_size", lambda original, data, dtype: _is_wide(dtype) or original(data, dtype)
    )
    around(Builder, "create_masked_load", _load)
    around(Builder, "create_masked_store", _store)
    around(Builder, "create_atomic_rmw", _atomic)
    around(Builder, "cast_impl", _cast)
    around(Builder, "create_fp_to_fp", _convert)
    around(Builder, "create_bitcast", _bitcast)
    around(Builder, "create_dot", _dot)
    around(Builder, "create_fabs", _absolute)
    for name in ("binary_op", "unary_op", "create_fma"):
        around(Builder, name, _arithmetic)
    Builder.get_bf16 = lambda _builder, value: _rounded([value])
