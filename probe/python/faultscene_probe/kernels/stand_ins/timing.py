"""Streams, events and `do_bench`. Every launch ends before it returns, so they have nothing to order or wait for."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import triton.testing

from ...settings import tell
from ..patching import around
from ..record import bind
from .refusal import nothing

TIMES_NOTE = "The times that the program measured are the CPU's, and say nothing of a device."
is_benchmarking = False


class Event:
    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        self.record()

    def record(self, _stream: Any = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: Event) -> float:
        tell(TIMES_NOTE)
        return (end._seconds - self._seconds) * 1000

    def query(self) -> bool:
        return True

    synchronize = wait = nothing


class Stream:
    cuda_stream = npu_stream = 0
    __init__ = __enter__ = __exit__ = synchronize = wait_stream = wait_event = nothing

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True


def time_once(function: Callable[[], Any]) -> float:
    """In milliseconds."""
    global is_benchmarking
    start = Event()
    is_benchmarking = True
    try:
        function()
    finally:
        is_benchmarking = False
    return start.elapsed_time(Event())


def _bench(original: Any, *args: Any, **kwargs: Any) -> Any:
    arguments = bind(original, args, kwargs)
    for tensor in arguments["grad_to_none"] or ():
        tensor.grad = None
    milliseconds, quantiles = time_once(arguments["fn"]), arguments.get("quantiles")
    if quantiles is not None and len(quantiles) > 1:
        return [milliseconds] * len(quantiles)
    return [milliseconds] if quantiles is None and arguments["return_mode"] == "all" else milliseconds


def install() -> None:
    around(triton.testing, "do_bench", _bench)
    around(triton.testing, "do_bench_cudagraph", _bench)
