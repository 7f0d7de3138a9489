"""Lets a program that was written for a GPU or an NPU run in the interpreter on a machine that has none."""

from __future__ import annotations

import contextlib
from types import SimpleNamespace
from typing import Any

import torch
import triton

_ACCELERATORS = ("cuda", "npu", "xpu")


def _on_cpu(value: Any) -> Any:
    is_accelerator = isinstance(value, (str, torch.device)) and str(value).partition(":")[0] in _ACCELERATORS
    return torch.device("cpu") if is_accelerator else value


class _CpuForAccelerator(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.Tensor.cuda:
            return args[0]
        named = {name: _on_cpu(value) if name == "device" else value for name, value in (kwargs or {}).items()}
        return function(*(map(_on_cpu, args) if function is torch.Tensor.to else args), **named)


def stand_in_if_needed() -> None:
    with contextlib.suppress(Exception):
        if any(backend.driver.is_active() for backend in triton.backends.backends.values()):
            return
    _CpuForAccelerator().__enter__()
    torch.cuda.synchronize = lambda device=None: None
    target = triton.backends.compiler.GPUTarget("interpreter", 0, 32)
    triton.runtime.driver.set_active(
        SimpleNamespace(get_active_torch_device=lambda: torch.device("cpu"), get_current_target=lambda: target)
    )
