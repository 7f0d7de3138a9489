"""Writes one launch to a folder of its own, where `faultscene run` picks it up."""

from __future__ import annotations

import inspect
import json
import os
import struct
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

import torch
import triton

SAFETENSORS_CODES = {
    "float64": "F64",
    "float32": "F32",
    "float16": "F16",
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "int64": "I64",
    "int32": "I32",
    "int16": "I16",
    "int8": "I8",
    "uint64": "U64",
    "uint32": "U32",
    "uint16": "U16",
    "uint8": "U8",
    "bool": "BOOL",
}
_PROBE = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_FRAMEWORKS = tuple(os.path.dirname(module.__file__) + os.sep for module in (torch, triton))


def settings() -> dict[str, Any]:
    found: dict[str, Any] = json.loads(os.environ["FAULTSCENE_TRITON_SETTINGS"])
    return found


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


def span_bytes(tensor: Any) -> int:
    """From a tensor's first element to the end of its last."""
    if tensor.numel() == 0:
        return 0
    reach = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return int((reach + 1) * tensor.element_size())


def dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).replace("torch.", "")


def element_bytes(tensor: Any) -> Any:
    """A host tensor's elements in row-major order, as a flat array of bytes."""
    packed = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach())
    return packed.reshape(-1).view(torch.uint8).numpy()


def user_stack(frames: Iterable[tuple[FrameType, int]]) -> list[dict[str, Any]]:
    summaries = traceback.StackSummary.extract(frames)
    return [
        {"function": frame.name, "file": frame.filename, "line": frame.lineno, "source": frame.line or ""}
        for frame in summaries
        if not frame.filename.startswith((_PROBE, *_FRAMEWORKS))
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
        self.folder = tempfile.mkdtemp(prefix=f"{time.time_ns()}-", dir=settings()["folder"])
        self.fields: dict[str, Any] = {
            "faultsceneTritonLaunch": 1,
            "kernel": kernel,
            "pid": os.getpid(),
            "identity": {name: os.environ[name] for name in settings()["identityVariables"] if name in os.environ},
            "versions": {"Triton": triton.__version__, "PyTorch": str(torch.__version__)},
            "hostStack": user_stack(traceback.walk_stack(sys._getframe())),
            "arguments": [_describe(name, value) for name, value in leaves(arguments).items()],
        }

    def save(self, file: str, tensors: dict[str, Any]) -> None:
        header: dict[str, Any] = {}
        end = 0
        ordered = sorted(tensors.items(), key=lambda item: -item[1].element_size())
        for name, tensor in ordered:
            start, end = end, end + tensor.numel() * tensor.element_size()
            code = SAFETENSORS_CODES.get(dtype_name(tensor))
            shape = [*tensor.shape] if code else [*tensor.shape, tensor.element_size()]
            header[name] = {"dtype": code or "U8", "shape": shape, "data_offsets": [start, end]}
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        with open(os.path.join(self.folder, file + ".safetensors"), "wb") as out:
            out.write(struct.pack("<Q", len(text)) + text)
            for _, tensor in ordered:
                out.write(element_bytes(tensor))

    def publish(self) -> None:
        with open(os.path.join(self.folder, "launch.json"), "w") as out:
            json.dump(self.fields, out)
        os.rename(self.folder, self.folder + ".launch")
