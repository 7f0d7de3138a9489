"""Quicker ways to do what takes most of the interpreter's time on large blocks: loads, stores, and float16."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter

from .patching import around

Handle = interpreter.TensorHandle
_LARGE = 1024
_CONVERSIONS = {("fp16", "fp32"): torch.float32, ("fp32", "fp16"): torch.float16}


def _elements_at(addresses: Any, dtype: Any) -> tuple[Any, Any] | None:
    """An array over the memory that they span, and their places in it."""
    if addresses.size < _LARGE or int(np.bitwise_or.reduce(addresses, None)) % dtype.itemsize:
        return None
    first = addresses.min()
    memory = (ctypes.c_char * (int(addresses.max() - first) + dtype.itemsize)).from_address(int(first))
    places = (addresses - first).view(np.int64) >> (dtype.itemsize.bit_length() - 1)
    return np.frombuffer(memory, dtype), places


class _Memory:
    """In place of the interpreter's native module, which copies one element at a time."""

    def __init__(self, native: Any) -> None:
        self._native = native

    def __getattr__(self, name: str) -> Any:
        return getattr(self._native, name)

    def load(self, pointers: Any, mask: Any, other: Any, dtype: Any) -> Any:
        on = np.asarray(mask, bool)
        whole = pointers.size < _LARGE or on.all()
        found = _elements_at(pointers if whole else pointers[on], dtype)
        if found is None:
            return self._native.load(pointers, mask, other, dtype)
        if whole:
            return found[0].take(found[1])
        values = np.array(np.broadcast_to(other, on.shape), dtype)
        values[on] = found[0].take(found[1])
        return values

    def store(self, pointers: Any, values: Any, mask: Any) -> None:
        on = np.asarray(mask, bool)
        lanes = ... if pointers.size < _LARGE or on.all() else on
        found = _elements_at(pointers[lanes], values.dtype)
        if found is None:
            self._native.store(pointers, values, mask)
        else:
            found[0][found[1]] = values[lanes]


def _cast(original: Any, builder: Any, source: Any, target: Any) -> Any:
    """NumPy converts float16 in software."""
    dtype = _CONVERSIONS.get((source.dtype.scalar.name, target.scalar.name))
    if dtype is None or source.data.size < _LARGE:
        return original(builder, source, target)
    return Handle(torch.from_numpy(source.data.copy()).to(dtype).numpy(), target.scalar)


def _dot(original: Any, builder: Any, left: Any, right: Any, total: Any, *rest: Any) -> Any:
    if total.dtype.scalar.is_fp32() and left.dtype.scalar.is_fp16() and right.dtype.scalar.is_fp16():
        left, right = (_cast(type(builder).cast_impl, builder, side, tl.float32) for side in (left, right))
    return original(builder, left, right, total, *rest)


def install() -> None:
    interpreter._interpreter = _Memory(interpreter._interpreter)
    around(interpreter.InterpreterBuilder, "cast_impl", _cast)
    around(interpreter.InterpreterBuilder, "create_dot", _dot)
