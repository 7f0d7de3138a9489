"""At a GPU fault, lists the program's tensors, its allocator's history and its Triton kernels, for the C probe."""

from __future__ import annotations

import sys

from .imports import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# All that the inventory imports, beside our own modules and those that Python starts with. They are built in.
_BORROWED = ("gc", "itertools")


def _trace_allocations(cuda: Any) -> None:
    from . import memory_history

    memory_history.watch(cuda)


def _note_gradients(torch: Any) -> None:
    from . import gradients

    gradients.watch(torch)


def install() -> None:
    after_import("torch.cuda", _trace_allocations)
    after_import("torch", _note_gradients)


def save(path: bytes, dying: bool) -> None:
    absent = [name for name in _BORROWED if name not in sys.modules]
    try:
        from . import inventory

        inventory.write(path, dying)
    except Exception:
        pass  # the probe would raise it in the program
    finally:
        for name in absent:
            sys.modules.pop(name, None)
