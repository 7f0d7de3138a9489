"""Puts the tensors of a missing accelerator on the CPU, and answers for it in `torch.cuda` and in Triton's driver."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
import triton

from ...settings import settings
from ..patching import around, enter_mode
from .refusal import Imitation, nothing
from .timing import Event, Stream

_IS_CUDA = torch.Tensor.is_cuda.__get__
# An accelerator sums these in float32. With 16 bits, many CPUs are a hundred times slower at products, and PyTorch's
# CPU code sums the gradients of a norm's weights in 16 bits.
_SUMMED_WIDE = {"matmul", "__matmul__", "mm", "bmm", "linear", "layer_norm", "group_norm"}
_MEMORY_BYTES = 80 << 30
# An A100's, whatever the target.
_MULTIPROCESSORS = 108
# An Ascend 910B3's.
CUBE_CORES = 20

_missing: set[str] = {"npu", "xpu"}
on_npu: Callable[[], None] = nothing


def target() -> dict[str, Any]:
    """The device that the program is told that it has."""
    first: dict[str, Any] = [*settings()["targets"], settings()["usualTargets"]["cuda"]][0]
    return first


def common_functions(properties: Any) -> dict[str, Any]:
    """What `torch.cuda` and `torch.npu` both have."""
    answers = {
        "is_available": True,
        "is_initialized": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": properties.name,
        "get_device_properties": properties,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "mem_get_info": (_MEMORY_BYTES, _MEMORY_BYTES),
        **dict.fromkeys(("current_stream", "default_stream", "stream"), Stream()),
        **dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"), 0),
        **dict.fromkeys(("init", "set_device", "set_stream", "synchronize", "empty_cache"), None),
        **dict.fromkeys(("reset_peak_memory_stats", "manual_seed", "manual_seed_all"), None),
    }
    return {name: lambda *_args, _answer=answer, **_kwargs: _answer for name, answer in answers.items()}


def device_properties(module: str, **own: Any) -> Any:
    return Imitation(f"{module}.get_device_properties()", total_memory=_MEMORY_BYTES, **own)


def _is_the_program(frame: Any) -> bool:
    """PyTorch itself must go on seeing that there is no GPU."""
    while frame.f_code.co_name == "__torch_function__":
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).partition(".")[0] != "torch"


def _for_the_program(real: Any, imitation: Any) -> Any:
    return lambda *args, **kwargs: (imitation if _is_the_program(sys._getframe(1)) else real)(*args, **kwargs)


def _on_cpu(value: Any) -> Any:
    kind = str(value).partition(":")[0] if isinstance(value, (str, torch.device)) else None
    if kind == "npu" and kind in _missing:
        on_npu()
    return torch.device("cpu") if kind in _missing else value


def _narrow_dtype(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The 16-bit float of all its tensors, if this call is to be widened."""
    if getattr(function, "__name__", None) not in _SUMMED_WIDE or "out" in kwargs or torch.is_autocast_enabled("cpu"):
        return None
    tensors = [one for one in (*args, *kwargs.values()) if isinstance(one, torch.Tensor)]
    if not all(type(one) in (torch.Tensor, torch.nn.Parameter) and one.is_cpu for one in tensors):
        return None
    dtypes = {one.dtype for one in tensors}
    return dtypes.pop() if dtypes in ({torch.float16}, {torch.bfloat16}) else None


def _widened(value: Any) -> Any:
    return value.float() if isinstance(value, torch.Tensor) else value


class _CpuForAccelerator(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if "cuda" in _missing:
            if function is torch.Tensor.cuda:
                return args[0]
            if function == _IS_CUDA and _is_the_program(sys._getframe(1)):
                return True
        if function is torch.device and args and str(args[0]).partition(":")[0] == "npu" and "npu" in _missing:
            return _on_cpu(args[0])  # PyTorch alone does not know this name
        named = {name: _on_cpu(value) if name == "device" else value for name, value in (kwargs or {}).items()}
        if dtype := _narrow_dtype(function, args, named):
            return function(*map(_widened, args), **{name: _widened(one) for name, one in named.items()}).to(dtype)
        return function(*(map(_on_cpu, args) if function is torch.Tensor.to else args), **named)


def set_driver(device: dict[str, Any]) -> None:
    described = triton.backends.compiler.GPUTarget(device["backend"], device["arch"], device["warpSize"])
    limits = {
        "multiprocessor_count": _MULTIPROCESSORS,
        "max_shared_mem": device.get("sharedBytes", 1),
        "max_num_regs": 1 << 16,
        "max_threads_per_sm": 2048,
        "warpSize": device["warpSize"] or 32,
        "num_aicore": CUBE_CORES,
        "num_vectorcore": 2 * CUBE_CORES,
    }
    utils = Imitation(
        "driver.active.utils",
        get_device_properties=lambda _device: limits,
        get_arch=lambda: device["arch"],
        get_aicore_num=lambda: CUBE_CORES,
        get_aivector_core_num=lambda: 2 * CUBE_CORES,
    )
    driver = Imitation(
        "driver.active",
        get_active_torch_device=lambda: torch.device("cpu"),
        get_current_device=lambda: 0,
        get_current_stream=lambda _device=None: 0,
        get_current_target=lambda: described,
        get_device_interface=lambda: torch.npu if device["backend"] == "npu" else torch.cuda,
        get_benchmarker=lambda: triton.testing.do_bench,
        utils=utils,
    )
    triton.runtime.driver.set_active(driver)


def _imitate_cuda(device: dict[str, Any]) -> None:
    capability = device.get("capability", (8, 0))
    properties = device_properties(
        "torch.cuda",
        name="Triton's interpreter",
        major=capability[0],
        minor=capability[1],
        gcnArchName=str(device["arch"]),
        multi_processor_count=_MULTIPROCESSORS,
        warp_size=device["warpSize"] or 32,
    )
    functions = common_functions(properties)
    functions["get_device_capability"] = lambda *_args, **_kwargs: tuple(capability)
    functions["is_available"] = lambda: device["backend"] != "npu"
    for name, imitation in functions.items():
        real = getattr(torch.cuda, name)
        setattr(torch.cuda, name, functools.wraps(real)(_for_the_program(real, imitation)))
    for real, kind in ((torch.cuda.Stream, Stream), (torch.cuda.Event, Event)):
        real.__new__ = _for_the_program(real.__new__, lambda *_args, _kind=kind, **_kwargs: _kind())
    # With a negative index, `with torch.cuda.device(…)` does nothing.
    around(torch.cuda.device, "__init__", lambda original, context, _device: original(context, -1))
    torch.cuda.device.__exit__ = lambda *_args: False
    # For `getattr(torch, x.device.type)`.
    for name in functions.keys() - vars(torch.cpu).keys():
        setattr(torch.cpu, name, functions[name])


def _move_autocast() -> None:
    """PyTorch would turn it off for a device that is missing, and the program would run in another precision."""

    def kind(device_type: str) -> str:
        return "cpu" if device_type in _missing else device_type

    def start(original: Any, context: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        usual = torch.float16 if device_type in _missing else None
        original(context, kind(device_type), dtype or usual, *args, **kwargs)

    def decorate(original: Any, *args: Any, device_type: str, **kwargs: Any) -> Any:
        return original(*args, device_type=kind(device_type), **kwargs)

    around(torch.autocast, "__init__", start)
    for name in ("custom_fwd", "custom_bwd"):
        around(torch.amp, name, decorate)
    for name in ("is_autocast_enabled", "get_autocast_dtype"):
        real = getattr(torch, name)
        setattr(torch, name, _for_the_program(real, lambda device_type="cuda", _real=real: _real(kind(device_type))))


def _active_backends() -> set[str]:
    with contextlib.suppress(Exception):
        return {name for name, backend in triton.backends.backends.items() if backend.driver.is_active()}
    return set()


def is_missing(kind: str) -> bool:
    return kind in _missing


def install() -> None:
    active = _active_backends()
    if not active & {"nvidia", "amd"} and not torch.cuda.is_available():
        _missing.add("cuda")
    if active - {"nvidia", "amd"}:
        _missing.clear()
        return
    enter_mode(_CpuForAccelerator())
    around(torch, "set_default_device", lambda original, device: original(_on_cpu(device)))
    _move_autocast()
    if "cuda" in _missing:
        _imitate_cuda(target())
        set_driver(target())
