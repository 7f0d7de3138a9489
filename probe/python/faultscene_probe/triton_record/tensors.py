"""Reads a tensor without running any of the program's code: no subclass or mode sees it."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from typing import Any

_GETTERS = ("data_ptr", "dim", "sizes", "strides")


def _is_tensor(value: object) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("torch"), "Tensor", ()))


def dtype_of(value: Any) -> str | None:
    if not _is_tensor(value):
        return None
    torch = sys.modules["torch"]
    with torch._C.DisableTorchFunction():
        return str(torch.Tensor.dtype.__get__(value)).replace("torch.", "")


def _direct_access(torch: Any, tensor: Any) -> list[int]:
    """Where a tensor keeps its handle, and the functions that take it. Zeros if this PyTorch lacks either."""
    with contextlib.suppress(Exception):
        library = ctypes.CDLL(torch._C.__file__)
        getters = [ctypes.cast(library[f"aoti_torch_get_{name}"], ctypes.c_void_p).value or 0 for name in _GETTERS]
        for offset in range(0, torch._C.TensorBase.__basicsize__, 8):
            if ctypes.c_size_t.from_address(id(tensor) + offset).value == tensor._cdata:
                return [offset, *getters]
    return [0] * (1 + len(_GETTERS))


class TensorReader:
    """The slow way, for subclasses and old PyTorch. The first tensor sets up the quick one, in probe/record."""

    def __init__(self, library: ctypes.PyDLL) -> None:
        self._use_torch: Any = library.faultscene_ring_use_torch

    def describe(self, value: Any) -> tuple[int, ...]:
        """The address, sizes and strides, or nothing."""
        with contextlib.suppress(Exception):
            if _is_tensor(value):
                torch = sys.modules["torch"]
                with torch._C.DisableTorchFunction():
                    if self._use_torch:
                        fields = [id(torch.Tensor), id(torch.nn.Parameter), *_direct_access(torch, value)]
                        self._use_torch((ctypes.c_size_t * len(fields))(*fields))
                        self._use_torch = None
                    words = (torch.Tensor.data_ptr(value), *torch.Tensor.size(value), *torch.Tensor.stride(value))
                if all(type(word) is int for word in words):
                    return words
        return ()
