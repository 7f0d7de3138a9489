"""Host copies of a launch's tensors that keep their strides, and share memory wherever the originals do."""

from __future__ import annotations

from typing import Any

import torch

from .record import span_bytes

_ALIGNMENT = 128


def _ranges(tensors: dict[str, Any]) -> dict[int, tuple[Any, int, int]]:
    """For each storage, one of its tensors and the bytes that they cover together."""
    ranges: dict[int, tuple[Any, int, int]] = {}
    for tensor in tensors.values():
        key = tensor.untyped_storage().data_ptr()
        first = tensor.storage_offset() * tensor.element_size()
        _, start, end = ranges.get(key, (tensor, first, first))
        ranges[key] = (tensor, min(start, first - first % _ALIGNMENT), max(end, first + span_bytes(tensor)))
    return ranges


def cost_bytes(tensors: dict[str, Any]) -> int:
    copied = sum(end - start for _, start, end in _ranges(tensors).values())
    return int(max(copied, sum(tensor.numel() * tensor.element_size() for tensor in tensors.values())))


def take(tensors: dict[str, Any]) -> dict[str, Any]:
    copies = {}
    # Copying from the device waits for its stream, which pinned host memory must wait for too.
    for key, (tensor, start, end) in sorted(_ranges(tensors).items(), key=lambda item: item[1][0].device.type == "cpu"):
        raw = torch.empty(0, dtype=torch.uint8, device=tensor.device)
        copies[key] = (raw.set_(tensor.untyped_storage(), start, (end - start,)).to("cpu", copy=True), start)

    def view(tensor: Any) -> Any:
        raw, start = copies[tensor.untyped_storage().data_ptr()]
        offset = tensor.storage_offset() - start // tensor.element_size()
        empty = torch.empty(0, dtype=tensor.dtype, device="cpu")
        return empty.set_(raw.untyped_storage(), offset, tensor.shape, tensor.stride())

    return {name: view(tensor) for name, tensor in tensors.items()}
