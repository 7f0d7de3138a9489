"""Triton-Ascend's `triton.language.extra.cann.extension`, as its docstrings and its own interpreter define it."""

from __future__ import annotations

import contextlib
import operator
from typing import Any

import numpy as np
import triton.language as tl

from .. import language, libdevice
from ..operations import mapped, rearranged
from .refusal import nothing


def _int(value: Any) -> int:
    return operator.index(getattr(value, "value", value))


def _tensor(handle: Any) -> Any:
    return tl.tensor(handle, tl.block_type(handle.dtype, list(handle.data.shape)))


def _window(block: Any, offsets: Any, sizes: Any, strides: Any) -> tuple[Any, ...]:
    axes = [_int(first) + _int(step) * np.arange(_int(size)) for first, size, step in zip(offsets, sizes, strides)]
    shape = block.handle.data.shape
    if len(axes) != len(shape) or any(axis[0] < 0 or axis[-1] >= size for axis, size in zip(axes, shape)):
        ends = [int(axis[-1]) for axis in axes]
        raise IndexError(f"a slice that ends at {ends} is not inside a block of shape {list(shape)}")
    return tuple(np.ix_(*axes))


def extract_slice(ful: Any, offsets: Any, sizes: Any, strides: Any) -> Any:
    window = _window(ful, offsets, sizes, strides)
    return _tensor(rearranged(lambda whole: whole[window], ful.handle))


def insert_slice(ful: Any, sub: Any, offsets: Any, sizes: Any, strides: Any) -> Any:
    window = _window(ful, offsets, sizes, strides)

    def insert(whole: Any, part: Any) -> Any:
        whole = whole.copy()
        whole[window] = part
        return whole

    return _tensor(rearranged(insert, ful.handle, sub.handle))


def get_element(src: Any, indice: Any) -> Any:
    ones = [1] * len(src.shape)
    window = _window(src, indice, ones, ones)
    return tl.tensor(rearranged(lambda whole: whole[window].reshape(1), src.handle), src.dtype)


def flip(ptr: Any, dim: Any = -1) -> Any:
    return _tensor(rearranged(lambda whole: np.flip(whole, _int(dim)), ptr.handle))


def sort(ptr: Any, dim: Any = -1, descending: Any = False) -> Any:
    if _int(dim) not in (-1, len(ptr.shape) - 1):
        raise ValueError("Ascend sorts only along the last dimension")
    keys = ptr.to(tl.float32) if ptr.dtype.is_fp8() else ptr
    order = np.argsort(keys.handle.data, kind="stable")[..., :: -1 if descending else 1]
    return _tensor(rearranged(lambda whole: np.take_along_axis(whole, order, -1), ptr.handle))


def cast(
    input: Any, dtype: Any, fp_downcast_rounding: Any = None, bitcast: bool = False, overflow_mode: Any = None
) -> Any:
    if overflow_mode == "saturate" and not bitcast and dtype.is_int() and not dtype.is_bool():
        low, high = dtype.get_int_min_value(), dtype.get_int_max_value()
        exact = np.nan_to_num(input.handle.data).astype(object)
        return tl.tensor(mapped(np.clip(exact, low, high), dtype, input.handle), input.type.with_element_ty(dtype))
    return tl.cast(input, dtype, fp_downcast_rounding, bitcast)


def _along(values: Any, axis: int, rank: int) -> Any:
    return tl.reshape(values, [values.numel if other == axis else 1 for other in range(rank)])


def _addresses(pointer: Any, shape: Any, dim: int, index: Any, strides: Any, starts: Any, ends: Any) -> tuple[Any, Any]:
    """The block that begins at `starts`, with `index` in place of its own position on the axis `dim`."""
    inside = tl.full(shape, 1, tl.int1)
    for axis, (size, stride, start, end) in enumerate(zip(shape, strides, starts, ends)):
        position = _along(tl.arange(0, size), axis, len(shape)) + start
        inside &= position < end
        pointer += (index if axis == dim else position).to(tl.int64) * stride
    return pointer, inside


def gather_out_to_ub(
    src: Any,
    index: Any,
    index_boundary: Any,
    dim: Any,
    src_stride: Any,
    end_offset: Any,
    start_offset: Any,
    other: Any = None,
) -> Any:
    shifted = index + start_offset[dim]
    pointers, inside = _addresses(src, index.shape, _int(dim), shifted, src_stride, start_offset, end_offset)
    return tl.load(pointers, inside & (index < index_boundary), other)


def scatter_ub_to_out(
    ptr: Any, value: Any, index: Any, index_boundary: Any, dim: Any, dst_stride: Any, end_offset: Any, start_offset: Any
) -> None:
    shifted = index + start_offset[dim]
    pointers, inside = _addresses(ptr, index.shape, _int(dim), shifted, dst_stride, start_offset, end_offset)
    tl.store(pointers, value, inside & (index < index_boundary))


def index_put(
    ptr: Any, index: Any, value: Any, dim: Any, index_boundary: Any, end_offset: Any, start_offset: Any, dst_stride: Any
) -> None:
    rows = _along(index, _int(dim), len(value.shape))
    pointers, inside = _addresses(ptr, value.shape, _int(dim), rows, dst_stride, start_offset, end_offset)
    tl.store(pointers, value, inside & (rows < index_boundary))


def index_select_simd(src: Any, dim: Any, index: Any, src_shape: Any, src_offset: Any, read_shape: Any) -> Any:
    dim, sizes = _int(dim), [_int(size) for size in src_shape]
    shape, starts, ends = [_int(size) for size in read_shape], list(src_offset), list(sizes)
    shape[dim], starts[dim], ends[dim] = _int(index.numel), 0, _int(index.numel)
    strides = [int(np.prod(sizes[axis + 1 :])) for axis in range(len(sizes))]
    return tl.load(*_addresses(src, shape, dim, _along(index, dim, len(shape)), strides, starts, ends))


TENSOR_MEMBERS = (extract_slice, insert_slice, get_element)
_FUNCTIONS = (*TENSOR_MEMBERS, flip, sort, cast, gather_out_to_ub, scatter_ub_to_out, index_put, index_select_simd)
MEMBERS: dict[str, Any] = {
    **{function.__name__: function for function in _FUNCTIONS},
    **{name: libdevice.find(name) for name in ("atan2", "isfinited", "finitef")},
    "parallel": language.counter,
    "scope": lambda *_args, **_kwargs: contextlib.nullcontext(),
    # Hints, and waits between the cube and the vector unit of one program, whose code runs here in order.
    **dict.fromkeys(("compile_hint", "multibuffer", "sync_block_set", "sync_block_wait"), nothing),
}
