"""Writes one launch to a folder of its own, where `faultscene run` picks it up."""

from __future__ import annotations

import functools
import inspect
import itertools
import json
import linecache
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

import torch
import triton

from ..settings import identity, settings
from ..tensor_files import dtype_name, write_safetensors

_PROBE = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_FRAMEWORKS = tuple(os.path.dirname(module.__file__) + os.sep for module in (torch, triton))


def map_leaves(value: Any, name: str, change: Callable[[str, Any], Any]) -> Any:
    """Rebuilds an argument with `change` applied to what is inside its tuples, descriptors and wrappers."""
    if isinstance(value, tuple):
        items = [map_leaves(item, f"{name}.{position}", change) for position, item in enumerate(value)]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if isinstance(getattr(value, "base", None), torch.Tensor):
        copy = object.__new__(type(value))
        vars(copy).update(vars(value), base=change(name, value.base))
        return copy
    return change(name, value)


def leaves(arguments: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in arguments.items():
        map_leaves(value, name, found.setdefault)
    return found


def tensors_in(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in leaves(arguments).items() if isinstance(value, torch.Tensor)}


def bind(function: Any, args: Iterable[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """A kernel's arguments by name, without launch options such as `num_warps`."""
    signature = inspect.signature(function)
    bound = signature.bind(*args, **{name: kwargs[name] for name in kwargs if name in signature.parameters})
    bound.apply_defaults()
    return dict(bound.arguments)


def grid_of(grid: Any, arguments: dict[str, Any]) -> tuple[int, ...]:
    sizes = [int(size) for size in (grid(arguments) if callable(grid) else grid)]
    return (*sizes, *[1] * (3 - len(sizes)))


def span_bytes(tensor: Any) -> int:
    """From a tensor's first element to the end of its last."""
    if tensor.numel() == 0:
        return 0
    reach = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return int((reach + 1) * tensor.element_size())


def storage_bytes(tensor: Any) -> Any:
    """All of a host tensor's storage, as an array that shares its memory."""
    return torch.empty(0, dtype=torch.uint8, device="cpu").set_(tensor.untyped_storage()).numpy()


def call_stack(until: CodeType | None = None) -> list[tuple[CodeType, int]]:
    """Innermost first. It holds no frames, which would keep the program's tensors alive."""
    frames = ((frame.f_code, line) for frame, line in traceback.walk_stack(sys._getframe(1)))
    return list(itertools.takewhile(lambda frame: frame[0] is not until, frames))


def user_stack(frames: Iterable[tuple[CodeType, int]]) -> list[dict[str, Any]]:
    return [
        {"function": code.co_name, "file": file, "line": line, "source": linecache.getline(file, line).strip()}
        for code, line in frames
        if not (file := code.co_filename).startswith((_PROBE, *_FRAMEWORKS))
    ]


def _describe(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, torch.Tensor):
        return {"name": name, "value": str(getattr(value, "__name__", getattr(value, "value", value)))[:200]}
    buffer = {
        "address": hex(value.data_ptr()),
        "bytes": span_bytes(value),
        "dtype": dtype_name(value),
        "shape": list(value.shape),
        "strides": list(value.stride()),
    }
    return {"name": name, "buffer": buffer}


class Record:
    """`fields` become launch.json. The folder's name ends in `.launch` only once all of it is written."""

    def __init__(self, kernel: str, arguments: dict[str, Any]) -> None:
        self.fields: dict[str, Any] = {
            "faultsceneTritonLaunch": 1,
            "kernel": kernel,
            "pid": os.getpid(),
            "identity": identity(),
            "versions": {"Triton": triton.__version__, "PyTorch": str(torch.__version__)},
            "hostStack": user_stack(call_stack()),
            "arguments": [_describe(name, value) for name, value in leaves(arguments).items()],
        }

    @functools.cached_property
    def folder(self) -> str:
        folder: str = tempfile.mkdtemp(prefix=f"{time.time_ns()}-", dir=settings()["folder"])
        return folder

    def save(self, file: str, tensors: dict[str, Any]) -> None:
        write_safetensors(os.path.join(self.folder, file + ".safetensors"), tensors)

    def publish(self) -> None:
        with open(os.path.join(self.folder, "launch.json"), "w") as out:
            json.dump(self.fields, out)
        os.rename(self.folder, self.folder + ".launch")
