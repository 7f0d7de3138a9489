"""The functions of probe/cuda/guard*.c, which is preloaded."""

from __future__ import annotations

from ctypes import PyDLL, c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

_probe = PyDLL(None)


def _function(name: str, result: Any, *parameters: Any) -> Any:
    function = _probe[f"faultscene_guard_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


allocate = _function("allocate", c_uint64, c_uint64, c_int, c_uint64)
free = _function("free", None, c_uint64)
holds = _function("holds", c_bool, c_uint64)
stats = _function("stats", None, c_int, c_void_p)
buffers = _function("buffers", c_size_t, c_void_p, c_size_t)
guard_torch = _function("torch", c_bool, c_char_p)
leave_graphs = _function("leave_graphs", None)
pause = _function("pause", None, c_bool)
