"""Starts what the options of `run` for Triton and PyTorch need, once those are imported."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from typing import Any

from .imports import after_import

_PRINT_BUFFER_BYTES = 128 << 20


def _enlarge_print_buffer(triton: Any) -> None:
    """CUDA drops the lines that do not fit, and its buffer can be resized only before a kernel has printed."""
    from .kernels.patching import around

    resized: set[int] = set()

    def run(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        with contextlib.suppress(Exception):
            driver = triton.runtime.driver.active
            if driver.get_current_device() not in resized:
                resized.add(driver.get_current_device())
                driver.utils.set_printf_fifo_size(_PRINT_BUFFER_BYTES)
        return original(*args, **kwargs)

    around(triton.JITFunction, "run", run)


def _import_triton(_torch: Any) -> None:
    __import__("triton")


def _start_interpreter() -> None:
    try:
        from .kernels import interpret

        interpret.start()
    except Exception as error:
        # The kernels would run unchecked, and an overrun would pass.
        sys.exit(f"faultscene: --interpret does not support this install; it has run with Triton 3.6: {error}")


def _save_outputs(_torch: Any) -> None:
    from . import outputs

    outputs.start()


def install() -> None:
    settings = json.loads(os.environ["FAULTSCENE_TRITON_SETTINGS"])
    imported: list[Any] = []

    def start_after_both(module: Any) -> None:
        imported.append(module)
        if len(imported) < 2:
            return
        if settings["interpret"]:
            _start_interpreter()
        if "check" in settings or "save" in settings:
            from .kernels import launches

            launches.start()
        if "outputs" in settings:
            from . import outputs
            from .kernels import launch_hooks

            launch_hooks.listen(outputs.on_launch)

    if settings["debug"]:
        after_import("triton", _enlarge_print_buffer)
    after_import("triton", start_after_both)
    after_import("torch", start_after_both)
    if "outputs" in settings:
        after_import("torch", _save_outputs)
    if settings["interpret"]:
        from . import ascend_imports

        ascend_imports.install(settings["targets"])
        # A program may put its tensors on the missing device before it imports its kernels.
        after_import("torch", _import_triton)
