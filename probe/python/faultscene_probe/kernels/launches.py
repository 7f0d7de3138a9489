"""`run --check-triton` and `--save-launches`: copies a launch's tensors before and after the device runs it."""

from __future__ import annotations

import contextlib
import fnmatch
import threading
from typing import Any

import numpy as np
import torch
import triton
from triton.runtime import autotuner

from . import shadow, snapshot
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
    def __init__(self, function: Any, history: _History, arguments: dict[str, Any], grid: Any) -> None:
        self.function = function
        self.history = history
        self.arguments = arguments
        self.tensors = tensors_in(arguments)
        self.grid = tuple(grid(arguments) if callable(grid) else grid)
        self.cost = snapshot.cost_bytes(self.tensors)
        self.before = snapshot.take(self.tensors) if self.cost <= _settings["maxBytes"] else None

    def finish(self) -> None:
        record = Record(self.function, self.arguments)
        grid = [int(size) for size in (*self.grid, 1, 1)[:3]]
        record.fields.update(grid=grid, check=self.history.check, save=self.history.save)
        try:
            record.fields["device"] = _device_of(self.tensors)
            if self.before is None:
                record.fields["tooLarge"] = self.cost
            else:
                self._gather(record, self.before, snapshot.take(self.tensors))
        except Exception as error:
            record.fields["error"] = f"{type(error).__name__}: {error}"[:300]
        record.publish()

    def _gather(self, record: Record, before: dict[str, Any], after: dict[str, Any]) -> None:
        changed = [
            name for name in after if not np.array_equal(element_bytes(before[name]), element_bytes(after[name]))
        ]
        record.fields["changed"] = changed
        record.save("inputs", before)
        outputs = changed
        if self.history.check:
            record.fields["interpreter"] = shadow.run(record, self.function, self.arguments, before, after)
            outputs = [*changed, *record.fields["interpreter"].get("outputs", [])]
        record.save("device", {name: after[name] for name in outputs})


def _begin(kernel: Any, args: Any, kwargs: dict[str, Any]) -> _Launch | None:
    function = kernel.fn
    history = _histories.get(function) or _histories.setdefault(function, _History(function.__name__))
    if kwargs.get("warmup") or getattr(_tuning, "active", False) or not history.wants_more():
        return None
    arguments = bind(function, args, kwargs)
    tensors = tensors_in(arguments)
    if not tensors or _capturing_graph(tensors) or not history.takes(tensors):
        return None
    return _Launch(function, history, arguments, kwargs["grid"])


def _run(original: Any, kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    launch = None
    with contextlib.suppress(Exception):
        launch = _begin(kernel, args, kwargs)
    if launch is None:
        return original(kernel, *args, **kwargs)
    result = original(kernel, *args, **{**kwargs, "grid": launch.grid})
    with contextlib.suppress(Exception):
        launch.finish()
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
