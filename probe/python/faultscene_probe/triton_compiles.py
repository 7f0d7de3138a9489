"""Watches Triton's compiles, once the program imports Triton. Other processes do not pay for loading that code."""

from __future__ import annotations

from .imports import after_import

TYPE_CHECKING = False  # importing typing would slow the start of every Python process
if TYPE_CHECKING:
    from typing import Any


def _watch(module: Any) -> None:
    from . import failed_compiles

    if module.__name__ == "triton.compiler.compiler":
        failed_compiles.watch_stages(module)
    elif module.__name__ == "triton.runtime.errors":
        failed_compiles.watch_error(module.OutOfResources, failed_compiles.shortage)
    else:
        failed_compiles.watch_error(module.CompilationError, failed_compiles.source_error)


def install() -> None:
    for name in ("triton.compiler.compiler", "triton.runtime.errors", "triton.compiler.errors"):
        after_import(name, _watch)
