"""Writes PyTorch tensors as `.safetensors`, with no library."""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator, Mapping
from typing import Any

import torch

_MAX_DEPTH = 3
_CODES = {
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


def dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).replace("torch.", "")


def tensors_in(value: Any, label: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        yield label, value
    elif depth < _MAX_DEPTH and isinstance(value, (tuple, list, Mapping)):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from tensors_in(item, f"{label}.{key}", depth + 1)


def can_copy(tensor: Any) -> bool:
    """`torch.compile` traces with tensors that have no memory. A copy would break the capture of a graph."""
    is_capturing = getattr(getattr(torch, tensor.device.type, None), "is_current_stream_capturing", bool)
    return tensor.untyped_storage().device.type != "meta" and not is_capturing()


def host_copy(tensor: Any) -> Any:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach())


def element_bytes(tensor: Any) -> Any:
    """A tensor's elements in row-major order, as a flat array of bytes."""
    return host_copy(tensor).reshape(-1).view(torch.uint8).numpy()


def write_safetensors(path: str, tensors: dict[str, Any]) -> None:
    header: dict[str, Any] = {}
    end = 0
    ordered = sorted(tensors.items(), key=lambda item: -item[1].element_size())
    for name, tensor in ordered:
        start, end = end, end + tensor.numel() * tensor.element_size()
        code = _CODES.get(dtype_name(tensor))
        shape = [*tensor.shape] if code else [*tensor.shape, tensor.element_size()]
        header[name] = {"dtype": code or "U8", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with open(path, "wb") as out:
        out.write(struct.pack("<Q", len(text)) + text)
        for _, tensor in ordered:
            out.write(element_bytes(tensor))
