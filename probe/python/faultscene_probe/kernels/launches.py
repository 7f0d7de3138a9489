"""`run --check-triton` and `--save-launches`: copies a launch's tensors before and after the device runs it."""

from __future__ import annotations

import contextlib
import fnmatch
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton
from triton.runtime import autotuner

from ..imports import after_import
from . import inductor, shadow, snapshot
from .patching import around
from .record import Record, bind, element_bytes, settings, tensors_in

# A kernel's first launches are taken, and after them the first with each new set of shapes.
_FIRST_LAUNCHES = 2
_MAX_LAUNCHES = 6
_LAUNCHES_TO_LOOK_AT = 10_000

_tuning = threading.local()
_settings: dict[str, Any] = {}


def _matches(option: str, name: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern.strip()) for pattern in _settings.get(option, "").split(","))


class _History:
    def __init__(self, name: str) -> None:
        self.name = name
        self.check = _matches("check", name)
        self.save = _matches("save", name)
        self.launches = 0
        self.taken: list[Any] = []

    def wants_more(self) -> bool:
        self.launches += 1
        return (self.check or self.save) and len(self.taken) < _MAX_LAUNCHES and self.launches < _LAUNCHES_TO_LOOK_AT

    def takes(self, tensors: dict[str, Any]) -> bool:
        layout = [(tensor.dtype, tensor.shape, tensor.stride()) for tensor in tensors.values()]
        if len(self.taken) >= _FIRST_LAUNCHES and layout in self.taken:
            return False
        self.taken.append(layout)
        return True


_histories: dict[Any, _History] = {}


def _capturing_graph(tensors: dict[str, Any]) -> bool:
    """A copy would break the capture, and nothing runs during one."""
    modules = [getattr(torch, kind, None) for kind in {tensor.device.type for tensor in tensors.values()}]
    return any(getattr(module, "is_current_stream_capturing", bool)() for module in modules)


def _device_of(tensors: dict[str, Any]) -> dict[str, Any]:
    device = next((tensor.device for tensor in tensors.values() if tensor.device.type != "cpu"), None)
    if device is None:
        return {}
    backend = "hip" if device.type == "cuda" and torch.version.hip else device.type
    return {"backend": backend, "index": device.index, "name": getattr(torch, device.type).get_device_name(device)}


class _Launch:
    """`resolve` gives the kernel's function, its arguments by name and its grid, once it has been launched."""

    def __init__(self, history: _History, tensors: dict[str, Any], resolve: Callable[[], Any]) -> None:
        self.history = history
        self.tensors = tensors
        self.resolve = resolve
        self.cost = snapshot.cost_bytes(tensors)
        self.before = snapshot.take(tensors) if self.cost <= _settings["maxBytes"] else None

    def finish(self) -> None:
        function, arguments, grid = self.resolve()
        record = Record(self.history.name, arguments)
        grid = [int(size) for size in (*grid, 1, 1)[:3]]
        record.fields.update(grid=grid, check=self.history.check, save=self.history.save)
        try:
            record.fields["device"] = _device_of(self.tensors)
            if self.before is None:
                record.fields["tooLarge"] = self.cost
            else:
                self._gather(record, function, arguments, self.before)
        except Exception as error:
            record.fields["error"] = f"{type(error).__name__}: {error}"[:300]
        record.publish()

    def _gather(self, record: Record, function: Any, arguments: dict[str, Any], before: dict[str, Any]) -> None:
        after = snapshot.take(self.tensors)
        changed = [
            name for name in after if not np.array_equal(element_bytes(before[name]), element_bytes(after[name]))
        ]
        record.fields["changed"] = changed
        record.save("inputs", before)
        outputs = changed
        if self.history.check:
            seen = record.fields["interpreter"] = shadow.run(record, function, arguments, before, after)
            outputs = [*changed, *seen.get("outputs", [])]
            # What stopped the interpreter would stop it again, perhaps after a minute.
            self.history.check = "error" not in seen
        record.save("device", {name: after[name] for name in outputs})


def _history_if_wanted(kernel: Any, name: str) -> _History | None:
    history = _histories.get(kernel) or _histories.setdefault(kernel, _History(name))
    return history if not getattr(_tuning, "active", False) and history.wants_more() else None


def _begin(history: _History, arguments: dict[str, Any], resolve: Callable[[], Any]) -> _Launch | None:
    tensors = tensors_in(arguments)
    # `torch.compile` traces with stand-ins for tensors, which have no memory.
    real = all(tensor.untyped_storage().device.type != "meta" for tensor in tensors.values())
    if not tensors or not real or _capturing_graph(tensors) or not history.takes(tensors):
        return None
    return _Launch(history, tensors, resolve)


def _finish(launch: _Launch | None) -> None:
    if launch is not None:
        with contextlib.suppress(Exception):
            launch.finish()


def _run(original: Any, kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    launch = None
    with contextlib.suppress(Exception):
        history = None if kwargs.get("warmup") else _history_if_wanted(kernel.fn, kernel.fn.__name__)
        if history:
            arguments = bind(kernel.fn, args, kwargs)
            if callable(kwargs["grid"]):
                kwargs["grid"] = kwargs["grid"](arguments)
            launch = _begin(history, arguments, lambda: (kernel.fn, arguments, kwargs["grid"]))
    result = original(kernel, *args, **kwargs)
    _finish(launch)
    return result


def _run_compiled(original: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    launch = None
    with contextlib.suppress(Exception):
        history = _history_if_wanted(tuner, tuner.inductor_meta.get("kernel_name") or tuner.fn.__name__)
        if history and not kwargs.get("benchmark_run"):
            launch = _begin(history, inductor.passed_arguments(tuner, args), lambda: inductor.resolve(tuner, args))
    result = original(tuner, *args, **kwargs)
    _finish(launch)
    return result


def _bench(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The autotuner's trials are skipped, so that the configuration that is checked is the one that it picks."""
    _tuning.active = True
    try:
        return original(*args, **kwargs)
    finally:
        _tuning.active = False


def start() -> None:
    _settings.update(settings())
    around(autotuner.Autotuner, "_bench", _bench)
    around(triton.JITFunction, "run", _run)
    after_import(
        "torch._inductor.runtime.triton_heuristics",
        lambda module: around(module.CachingAutotuner, "run", _run_compiled),
    )
