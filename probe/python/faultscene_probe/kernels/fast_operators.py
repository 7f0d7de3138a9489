"""Shortcuts for the everyday operators. Triton's type rules take ten times as long as a small block's arithmetic.

Each covers only operands that need no conversion, and calls the builder as Triton would, so every check still runs.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from .patching import around

Handle = interpreter.TensorHandle
# The builder's method for signed integers, for float32 and for masks, and whether the result is a mask.
_OPERATORS = {
    "add": ("add", "fadd", None, False),
    "sub": ("sub", "fsub", None, False),
    "mul": ("mul", "fmul", None, False),
    "truediv": (None, "fdiv", None, False),
    "floordiv": ("sdiv", None, None, False),
    "mod": ("srem", None, None, False),
    "and": ("and", None, "and", False),
    "or": ("or", None, "or", False),
    "lt": ("icmpSLT", "fcmpOLT", None, True),
    "le": ("icmpSLE", "fcmpOLE", None, True),
    "gt": ("icmpSGT", "fcmpOGT", None, True),
    "ge": ("icmpSGE", "fcmpOGE", None, True),
    "eq": ("icmpEQ", "fcmpOEQ", None, True),
    "ne": ("icmpNE", "fcmpUNE", None, True),
}
_ARRAY_TYPES = {"int32": np.int32, "int64": np.int64, "fp32": np.float32}

_by_shape: dict[tuple[int, ...], dict[str, Any]] = {}
_block_types: dict[tuple[str, tuple[int, ...]], Any] = {}


def _make_tensor(original: Any, tensor: Any, handle: Any, type: Any) -> None:
    shape = tuple(type.shape) if type.is_block() else ()
    if shape not in _by_shape:
        original(tensor, handle, type)
        _by_shape[shape] = {**vars(tensor), "handle": None}
    tensor.__dict__.update(_by_shape[shape], handle=handle, type=type, dtype=type.scalar)


def _result(handle: Any, dtype: Any, is_block: bool) -> Any:
    if not is_block:
        return tl.tensor(handle, dtype)
    key = (dtype.name, handle.data.shape)
    if key not in _block_types:
        _block_types[key] = tl.block_type(dtype, list(key[1]))
    return tl.tensor(handle, _block_types[key])


def _operand(value: Any, beside: Any) -> tuple[Any, str | None, int]:
    """Its handle, its dtype's name and its rank. A Python number takes the type of the tensor beside it."""
    if type(value) is tl.tensor:
        return value.handle, value.dtype.name, len(value.shape)
    is_small_int = type(value) is int and -(1 << 31) <= value < 1 << 31
    if beside.is_ptr() and is_small_int:
        beside = tl.int32
    if beside.name in _ARRAY_TYPES and (is_small_int or (type(value) is float and beside.name == "fp32")):
        return Handle(np.array([value], _ARRAY_TYPES[beside.name]), beside), beside.name, 0
    return None, None, 0


def _shortcut(usual: Any, operator: str, is_reflected: bool) -> Any:
    for_integers, for_floats, for_masks, gives_mask = _OPERATORS[operator]
    methods = {"int32": for_integers, "int64": for_integers, "fp32": for_floats, "int1": for_masks}
    builder = interpreter.interpreter_builder

    def apply(tensor: Any, other: Any, *rest: Any, **named: Any) -> Any:
        dtype, own, rank = tensor.dtype, tensor.handle, len(tensor.shape)
        handle, name, other_rank = _operand(other, dtype)
        if type(own) is Handle and (rank == other_rank or not rank or not other_rank):
            if name == dtype.name and (method := methods.get(name or "")):
                result = getattr(builder, "create_" + method)(*((handle, own) if is_reflected else (own, handle)))
                return _result(result, tl.int1 if gives_mask else dtype, bool(rank or other_rank))
            if operator == "add" and name in ("int32", "int64") and dtype.is_ptr() and not dtype.is_const():
                return _result(builder.create_addptr(own, handle), dtype, bool(rank or other_rank))
        return usual(tensor, other, *rest, **named)

    apply.is_shortcut = True  # type: ignore[attr-defined]
    return apply


def _add_shortcuts(original: Any, tensor_class: Any, *rest: Any) -> None:
    """The interpreter puts its own operators on the class at each launch, and takes them off after it."""
    original(tensor_class, *rest)
    for operator in _OPERATORS:
        for prefix in ("", "r") if operator in ("add", "sub", "mul") else ("",):
            usual = getattr(tensor_class, f"__{prefix}{operator}__")
            if not hasattr(usual, "is_shortcut"):
                setattr(tensor_class, f"__{prefix}{operator}__", _shortcut(usual, operator, bool(prefix)))


def install() -> None:
    around(tl.tensor, "__init__", _make_tensor)
    around(interpreter, "_patch_lang_tensor", _add_shortcuts)
    usual_dtype = interpreter._get_np_dtype
    by_name = functools.cache(lambda name: usual_dtype(tl.dtype(name)))
    interpreter._get_np_dtype = lambda dtype: by_name(dtype.name) if type(dtype) is tl.dtype else usual_dtype(dtype)
