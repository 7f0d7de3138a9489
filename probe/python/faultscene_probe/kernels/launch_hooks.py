"""Tells listeners of each launch from Python: compiled, interpreted, or written by `torch.compile`."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
import triton
from triton.runtime import autotuner

from ..imports import after_import
from ..tensor_files import can_copy
from . import inductor
from .patching import around
from .record import bind, tensors_in


class Launch:
    """`resolve` gives the kernel's function, its arguments by name and its grid, once it has been launched."""

    def __init__(self, key: Any, name: str, arguments: Callable[[], Any], resolve: Callable[[], Any]) -> None:
        self.key = key
        self.name = name
        self._arguments = arguments
        self.resolve = resolve

    @functools.cached_property
    def tensors(self) -> dict[str, Any]:
        """None at all, if one of them cannot be copied now."""
        tensors = tensors_in(self._arguments())
        return tensors if all(map(can_copy, tensors.values())) else {}


# Each is called before a launch, and may return what to call after it.
_listeners: list[Callable[[Launch], Callable[[], None] | None]] = []
_muted = threading.local()


@contextlib.contextmanager
def _unheard() -> Iterator[None]:
    _muted.active = True
    try:
        yield
    finally:
        _muted.active = False


def _observed(launch: Launch, run: Callable[[], Any]) -> Any:
    endings = []
    for listener in [] if getattr(_muted, "active", False) else _listeners:
        with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
            endings.append(listener(launch))
    result = run()
    for ending in filter(None, endings):
        # It may run the launch again in the interpreter.
        with contextlib.suppress(Exception), torch._C.DisableTorchFunction(), _unheard():
            ending()
    return result


def _run(original: Any, kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    @functools.cache
    def arguments() -> dict[str, Any]:
        bound = bind(kernel.fn, args, kwargs)
        if callable(kwargs["grid"]):
            kwargs["grid"] = kwargs["grid"](bound)  # so that it is called only once
        return bound

    if kwargs.get("warmup"):
        return original(kernel, *args, **kwargs)
    launch = Launch(kernel.fn, kernel.fn.__name__, arguments, lambda: (kernel.fn, arguments(), kwargs["grid"]))
    return _observed(launch, lambda: original(kernel, *args, **kwargs))


def _run_compiled(original: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    launch = None
    with contextlib.suppress(Exception):
        name = tuner.inductor_meta.get("kernel_name") or tuner.fn.__name__
        launch = Launch(
            tuner, name, lambda: inductor.passed_arguments(tuner, args), lambda: inductor.resolve(tuner, args)
        )
    if launch is None or kwargs.get("benchmark_run"):
        return original(tuner, *args, **kwargs)
    return _observed(launch, lambda: original(tuner, *args, **kwargs))


def _bench(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The autotuner's trials are skipped, so that the configuration that is seen is the one that it picks."""
    with _unheard():
        return original(*args, **kwargs)


def listen(listener: Callable[[Launch], Callable[[], None] | None]) -> None:
    _listeners.append(listener)
    if len(_listeners) > 1:
        return
    around(autotuner.Autotuner, "_bench", _bench)
    around(triton.JITFunction, "run", _run)
    after_import("triton.runtime.interpreter", lambda module: around(module.InterpretedFunction, "run", _run))
    after_import(
        "torch._inductor.runtime.triton_heuristics",
        lambda module: around(module.CachingAutotuner, "run", _run_compiled),
    )
