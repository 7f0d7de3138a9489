"""`run --guard`: has PyTorch and CuPy take their memory from the probe's guards."""

from __future__ import annotations

from ..imports import after_import

TYPE_CHECKING = False  # importing typing would slow the start of every Python process
if TYPE_CHECKING:
    from typing import Any


def _guard_torch(cuda: Any) -> None:
    from . import tensors

    tensors.guard()


def _guard_cupy(cupy: Any) -> None:
    from . import arrays

    arrays.guard(cupy)


def install() -> None:
    after_import("torch.cuda", _guard_torch)
    after_import("cupy", _guard_cupy)
