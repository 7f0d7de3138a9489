"""`run --check-triton` and `--save-launches`: copies a launch's tensors before and after the device runs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..settings import is_named, settings, tell
from ..tensor_files import element_bytes
from . import launch_hooks, shadow, snapshot
from .launch_hooks import Launch
from .record import Record, grid_of

# A kernel's first launches are taken, and after them the first with each new set of shapes.
_FIRST_LAUNCHES = 2
_MAX_LAUNCHES = 6
_LAUNCHES_TO_LOOK_AT = 10_000
# Every launch is saved too, until --max-size is spent. Each costs at least this, and a run in any dtype the same.
_LEAST_BYTES = 128 << 10
_BYTES_PER_ELEMENT = 4

_saved_bytes = 0


def _has_room() -> bool:
    return bool(_saved_bytes <= settings()["maxBytes"])


class _History:
    def __init__(self, name: str) -> None:
        self.check = is_named("check", name)
        self.save = is_named("save", name)
        self.launches = 0
        self.taken: list[Any] = []

    def wants_more(self) -> bool:
        return (self.check or self.save) and len(self.taken) < _MAX_LAUNCHES and self.launches < _LAUNCHES_TO_LOOK_AT

    def takes(self, tensors: dict[str, Any]) -> bool:
        layout = [(tensor.dtype, tensor.shape, tensor.stride()) for tensor in tensors.values()]
        if not self.wants_more() or (len(self.taken) >= _FIRST_LAUNCHES and layout in self.taken):
            return False
        self.taken.append(layout)
        return True


_histories: dict[Any, _History] = {}


def _device_of(tensors: dict[str, Any]) -> dict[str, Any]:
    device = next((tensor.device for tensor in tensors.values() if tensor.device.type != "cpu"), None)
    if device is None:
        return {}
    backend = "hip" if device.type == "cuda" and torch.version.hip else device.type
    return {"backend": backend, "index": device.index, "name": getattr(torch, device.type).get_device_name(device)}


class _Copies:
    def __init__(self, history: _History, launch: Launch, check: bool) -> None:
        self.history = history
        self.launch = launch
        self.check = check
        self.tensors = launch.tensors
        self.cost = snapshot.cost_bytes(self.tensors)
        self.before = snapshot.take(self.tensors) if self.cost <= settings()["maxBytes"] else None

    def finish(self) -> None:
        function, arguments, grid = self.launch.resolve()
        record = Record(self.launch.name, arguments)
        record.fields.update(grid=list(grid_of(grid, arguments)), check=self.check, save=self.history.save)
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
        if self.check:
            seen = record.fields["interpreter"] = shadow.run(record, function, arguments, before, after)
            outputs = [*changed, *seen.get("outputs", [])]
            # What stopped the interpreter would stop it again, perhaps after a minute.
            self.history.check = "error" not in seen
        record.save("device", {name: after[name] for name in outputs})


def _begin(launch: Launch) -> Callable[[], None] | None:
    global _saved_bytes
    history = _histories.get(launch.key) or _histories.setdefault(launch.key, _History(launch.name))
    history.launches += 1
    if not (history.wants_more() or (history.save and _has_room())) or not launch.tensors:
        return None
    if history.save:
        elements = sum(tensor.numel() for tensor in launch.tensors.values())
        _saved_bytes += max(_LEAST_BYTES, elements * _BYTES_PER_ELEMENT)
        if not _has_room():
            tell("--save-launches reached --max-size, and then saved only each kernel's first launches and new shapes.")
    is_taken = history.takes(launch.tensors)
    if not (is_taken or (history.save and _has_room())):
        return None
    return _Copies(history, launch, is_taken and history.check).finish


def start() -> None:
    launch_hooks.listen(_begin)
