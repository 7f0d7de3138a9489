"""Lets a program that was written for a GPU or an NPU run in the interpreter on a machine that has none."""

from __future__ import annotations

import contextlib
import functools
import sys
from types import SimpleNamespace
from typing import Any

import torch
import triton

from .patching import around

_ACCELERATORS = ("cuda", "npu", "xpu")
_IS_CUDA = torch.Tensor.is_cuda.__get__
# What a launcher asks of its GPU in order to size a grid. These are an A100's answers.
_PROPERTIES = SimpleNamespace(
    name="Triton's interpreter", major=8, minor=0, multi_processor_count=108, total_memory=80 << 30, warp_size=32
)
_ANSWERS = {
    "is_available": True,
    "device_count": 1,
    "current_device": 0,
    "get_device_name": _PROPERTIES.name,
    "get_device_capability": (_PROPERTIES.major, _PROPERTIES.minor),
    "get_device_properties": _PROPERTIES,
    "is_bf16_supported": True,
    "is_current_stream_capturing": False,
    "set_device": None,
    "synchronize": None,
}


def _is_the_program(frame: Any) -> bool:
    """PyTorch itself must go on seeing that there is no GPU."""
    return str(frame.f_globals.get("__name__")).partition(".")[0] != "torch"


def _answering(real: Any, answer: Any) -> Any:
    return lambda *args, **kwargs: answer if _is_the_program(sys._getframe(1)) else real(*args, **kwargs)


def _on_cpu(value: Any) -> Any:
    is_accelerator = isinstance(value, (str, torch.device)) and str(value).partition(":")[0] in _ACCELERATORS
    return torch.device("cpu") if is_accelerator else value


class _CpuForAccelerator(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.Tensor.cuda:
            return args[0]
        if function == _IS_CUDA and _is_the_program(sys._getframe(1)):
            return True
        named = {name: _on_cpu(value) if name == "device" else value for name, value in (kwargs or {}).items()}
        return function(*(map(_on_cpu, args) if function is torch.Tensor.to else args), **named)


def stand_in_if_needed() -> None:
    with contextlib.suppress(Exception):
        if any(backend.driver.is_active() for backend in triton.backends.backends.values()):
            return
    _CpuForAccelerator().__enter__()
    for name, answer in _ANSWERS.items():
        real = getattr(torch.cuda, name)
        setattr(torch.cuda, name, functools.wraps(real)(_answering(real, answer)))
    around(torch, "set_default_device", lambda original, device: original(_on_cpu(device)))
    # With a negative index, `with torch.cuda.device(…)` does nothing.
    around(torch.cuda.device, "__init__", lambda original, context, _device: original(context, -1))
    torch.cuda.device.__exit__ = lambda *_args: False
    target = triton.backends.compiler.GPUTarget("cuda", 80, 32)
    limits = {"multiprocessor_count": 108, "max_shared_mem": 163 << 10, "max_num_regs": 1 << 16, "warpSize": 32}
    driver = SimpleNamespace(
        get_active_torch_device=lambda: torch.device("cpu"),
        get_current_device=lambda: 0,
        get_current_target=lambda: target,
        utils=SimpleNamespace(get_device_properties=lambda _device: limits),
    )
    triton.runtime.driver.set_active(driver)
