from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch


def around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Routes calls of `owner.name` through `wrapper(original, …)`. Releases of Triton differ, so it may be absent."""
    original = getattr(owner, name, None)
    if original is not None:
        setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs)))


def enter_mode(mode: Any) -> None:
    """Turns a `TorchFunctionMode` on for good. PyTorch takes it off while `backward` runs, so it is put back there."""

    def backward(original: Any, *args: Any, **kwargs: Any) -> Any:
        with mode:
            return original(*args, **kwargs)

    mode.__enter__()
    around(torch.autograd, "_engine_run_backward", backward)


def root_cause(error: BaseException) -> BaseException:
    """The interpreter wraps an exception once for each function that it passes through."""
    while error.__cause__:
        error = error.__cause__
    return error
