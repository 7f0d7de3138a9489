"""Starts the record of Triton's launches, once the program imports Triton."""

from __future__ import annotations

from .imports import after_import


def _start(compiler: object) -> None:
    from .triton_record import hook

    hook.start(compiler)


def install() -> None:
    after_import("triton.compiler.compiler", _start)
