"""Makes Triton and PyTorch look as they do on Ascend, from the moment that a program shows that it expects them to."""

from __future__ import annotations

import functools
import importlib
import math
import operator
import sys
from types import ModuleType
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from triton.runtime import interpreter

from ... import ascend_imports
from ...settings import settings
from .. import libdevice, undefined
from ..patching import around
from . import devices, extension, timing, torch_npu
from .refusal import refusal

# Until release 3.2.0, these were in `triton.language` itself.
_OLD_NAMES = ("insert_slice", "extract_slice", "get_element", "parallel", "compile_hint", "multibuffer")

is_expected = False


def _autotune(original: Any, configs: Any, *args: Any, **kwargs: Any) -> Any:
    def refuse(_arguments: Any) -> None:
        raise NotImplementedError(refusal("the autotuner's own tiling; give it a triton.Config"))

    known = {name: value for name, value in kwargs.items() if name not in ("hints", "auto_prof_dir")}
    return original(configs or [triton.Config({}, pre_hook=refuse)], *args, **known)


def _do_bench_npu(funcs: Any, *_args: Any, **_kwargs: Any) -> Any:
    return [timing.time_once(one) for one in funcs] if isinstance(funcs, list) else timing.time_once(funcs)


_MODULES: dict[str, dict[str, Any]] = {
    **torch_npu.MODULES,
    **{f"triton.language.extra.{name}{part}": {} for name in ("cann", "ascend") for part in ("", ".libdevice")},
    "triton.language.extra.cann.extension": extension.MEMBERS,
    "triton.runtime.libentry": {
        "libentry": lambda: lambda kernel: kernel,
        "libtuner": lambda *args, **kwargs: triton.autotune(*args, **kwargs),
    },
    "triton.backends.ascend": {},
    "triton.backends.ascend.runtime": {},
    "triton.backends.ascend.testing": {"do_bench_npu": _do_bench_npu},
}


def _member(module: str, name: str) -> Any:
    if f"{module}.{name}" in _MODULES:
        return importlib.import_module(f"{module}.{name}")
    if module.endswith(".libdevice") and libdevice.has(name):
        return libdevice.find(name)
    raise AttributeError(refusal(f"{module}.{name}"))


def fill(module: ModuleType) -> None:
    if module.__name__ not in _MODULES:
        raise ImportError(refusal(module.__name__))
    vars(module).update(_MODULES[module.__name__], __getattr__=functools.partial(_member, module.__name__))
    expect()


def _any_block_shape(_original: Any, shape: list[int]) -> int:
    if math.prod(shape) > tl.TRITON_MAX_TENSOR_NUMEL:
        raise ValueError(f"a block of shape {shape} has more than {tl.TRITON_MAX_TENSOR_NUMEL} elements")
    return math.prod(shape)


def _any_range(original: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return original(*args, **kwargs)
    except ValueError as error:
        if "power of 2" not in str(error):
            raise
    start, end = map(operator.index, (*args, *(kwargs[name] for name in ("start", "end") if name in kwargs)))
    handle = interpreter.TensorHandle(np.arange(start, end, dtype=np.int32), tl.int32)
    return tl.tensor(handle, tl.block_type(tl.int32, [end - start]))


def _load(original: Any, *args: Any, care_padding: bool = True, **kwargs: Any) -> Any:
    usual = undefined.masked_lanes_are_zero
    undefined.masked_lanes_are_zero = usual and bool(care_padding)
    try:
        return original(*args, **kwargs)
    finally:
        undefined.masked_lanes_are_zero = usual


def _extend_language() -> None:
    around(tl.core, "validate_block_shape", _any_block_shape)
    around(tl, "arange", _any_range)
    around(tl, "load", _load)
    around(triton, "autotune", _autotune)
    for name in _OLD_NAMES:
        setattr(tl, name, extension.MEMBERS[name])
    for member in extension.TENSOR_MEMBERS:
        setattr(tl.tensor, member.__name__, member)
    tl.tanh = tl.math.tanh = libdevice.find("tanh")
    tl.extra.__getattr__ = functools.partial(_member, tl.extra.__name__)


def expect() -> None:
    """The program has asked for something that only Ascend has."""
    global is_expected
    if is_expected:
        return
    is_expected = True
    ascend_imports.show_to_libraries()
    if "ascend" not in triton.backends.backends:
        _extend_language()
    if devices.is_missing("npu"):
        torch.Tensor.is_npu = property(lambda tensor: tensor.device.type == "cpu")
        device = [*settings()["targets"], settings()["usualTargets"]["npu"]][0]
        devices.set_driver(device)
    undefined.masked_lanes_are_zero = triton.runtime.driver.active.get_current_target().backend == "npu"


def _torch_member(original: Any, name: str) -> Any:
    """`torch_npu` loads itself with `torch`, so a script need not import it."""
    if name == "npu" and (is_expected or ascend_imports.is_users_own(sys._getframe(2))):
        expect()
        torch.npu = sys.modules["torch.npu"] = importlib.import_module("torch_npu.npu")
        return torch.npu
    return original(name)


def _to_npu(value: Any, *_args: Any, **_kwargs: Any) -> Any:
    expect()
    return value


def install() -> None:
    if devices.is_missing("npu"):
        devices.on_npu = expect
        torch.Tensor.npu = torch.nn.Module.npu = _to_npu
        around(torch, "__getattr__", _torch_member)
    if devices.target()["backend"] == "npu" or "ascend" in triton.backends.backends:
        expect()
