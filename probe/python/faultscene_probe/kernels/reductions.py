"""`tl.reduce` and `tl.associative_scan` on whole blocks, where the interpreter would combine one element at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from triton.runtime import interpreter

from .language import BranchOnBlock
from .patching import around, root_cause


def _combined(operation: Any, inputs: Any, lefts: list[Any], rights: list[Any]) -> list[Any]:
    operands = [
        operation.to_tensor(part, tensor.dtype) for side in (lefts, rights) for part, tensor in zip(side, inputs)
    ]
    results = operation.combine_fn(*operands)
    results = results if isinstance(results, tuple) else (results,)
    return [np.broadcast_to(result.handle.data, left.shape) for result, left in zip(results, lefts)]


def _reduce(operation: Any, inputs: Any) -> list[Any]:
    axis = operation.axis
    whole = [tensor.handle.data for tensor in inputs]
    parts = [data.reshape(-1) if axis is None else np.moveaxis(data, axis, 0) for data in whole]
    while len(parts[0]) > 1:
        even = len(parts[0]) & ~1  # Ascend's blocks may have any size
        joined = _combined(operation, inputs, [part[:even:2] for part in parts], [part[1::2] for part in parts])
        parts = [np.concatenate([pairs, part[even:]]) for pairs, part in zip(joined, parts)]
    shape = np.any(whole[0], axis, keepdims=bool(operation.keep_dims)).shape
    return [operation.to_tensor(part.reshape(shape), tensor.dtype) for part, tensor in zip(parts, inputs)]


def _scan(operation: Any, inputs: Any) -> list[Any]:
    parts = [np.moveaxis(tensor.handle.data, operation.axis, 0) for tensor in inputs]
    reach = 1
    while reach < len(parts[0]):
        # A block's size must stay a power of two, so the first elements are combined too, and then put back.
        joined = _combined(operation, inputs, [np.roll(part, reach, 0) for part in parts], parts)
        parts = [np.concatenate([part[:reach], whole[reach:]]) for part, whole in zip(parts, joined)]
        reach *= 2
    return [
        operation.to_tensor(np.moveaxis(part, 0, operation.axis), tensor.dtype) for part, tensor in zip(parts, inputs)
    ]


def _unless_it_branches(on_blocks: Any) -> Any:
    def apply(by_element: Any, operation: Any, inputs: Any) -> Any:
        try:
            return on_blocks(operation, inputs)
        except interpreter.InterpreterError as error:
            if not isinstance(root_cause(error), BranchOnBlock):
                raise
        return by_element(operation, inputs)

    return apply


def install() -> None:
    around(interpreter.ReduceOps, "generic_reduce", _unless_it_branches(_reduce))
    around(interpreter.ScanOps, "generic_scan", _unless_it_branches(_scan))
