"""Follows the lanes whose value is undefined, from the load that gave them to a store that makes them a result.

An operation that is not known here gives defined lanes, so a gap in this file misses a fault and never invents one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from .bounds import kernel_frames
from .patching import around

Handle = interpreter.TensorHandle
Builder = interpreter.InterpreterBuilder
# Adding this to a score is how attention masks it.
_MASKING_BIAS = -1e4
_ELEMENTWISE = "unary_op cast_impl create_fp_to_fp create_bitcast create_fma create_fabs create_erf create_rsqrt"
_ELEMENTWISE += " create_idiv create_umulhi create_addptr create_clampf create_mapped"
_REARRANGING = "reshape trans expand_dims broadcast splat unsplat cat join split rearranged"


class Origin(NamedTuple):
    frames: list[Any]
    lanes: int
    # The tensor, if the load read memory that nothing had written. Otherwise its mask had turned the lanes off.
    unwritten: str | None


class Undefined(NamedTuple):
    lanes: Any
    origin: Origin


class Listener:
    def unwritten_lanes(self) -> tuple[str, Any] | None:
        """The tensor and the lanes of the last load that read what nothing had written."""
        raise NotImplementedError

    def stores_undefined(self, origin: Origin, lanes: int) -> None:
        raise NotImplementedError


listener: Listener | None = None
# Triton-Ascend fills masked lanes with zeros, unless a load says `care_padding=False`.
masked_lanes_are_zero = False


def _origin_in(operands: Any) -> Origin | None:
    for operand in operands:
        if type(operand) is Handle and operand.undefined:
            origin: Origin = operand.undefined.origin
            return origin
    return None


def _lanes(block: Any) -> Any:
    return block.undefined.lanes if block.undefined else np.zeros(block.data.shape, bool)


def _marked(block: Any, lanes: Any, origin: Origin) -> Any:
    block.undefined = Undefined(np.broadcast_to(lanes, block.data.shape), origin) if lanes.any() else None
    return block


def _follow(name: str, rule: Callable[..., Any]) -> None:
    """`rule` takes the operation's operands, and gives the undefined lanes of its result."""

    def follow(original: Any, builder: Any, *operands: Any) -> Any:
        result = original(builder, *operands)
        origin = _origin_in(operands)
        return _marked(result, rule(*operands), origin) if origin else result

    around(Builder, name, follow)


def _of_any_operand(*operands: Any) -> Any:
    lanes = np.False_
    for operand in operands:
        if type(operand) is Handle and operand.undefined:
            lanes = lanes | operand.undefined.lanes
    return lanes


def _decides(block: Any, operation: Any) -> Any:
    """The lanes that settle the result, whatever the other operand holds."""
    if operation in (np.multiply, np.bitwise_and):
        return block.data == 0
    if operation is np.bitwise_or and block.data.dtype == bool:
        return block.data
    if operation is np.add and block.data.dtype.kind == "f":
        return block.data <= _MASKING_BIAS
    return np.False_


def _of_binary(left: Any, right: Any, operation: Any) -> Any:
    settled = (_decides(left, operation) & ~_lanes(left)) | (_decides(right, operation) & ~_lanes(right))
    return _of_any_operand(left, right) & ~settled


def _of_select(condition: Any, left: Any, right: Any) -> Any:
    return _lanes(condition) | np.where(condition.data, _lanes(left), _lanes(right))


def _of_dot(left: Any, right: Any, total: Any, *_options: Any) -> Any:
    """A product with a defined zero is zero."""
    undefined = [_lanes(side).astype(np.float32) for side in (left, right)]
    counting = [(_lanes(side) | (side.data != 0)).astype(np.float32) for side in (left, right)]
    return (undefined[0] @ counting[1] + counting[0] @ undefined[1] > 0) | _lanes(total)


def _of_gather(source: Any, indices: Any, axis: int) -> Any:
    return np.take_along_axis(_lanes(source), indices.data, axis) | _lanes(indices)


def _rearrange(original: Any, builder: Any, *operands: Any) -> Any:
    result = original(builder, *operands)
    if origin := _origin_in(operands):
        moved = original(builder, *(Handle(_lanes(one), tl.int1) if type(one) is Handle else one for one in operands))
        for block, lanes in zip(result, moved) if isinstance(result, tuple) else [(result, moved)]:
            _marked(block, lanes.data, origin)
    return result


def _reduce_or_scan(original: Any, operation: Any, inputs: Any) -> Any:
    results = original(operation, inputs)
    handles = [tensor.handle for tensor in (inputs if isinstance(inputs, tuple) else [inputs])]
    if origin := _origin_in(handles):
        lanes, axis = _of_any_operand(*handles), operation.axis
        if isinstance(operation, interpreter.ReduceOps):
            lanes = lanes.any(axis, keepdims=bool(operation.keep_dims))
        elif operation.reverse:
            lanes = np.flip(np.logical_or.accumulate(np.flip(lanes, axis), axis), axis)
        else:
            lanes = np.logical_or.accumulate(lanes, axis)
        for result in results if isinstance(results, (tuple, list)) else [results]:
            _marked(result.handle, lanes, origin)
    return results


def _load(original: Any, builder: Any, pointers: Any, mask: Any, other: Any, *rest: Any, **named: Any) -> Any:
    result = original(builder, pointers, mask, other, *rest, **named)
    on = np.asarray(mask.data, bool)  # a block pointer's mask is a bare array
    lanes, origin = np.False_, None
    if inherited := _origin_in((pointers, mask, other)):
        lanes, origin = _of_any_operand(mask) | (on & _lanes(pointers)) | (~on & _of_any_operand(other)), inherited
    if other is None and not masked_lanes_are_zero and not on.all():
        lanes, origin = lanes | ~on, Origin(kernel_frames(), int((~on).sum()), None)
    if listener and (unwritten := listener.unwritten_lanes()):
        lanes, origin = lanes | unwritten[1], Origin(kernel_frames(), int(unwritten[1].sum()), unwritten[0])
    return _marked(result, lanes, origin) if origin else result


def _check_store(pointers: Any, value: Any, mask: Any) -> None:
    for operand in (value, pointers):
        if (
            listener
            and operand.undefined
            and (count := int((operand.undefined.lanes & np.asarray(mask.data, bool)).sum()))
        ):
            listener.stores_undefined(operand.undefined.origin, count)


def install() -> None:
    def store(original: Any, builder: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> None:
        original(builder, pointers, value, mask, *rest)
        _check_store(pointers, value, mask)

    def update(original: Any, builder: Any, operation: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        result = original(builder, operation, pointers, value, mask, *rest)
        _check_store(pointers, value, mask)
        return result

    Handle.undefined = None
    for name in _ELEMENTWISE.split():
        _follow(name, _of_any_operand)
    _follow("binary_op", _of_binary)
    _follow("create_select", _of_select)
    _follow("create_dot", _of_dot)
    _follow("create_gather", _of_gather)
    for name in _REARRANGING.split():
        around(Builder, "create_" + name, _rearrange)
    for operation in (interpreter.ReduceOps, interpreter.ScanOps):
        around(operation, "apply_impl", _reduce_or_scan)
    around(Builder, "create_masked_load", _load)
    around(Builder, "create_masked_store", store)
    around(Builder, "create_atomic_rmw", update)
