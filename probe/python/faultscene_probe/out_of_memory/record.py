"""Writes the record that src/frameworks/pytorch/memory/record.ts reads. A part that fails costs only itself."""

from __future__ import annotations

import contextlib
import re
import sys
import traceback
import warnings
from typing import Any

import torch

from .. import memory_history
from ..names import is_library, locals_of, running_variables
from ..outbox import Outbox
from .holders import Holder, Search
from .source_lines import Source

MOST_HOLDERS = 12
MOST_AGES = 64


def _variables(error: BaseException) -> tuple[list[tuple[str, Any]], list[tuple[str, Any]]]:
    """The program's own, and those of libraries. Outermost first, since a caller's name for a thing is better known."""
    tables, own, of_libraries = [vars(sys.modules["__main__"])], [], []
    for frame, _ in traceback.walk_tb(error.__traceback__):
        variables = locals_of(frame, frame.f_trace is not None)
        if is_library(frame.f_code.co_filename):
            passed_on = ("args", "kwargs")
            of_libraries += [
                (f"{frame.f_code.co_name}::{name}", one) for name, one in variables if name not in passed_on
            ]
        else:
            tables.append(frame.f_globals)
            own += variables
    own += [variable for file, _, variables in running_variables() if not is_library(file) for variable in variables]
    shared = [item for table in {id(table): table for table in tables}.values() for item in [*table.items()]]
    return [(name, value) for name, value in (*shared, *own) if not name.startswith(("__", "@"))], of_libraries


def _find_holders(error: BaseException, device: int) -> list[Holder]:
    search = Search(device)
    for variables in _variables(error):
        search.walk(variables)
    return search.share_out()


class _Pool:
    def __init__(self, backend: Any, device: int) -> None:
        traced = memory_history.read()
        segments, events = traced[:2] if traced else (backend.memory_snapshot(), [])
        self.segments = [segment for segment in segments if segment.get("device", device) == device]
        end = max((at for at, event in enumerate(events) if event["action"] == "oom"), default=len(events))
        allocations = [event["addr"] for event in events[:end] if event["action"] == "alloc"]
        #: How many allocations came after that of each address.
        self.ages = {address: len(allocations) - 1 - at for at, address in enumerate(allocations)}

    def pinned_by(self, addresses: set[int]) -> int:
        """The free bytes of the segments that cannot go back to the driver, since these are in them."""
        total = 0
        for segment in self.segments:
            address, is_held = segment["address"], False
            for block in segment["blocks"]:
                is_held = is_held or address in addresses
                address += block["size"]
            total += sum(one["size"] for one in segment["blocks"] if is_held and one["state"] == "inactive")
        return total

    def describe(self) -> dict[str, Any]:
        blocks = [block for segment in self.segments for block in segment["blocks"]]
        return {
            "liveBytes": sum(block["size"] for block in blocks if block["state"] != "inactive"),
            "isExpandable": any(segment.get("is_expandable") for segment in self.segments),
            "privateCachedBytes": sum(
                block["size"]
                for segment in self.segments
                for block in segment["blocks"]
                if any(segment.get("segment_pool_id", ())) and block["state"] == "inactive"
            ),
        }


def _describe(holder: Holder, pool: _Pool | None, source: Source) -> dict[str, Any]:
    addresses = {*holder.own, *holder.saved}
    facts: dict[str, Any] = {
        "name": holder.name,
        "kind": holder.kind,
        "container": holder.container,
        "tensors": len(holder.own),
        "bytes": sum(holder.own.values()),
        "savedBytes": sum(holder.saved.values()),
        "passes": holder.passes,
        "hasGraph": any(tensor.grad_fn is not None for tensor in holder.tensors),
    }
    with contextlib.suppress(Exception):
        if pool:
            facts["pinnedBytes"] = pool.pinned_by(addresses)
            facts["ages"] = sorted(pool.ages[one] for one in addresses if one in pool.ages)[:MOST_AGES]
    with contextlib.suppress(Exception):
        if holder.kind != "gradients" and "::" not in holder.name:
            facts.update(source.lines_of(holder.name))
    return facts


def post(error: BaseException, message: str) -> None:
    device_type = "npu" if message.startswith("NPU") else "cuda"
    named = re.search(r"\b[GN]PU (\d+)", message)
    device = int(named[1]) if named else 0
    stack = [
        {"function": frame.f_code.co_name, "file": frame.f_code.co_filename, "line": line}
        for frame, line in reversed([*traceback.walk_tb(error.__traceback__)])
        if line
    ]
    record = {"faultsceneOutOfMemory": 1, "message": message, "deviceType": device_type, "stack": stack, "holders": []}
    pool = None
    with warnings.catch_warnings(), torch._C.DisableTorchFunction():
        warnings.simplefilter("ignore")
        with contextlib.suppress(Exception):
            pool = _Pool(getattr(torch, device_type), device)
            record["pool"] = pool.describe()
        with contextlib.suppress(Exception):
            holders = _find_holders(error, device)
            holders.sort(key=lambda holder: -sum(holder.own.values()) - sum(holder.saved.values()))
            source = Source([frame for frame in stack if not is_library(str(frame["file"]))])
            record["holders"] = [_describe(holder, pool, source) for holder in holders[:MOST_HOLDERS]]
    outbox = Outbox("FAULTSCENE_MEMORY_SETTINGS")
    outbox.post(outbox.draft(), record, "ended")
