"""The temporaries that only the autograd graph still holds, found without running a hook of the program's."""

from __future__ import annotations

import sys
import time

from .loaded import attempt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SECONDS = 0.1


def _is_in_backward() -> bool:
    """The engine frees what its nodes have saved without Python's lock."""
    frame: Any
    for frame in sys._current_frames().values():
        while frame is not None:
            if frame.f_code.co_filename.endswith("/torch/autograd/__init__.py"):
                return True
            frame = frame.f_back
    return False


def _node_of(tensor: Any, plain: Any) -> Any:
    """Asking a view for its node may make a new one."""
    return plain.grad_fn.__get__(tensor) if plain._base.__get__(tensor) is None else None


def _saved_in(node: Any, name: str) -> list[Any]:
    """As they were packed. To unpack one would run a hook, which may recompute a whole layer."""
    slots = getattr(node, name)
    return [attempt(getattr, slot, "data") for slot in (slots if type(slots) is tuple else [slots])]


def saved_for_backward(tensors: list[Any], torch: Any) -> list[Any]:
    if _is_in_backward():
        return []
    deadline, plain = time.monotonic() + SECONDS, torch.Tensor
    nodes = {id(node): node for tensor in tensors if (node := attempt(_node_of, tensor, plain)) is not None}
    slots_of: dict[type, list[str]] = {}
    found: list[Any] = []
    for node in (queue := list(nodes.values())):
        if time.monotonic() > deadline:
            break
        if type(node) not in slots_of:
            slots_of[type(node)] = [name for name in dir(type(node)) if name.startswith("_raw_saved_")]
        for name in slots_of[type(node)]:
            found += [item for item in attempt(_saved_in, node, name) or () if type(item) is plain]
        for earlier, _ in attempt(getattr, node, "next_functions") or ():
            if earlier is not None and id(earlier) not in nodes:
                nodes[id(earlier)] = earlier
                queue.append(earlier)
    return found
