"""Keeps PyTorch's allocation trace on, unseen, whenever the program has its own memory history off.

There is one history for both. Enabling it again keeps its ring, cursor and annotation callback, and only disabling
clears them (c10/cuda/CUDACachingAllocator.cpp, torch/csrc/cuda/memory_snapshot.cpp). So ours is disabled before each
call of the program's. Every Python interface to it ends in the four functions of `torch._C` that are wrapped here.
"""

from __future__ import annotations

import _thread
import os
import sys
import time

from .wrapping import wrap

TYPE_CHECKING = False  # importing typing would slow the start of every Python process
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The host runs at most about a thousand launches ahead of the GPU, and each makes a few events.
ENTRIES = 16384
# PyTorch's clock is only calibrated against the system's.
CLOCK_DOUBT_US = 1000


class _History:
    def __init__(self, torch: Any, cuda: Any) -> None:
        self.torch, self.cuda = torch, cuda
        # Taken now, since a program may patch them.
        self.set_mode = cuda.memory._record_memory_history_impl
        self.take_snapshot = cuda.memory._snapshot
        self.is_enabled = torch._C._cuda_isHistoryEnabled
        self.is_usable = self.is_ours = False
        # Threads that are inside one of our methods, whose calls the wrappers pass straight on.
        self.inside: set[int] = set()
        # When the present mode began, if it records every allocation and free; and the size of its ring.
        self.since_us: int | None = None
        self.capacity = ENTRIES
        # Spans of time in which a snapshot of ours left an entry in the program's trace.
        self.own_snapshots_us: list[range] = []

    def on_cuda_start(self) -> None:
        try:
            # cudaMallocAsync and pluggable allocators have no history.
            self.is_usable = self.cuda.get_allocator_backend() == "native"
        except Exception:
            return
        if not self.inside:
            self._as_us(self._start)

    def on_fork(self) -> None:
        """The annotation callback calls CUDA, which fails in a forked child, with a warning each time."""
        if self.is_ours and not self.torch._C._autograd._profiler_enabled():
            self.torch._C._autograd._clear_callbacks()

    def _as_us(self, step: Callable[[], Any]) -> Any:
        self.inside.add(_thread.get_ident())
        try:
            return step()
        except Exception:
            return None  # tensors then go unnamed
        finally:
            self.inside.discard(_thread.get_ident())

    def _start(self) -> None:
        # Before 2.2 events have no time, and so prove nothing.
        if not self.is_usable or self.is_enabled() or str(self.torch.__version__).startswith("2.1."):
            return
        options: dict[str, Any] = {"context": None, "stacks": "python", "max_entries": ENTRIES}
        # Unless it is global, the annotation callback belongs to the enabling thread, and no other can remove it.
        if "global_record_annotations" in self.set_mode.__code__.co_varnames:
            options["global_record_annotations"] = True
        elif _thread.get_native_id() != os.getpid():
            return
        if "skip_actions" in self.set_mode.__code__.co_varnames:
            options["skip_actions"] = ["free_completed"]  # a third of the entries, which nothing reads
        self.set_mode("all", **options)
        self.is_ours, self.since_us, self.capacity = True, _now_us(), ENTRIES

    def _stop(self) -> None:
        self.since_us = None
        if self.is_ours:
            self.set_mode(None, stacks="python")
            self.is_ours = False

    def record(self, real: Callable[..., Any], size_at: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if _thread.get_ident() in self.inside:
            return real(*args, **kwargs)
        self._as_us(self._stop)
        try:
            result = real(*args, **kwargs)
            # From 2.11 a list names actions to leave out.
            skips = any(arg for arg in args if isinstance(arg, (list, tuple)))
            if len(args) > size_at and args[0] and not skips and not kwargs:
                self.since_us, self.capacity = _now_us(), 1 if args[0] == "state" else args[size_at]
            return result
        finally:
            self._as_us(self._start)

    def snapshot(self, real: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        snapshot = real(*args, **kwargs)
        if _thread.get_ident() in self.inside:
            return snapshot
        for trace in snapshot.get("device_traces", ()):
            if self.is_ours:
                trace.clear()
            elif self.own_snapshots_us:
                trace[:] = [event for event in trace if not self._is_own_snapshot(event)]
        if self.is_ours:
            snapshot.get("external_annotations", []).clear()
        return snapshot

    def _is_own_snapshot(self, event: dict[str, Any]) -> bool:
        return event["action"] == "snapshot" and any(event.get("time_us", 0) in span for span in self.own_snapshots_us)

    def read(self) -> tuple[list[Any], list[Any], int | None] | None:
        began, since, capacity = _now_us(), self.since_us, self.capacity
        snapshot = self._as_us(self.take_snapshot) if self.is_usable else None
        if snapshot is None:
            return None
        if not self.is_ours:
            self.own_snapshots_us.append(range(began - CLOCK_DOUBT_US, _now_us() + CLOCK_DOUBT_US))
        traces = [trace for trace in snapshot["device_traces"] if trace]
        if since is None or since != self.since_us or any("time_us" not in trace[0] for trace in traces):
            return snapshot["segments"], [], None
        events, whole_since = [], since
        for trace in traces:
            # A ring that was resized is out of order, and may keep entries of the mode before.
            recent = sorted((event for event in trace if event["time_us"] >= since), key=lambda event: event["time_us"])
            if recent and len(trace) >= capacity:
                whole_since = max(whole_since, recent[0]["time_us"] + 1)
            events += recent
        return snapshot["segments"], events, whole_since

    def annotations(self) -> tuple[list[Any], int | None]:
        found = self._as_us(self.take_snapshot)["external_annotations"] if self.is_ours else []
        return found, self.since_us if self.is_ours and len(found) < self.capacity else None


_history: _History | None = None


def _now_us() -> int:
    return time.time_ns() // 1000


def watch(cuda: Any) -> None:
    """Called once `torch.cuda` is imported, which is before `torch` is whole."""
    global _history
    torch = sys.modules["torch"]
    history = _History(torch, cuda)
    wrap(torch._C, "_cuda_isHistoryEnabled", lambda real, args, kwargs: real(*args, **kwargs) and not history.is_ours)
    wrap(torch._C, "_cuda_memorySnapshot", history.snapshot)
    wrap(torch._C, "_cuda_record_memory_history", lambda real, *call: history.record(real, 3, *call))
    wrap(torch._C, "_cuda_record_memory_history_legacy", lambda real, *call: history.record(real, 2, *call))
    os.register_at_fork(after_in_child=history.on_fork)
    cuda._lazy_call(history.on_cuda_start)
    _history = history


def read() -> tuple[list[Any], list[Any], int | None] | None:
    """The segments; the events, oldest first on each device; and the microsecond since which none is lost."""
    return _history.read() if _history else None


def read_annotations() -> tuple[list[Any], int | None]:
    """Oldest first, and the microsecond since which none is lost. A history of the program's own is left alone."""
    return _history.annotations() if _history else ([], None)
