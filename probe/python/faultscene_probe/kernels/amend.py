"""Everything that faultscene changes in Triton's interpreter."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

import triton
from triton.runtime import interpreter

from ..settings import settings
from . import bounds, fast_arrays, fast_operators, language, narrow_floats, reductions
from .patching import around

Builder = interpreter.InterpreterBuilder
# Without any of these, a kernel would seem to pass checks that were never made.
_NEEDED = (
    "FunctionRewriter._transform_ast",
    "GridExecutor._init_args_hst",
    "_implicit_cvt",
    "InterpreterBuilder.create_masked_load",
    "InterpreterBuilder.create_masked_store",
    "InterpreterBuilder.create_atomic_rmw",
    "InterpreterBuilder.create_atomic_cas",
)


class UnsupportedTriton(Exception):
    pass


def _note(key: str) -> None:
    if bounds.watch is not None:
        bounds.watch.seen[key] = True


def _atomic(original: Any, *args: Any) -> Any:
    _note("atomics")
    return original(*args)


def _dot(original: Any, builder: Any, left: Any, right: Any, total: Any, precision: Any, *rest: Any) -> Any:
    if left.dtype.scalar.is_fp32() and str(precision).endswith("TF32"):
        _note("tf32")
    if left.dtype.scalar.is_fp8():
        _note("float8Dot")
    return original(builder, left, right, total, precision, *rest)


def _convert(original: Any, builder: Any, source: Any, target: Any, *rest: Any) -> Any:
    if source.dtype.scalar.is_floating():
        if target.scalar.is_int():
            _note("toInteger")
        elif target.scalar.is_fp16() or target.scalar.is_fp8():
            _note("toFloat16" if target.scalar.is_fp16() else "toFloat8")
    return original(builder, source, target, *rest)


def install() -> None:
    for name in _NEEDED:
        try:
            attrgetter(name)(interpreter)
        except AttributeError:
            raise UnsupportedTriton(f"Triton {triton.__version__} has no {name} in its interpreter") from None
    language.install(debug=settings()["debug"])
    reductions.install()
    fast_arrays.install()
    bounds.install()
    # Outside the bounds checks, so that the loads and stores that it makes itself go through them.
    narrow_floats.install(lambda: _note("widened"))
    if not settings()["debug"]:  # which checks each integer operation for overflow
        fast_operators.install()
    # What the kernel does that lets a device's result differ a little.
    for name, wrapper in (
        ("create_atomic_rmw", _atomic),
        ("create_atomic_cas", _atomic),
        ("create_dot", _dot),
        ("create_fp_to_fp", _convert),
        ("cast_impl", _convert),
    ):
        around(Builder, name, wrapper)
