"""Where in the model and in the training a launch was: the path of each module, and the optimizer's steps."""

from __future__ import annotations

import sys

from . import memory_history
from .loaded import each_of, fields_of, only

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MODULE = ("torch.nn.modules.module", "Module")
OPTIMIZER = ("torch.optim.optimizer", "Optimizer")
KINDS = (MODULE, OPTIMIZER)
# What DistributedDataParallel, torch.compile, FSDP and activation checkpointing put around a module.
WRAPPED = ("module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")
MOST_MODULES = 100_000
# The host is never this many steps ahead of the GPU.
LAST_STEPS = 1024


def module_paths(objects: list[Any]) -> dict[str, str] | None:
    """By address: the model's class, then the path inside it. A module that is held in two places has no one path."""
    modules = {id(module): module for module in only(objects, MODULE)[:MOST_MODULES]}
    places: dict[int, list[tuple[int, str]]] = {}
    for key, module in modules.items():
        for name, child in list(dict.items(fields_of(module).get("_modules", {}))):
            if name not in WRAPPED:
                places.setdefault(id(child), []).append((key, f".{name}"))
            elif id(child) in modules:
                places.setdefault(id(child), []).append((key, ""))

    paths: dict[int, str | None] = {}

    def path_of(key: int) -> str | None:
        """Empty for a model, and for the wrappers around it."""
        if key in paths:
            return paths[key]
        paths[key] = None  # a module may hold its own parent
        found = set()
        for parent, step in places.get(key, ()):
            above = path_of(parent)
            if above is None:
                return None
            found.add((above or (type(modules[parent]).__name__ if step else "")) + step)
        if len(found) > 1:
            found.discard("")
        paths[key] = None if len(found) > 1 else "".join(found)
        return paths[key]

    return {hex(key): path for key in modules if (path := path_of(key))} or None


def _counted_steps(state: dict[Any, Any]) -> int | None:
    """The optimizer's own count, which a resumed run carries on. A fused optimizer keeps it on the GPU."""
    torch = sys.modules["torch"]
    counts: list[Any] = [dict.get(entry, "step") for entry in list(dict.values(state)) if type(entry) is dict]
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        is_at_hand = all(type(count) is int or (type(count) is torch.Tensor and count.is_cpu) for count in counts)
        return max(map(int, counts)) if counts and is_at_hand else None


def sole_optimizer(objects: list[Any]) -> dict[str, Any] | None:
    found = each_of(objects, OPTIMIZER, lambda each: "state" in fields_of(each) and each)
    if len(found) != 1:
        return None
    counted = _counted_steps(fields_of(found[0])["state"])
    return {"name": type(found[0]).__name__, **({} if counted is None else {"counted": counted})}


def optimizer_steps(optimizer: dict[str, Any]) -> dict[str, Any] | None:
    """PyTorch annotates each step, and the allocator's history keeps the annotations with their times."""
    annotations, since_us = memory_history.read_annotations()
    ends, depth = [], 0
    for annotation in annotations:
        if annotation.get("name", "").startswith("Optimizer.step#"):
            depth = max(0, depth + (1 if annotation["stage"] == "START" else -1))
            if depth == 0:
                ends.append(str(annotation["time_us"] * 1000))
    if not ends and depth == 0:
        return None
    # In the middle of a step its own count may or may not have risen.
    known = optimizer if depth == 0 else {"name": optimizer["name"]}
    whole = {} if since_us is None else {"seen": len(ends), "seenSince": str(since_us * 1000)}
    return {**known, **whole, "ends": ends[-LAST_STEPS:]}
