"""Starts the record of Triton's launches, once the program imports Triton."""

from __future__ import annotations

import os

from .imports import after_import


def _start(compiler: object) -> None:
    from .triton_record import hook

    hook.start(compiler)


def install() -> None:
    # The CUDA probe sees every launch, with its whole stack.
    if "FAULTSCENE_PROBE_SOCKET" not in os.environ:
        after_import("triton.compiler.compiler", _start)
