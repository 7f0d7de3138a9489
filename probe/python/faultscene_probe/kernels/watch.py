"""The checks of one launch under `--interpret`, and the record of what they find."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
from triton.runtime import interpreter

from ..settings import settings, tell
from . import bounds, undefined, unwritten
from .record import Record, tensors_in, user_stack
from .sampling import Schedule
from .writers import Writers

_reported: set[tuple[Any, ...]] = set()


class OutOfBounds(IndexError):
    pass


def is_first(*key: Any) -> bool:
    is_new = key not in _reported
    _reported.add(key)
    return is_new


def _place() -> dict[str, Any]:
    return {"program": list(interpreter.interpreter_builder.grid_idx), "stack": user_stack(bounds.kernel_frames())}


class Watch(bounds.Watch, undefined.Listener):
    def __init__(self, function: Any, arguments: dict[str, Any], schedule: Schedule) -> None:
        tensors = tensors_in(arguments)
        super().__init__(tensors, tensors)
        self.function = function
        self.arguments = arguments
        self.schedule = schedule
        self._storages = {name: tensor.untyped_storage().data_ptr() for name, tensor in tensors.items()}
        self._fresh = {name: unwritten.allocation_of(tensor) for name, tensor in tensors.items()}
        self._writers: dict[int, Writers] = {}
        self._written: dict[str, None] = {}
        self._storing: list[str] = []
        self._unwritten_lanes: tuple[str, Any] | None = None
        self._defects: dict[str, dict[str, Any]] = {}

    def overran(self, overrun: dict[str, Any]) -> None:
        kernel, in_storage = self.function.__name__, bool(overrun.get("inStorage"))
        if in_storage and overrun["lanesInside"] == 0 and not overrun.get("betweenElements"):
            # This is how a kernel is given `x[0]`, and walks over all of `x`.
            view = overrun["argument"]
            tell(f"`{kernel}` reaches beyond `{view}`, a view, to other parts of its storage. That may be meant.")
        elif is_first(self.function, "overrun", in_storage):
            self.publish(overrun=overrun)
        # Inside the storage that a view is part of, the access is safe to make, and the program may mean it.
        if not in_storage:
            raise OutOfBounds(f"{kernel}: out-of-bounds {overrun['kind']} of {overrun.get('argument', 'memory')}")

    def accessing(self, kind: str, name: str, lanes: Any, offsets: Any, width: int) -> None:
        allocation = self._fresh[name]
        if kind == "read" and allocation is None:
            return
        tensor, storage = self.originals[name], self._storages[name]
        writers = self._writers.get(storage)
        if width != tensor.element_size() or (writers and writers.width != width):
            self._stop_following(name)
            return
        places = offsets // width + tensor.storage_offset()
        if kind == "read":
            self._read(name, allocation, writers, lanes, places)
            return
        if writers is None:
            writers = self._writers[storage] = Writers(tensor, self.schedule.total)
        writers.will_write(places, self.schedule.running)
        self._written[name] = None
        if kind == "write":
            self._storing.append(name)

    def _stop_following(self, name: str) -> None:
        unwritten.forget(self.originals[name])
        self._fresh.update({other: None for other in self._fresh if self._storages[other] == self._storages[name]})

    def _read(self, name: str, allocation: Any, writers: Writers | None, lanes: Any, places: Any) -> None:
        allocation.partial = None  # its holes are now judged by whether they reach a result
        holes = np.ones(len(places), bool) if allocation.written is None else ~allocation.written[places]
        if writers:
            holes &= writers.programs[places] == 0
        if holes.any() and not self.schedule.sampled and "rawAddresses" not in self.seen:
            self._unwritten_lanes = (name, np.zeros(lanes.shape, bool))
            self._unwritten_lanes[1][lanes] = holes

    def unwritten_lanes(self) -> tuple[str, Any] | None:
        found, self._unwritten_lanes = self._unwritten_lanes, None
        return found

    def stored(self) -> None:
        while self._storing:
            name = self._storing.pop()
            overwritten = self._writers[self._storages[name]].overwritten()
            if overwritten and "write-race" not in self._defects:
                place, other, count = overwritten
                element = place - self.originals[name].storage_offset()
                race = {"argument": name, "element": element, "count": count, "other": self.schedule.grid_index(other)}
                self._defects["write-race"] = {**race, **_place()}

    def stores_undefined(self, origin: undefined.Origin, lanes: int) -> None:
        if "undefined-lanes" not in self._defects:
            load = {"stack": user_stack(origin.frames), "lanes": origin.lanes}
            if origin.unwritten:
                load["unwritten"] = origin.unwritten
            self._defects["undefined-lanes"] = {"load": load, "count": lanes, **_place()}

    def finish(self) -> None:
        """After a launch that ran to its end."""
        if self.seen.get("atomics"):
            self._defects.pop("write-race", None)  # a lock may order the stores
        for kind, defect in self._defects.items():
            if is_first(self.function, kind):
                self.publish(defect={"kind": kind, **defect})
        if self.schedule.sampled or "rawAddresses" in self.seen:
            self.abandon()
            return
        for name in self._written:
            if allocation := self._fresh[name]:
                written = self._writers[self._storages[name]].programs != 0
                allocation.add_launch(written, name, self.originals[name], self.record)
                if allocation.written.all():
                    unwritten.forget(self.originals[name])

    def abandon(self) -> None:
        """What this launch would have written is not known."""
        for _, tensor in self.tensors:
            unwritten.forget(tensor)

    def record(self, **found: Any) -> Record:
        record = Record(self.function.__name__, self.arguments)
        record.fields.update(grid=list(self.schedule.grid), interpreter={**self.seen, **found})
        return record

    def publish(self, **found: Any) -> None:
        with contextlib.suppress(Exception):
            record = self.record(**found)
            if "overrun" in found:
                record.fields["hostStack"] = record.fields["hostStack"][len(found["overrun"]["stack"]) :]
                record.save("inputs", self._affordable())
            record.publish()

    def _affordable(self) -> dict[str, Any]:
        room = settings()["maxBytes"]
        kept = {}
        for name, tensor in sorted(self.tensors, key=lambda item: item[1].numel()):
            room -= tensor.numel() * tensor.element_size()
            if room >= 0:
                kept[name] = tensor
        return kept
