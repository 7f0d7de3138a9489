"""Guards PyTorch's tensors. probe/cuda/guard_torch.c does the allocating."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

from ..imports import after_import
from ..wrapping import wrap
from . import library, statistics


def _with_stats(real: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    stats = real(*args, **kwargs)
    with contextlib.suppress(Exception):
        statistics.add_stats(stats, args[0])
    return stats


def _with_segments(real: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    snapshot = real(*args, **kwargs)
    # An argument may ask for one pool's alone.
    pool = args[0][:2] if args and args[0] else ()
    with contextlib.suppress(Exception):
        if not any(part for part in pool if not isinstance(part, bool)):
            statistics.add_segments(snapshot)
    return snapshot


def _share(real: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Another process can open only PyTorch's own memory, so the bytes move there first."""
    storage = args[0]
    if library.holds(storage.data_ptr()) and storage.resizable():
        cuda = sys.modules["torch.cuda"]
        cuda.synchronize(storage.device)
        content, size = storage.cpu(), storage.nbytes()
        library.pause(True)
        try:
            storage.resize_(0)
            storage.resize_(size).copy_(content)
        finally:
            library.pause(False)
    return real(*args, **kwargs)


def guard() -> None:
    """Called once `torch.cuda` is imported, which is before `torch` is whole."""
    core = sys.modules["torch._C"]
    if not hasattr(core, "_cuda_memoryStats") or not library.guard_torch(os.fsencode(core.__file__ or "")):
        return
    # These graphs share a pool, whose every block Inductor checks against its tensors.
    after_import("torch._inductor.cudagraph_trees", lambda _: library.leave_graphs())
    wrap(core, "_cuda_memoryStats", _with_stats)
    wrap(core, "_cuda_memorySnapshot", _with_segments)
    if hasattr(core, "_accelerator_getDeviceStats"):
        wrap(core, "_accelerator_getDeviceStats", _with_stats)
    after_import("torch.storage", lambda module: wrap(module.UntypedStorage, "_share_cuda_", _share))
