"""The functions of `triton.language.extra.libdevice`, which the interpreter lacks, worked out in float64."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton.language as tl

from .operations import mapped

_SAME_IN_TORCH = (
    "acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv exp exp2 expm1 floor fmod hypot "
    "isinf isnan lgamma log log10 log1p log2 pow rsqrt signbit sin sinh sqrt tan tanh trunc"
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in _SAME_IN_TORCH.split()},
    **dict.fromkeys(("finitef", "isfinited"), torch.isfinite),
    **dict.fromkeys(("rint", "nearbyint", "llrint"), torch.round),
    **dict.fromkeys(("round", "llround"), lambda x: torch.trunc(x + 0.5 * torch.sign(x))),
    **dict.fromkeys(("div", "divide"), operator.truediv),
    **dict.fromkeys(("ldexp", "scalbn"), lambda x, power: x * 2**power),
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    **dict.fromkeys(("rcp", "reciprocal"), torch.reciprocal),
    "relu": torch.relu,
    "cyl_bessel_i0": torch.special.i0,
    "fma": lambda x, y, z: x * y + z,
    "exp10": lambda x: 10**x,
    "cbrt": lambda x: torch.sign(x) * x.abs() ** (1 / 3),
    "saturatef": lambda x: torch.nan_to_num(x).clamp(0, 1),
    "erfcx": torch.special.erfcx,
    "normcdf": torch.special.ndtr,
    "normcdfinv": torch.special.ndtri,
}
_IN_LANGUAGE = ("abs", "fdiv", "umulhi")
_RESULT_TYPES = {
    **dict.fromkeys(("isinf", "isnan", "finitef", "isfinited"), tl.int1),
    **dict.fromkeys(("llrint", "llround"), tl.int64),
    "signbit": tl.int32,
}


def _apply(name: str, *arguments: Any) -> Any:
    tensors = [argument for argument in arguments if isinstance(argument, tl.tensor)]
    values = [one.handle.data if isinstance(one, tl.tensor) else [getattr(one, "value", one)] for one in arguments]
    result = _FUNCTIONS[name](*(torch.from_numpy(np.array(value, np.float64)) for value in values)).numpy()
    dtype = _RESULT_TYPES.get(name, next((one.dtype for one in tensors if one.dtype.is_floating()), tl.float32))
    handle = mapped(result, dtype, *(one.handle for one in tensors))
    is_block = any(one.type.is_block() for one in tensors)
    return tl.tensor(handle, tl.block_type(dtype, list(result.shape)) if is_block else dtype)


def _plain(name: str) -> str:
    return re.sub(r"^fast_(\w+)f$|^(\w+)_rn$", r"\1\2", name)


def has(name: str) -> bool:
    return name in _IN_LANGUAGE or _plain(name) in _FUNCTIONS


def find(name: str) -> Callable[..., Any]:
    if not has(name):
        raise NotImplementedError(f"libdevice.{name} has no version for the CPU")
    if name in _IN_LANGUAGE:
        return lambda *args, **kwargs: getattr(tl, name)(*args, **kwargs)
    return functools.partial(_apply, _plain(name))
