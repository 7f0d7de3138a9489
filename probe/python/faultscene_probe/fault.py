"""At a GPU fault, lists the program's tensors, its allocator's history and its Triton kernels, for the C probe."""

from __future__ import annotations

import sys

from .imports import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The host runs at most about a thousand launches ahead of the GPU, and each makes a few events.
TRACE_ENTRIES = 16384

_traced_since: int | None = None


def _trace_allocations() -> None:
    """The trace proves which tensor owned an address at a launch. Without stacks it costs almost nothing."""
    global _traced_since
    try:
        import time

        torch = sys.modules["torch"]
        if not torch._C._cuda_isHistoryEnabled():
            torch.cuda.memory._record_memory_history(enabled="all", context=None, max_entries=TRACE_ENTRIES)
            _traced_since = time.time_ns()
    except Exception:
        pass  # another allocator, or an older PyTorch: tensors then go unnamed


def _when_cuda_starts(cuda: Any) -> None:
    cuda._lazy_call(_trace_allocations)


def install() -> None:
    after_import("torch.cuda", _when_cuda_starts)


def save(path: bytes, dying: bool) -> None:
    try:
        from . import inventory

        inventory.write(path, dying, _traced_since, TRACE_ENTRIES)
    except BaseException:
        pass  # the probe would print it among the program's output
