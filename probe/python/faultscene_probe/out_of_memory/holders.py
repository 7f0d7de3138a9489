"""Shares out a device's tensors among the variables that keep them alive. None of the program's code runs."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Iterator
from typing import Any

import torch

from ..names import DEEPEST, OPAQUE, children_of

SECONDS = 2.0
MOST_ITEMS = 200_000
_CONTAINERS = (list, tuple, dict, collections.deque)
# A storage goes to the first kind that holds it.
_KINDS = ("weights", "gradients", "optimizer-state", "container", "tensor")


class Holder:
    def __init__(self, name: str, kind: str, container: str | None = None) -> None:
        self.name, self.kind, self.container = name, kind, container
        self.tensors: list[Any] = []
        #: Bytes by address: the tensors' own, and what their graphs keep for a backward pass.
        self.own: dict[int, int] = {}
        self.saved: dict[int, int] = {}
        #: How often its graphs use one weight, which is once for each forward pass.
        self.passes = 0


def _items(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    kind = next((kind for kind in _CONTAINERS if issubclass(type(value), kind)), None)
    if kind is None or kind.__len__(value) < 8:
        yield from children_of(name, value) if kind is not collections.deque else ((name, item) for item in [*value])
    else:
        items: Any = dict.values(value) if kind is dict else kind.__iter__(value)
        yield from [(name, item) for item, _ in zip(items, range(MOST_ITEMS))]


class Search:
    def __init__(self, device: int) -> None:
        self.device = device
        self.deadline = time.monotonic() + SECONDS
        self.holders: dict[tuple[str, str], Holder] = {}
        self._seen: set[int] = set()
        self._claimed: set[int] = set()
        self._nodes: set[Any] = set()

    def _add(self, name: str, kind: str, tensor: Any, container: str | None = None) -> None:
        if issubclass(type(tensor), torch.Tensor):
            self.holders.setdefault((name, kind), Holder(name, kind, container)).tensors.append(tensor)

    def _add_weight(self, owner: str, weight: Any) -> None:
        self._add(owner, "weights", weight)
        if issubclass(type(weight), torch.Tensor) and weight.is_leaf:
            self._add(owner, "gradients", weight.grad)

    def walk(self, variables: list[tuple[str, Any]]) -> None:
        """Breadth first. Each value comes with the outermost module and the longest container on the way to it."""
        queue: collections.deque[Any] = collections.deque((*variable, 0, None, None) for variable in variables)
        while queue and time.monotonic() < self.deadline:
            name, value, depth, model, longest = queue.popleft()
            kind = type(value)
            if issubclass(kind, torch.Tensor):
                if model and issubclass(kind, torch.nn.Parameter):
                    self._add_weight(model, value)
                elif longest:
                    self._add(longest[1], "container", value, longest[2])
                else:
                    self._add(name, "tensor", value)
            elif not (issubclass(kind, OPAQUE) or id(value) in self._seen or depth > DEEPEST):
                self._seen.add(id(value))
                with contextlib.suppress(Exception):  # an object with no ordinary attributes
                    if issubclass(kind, torch.optim.Optimizer):
                        self._add_optimizer(name, value)
                        continue
                    if issubclass(kind, torch.nn.Module):
                        model, longest = model or name, None
                        for buffer in vars(value)["_buffers"].values():
                            self._add(model, "weights", buffer)
                    for container in _CONTAINERS:
                        if issubclass(kind, container) and container.__len__(value) > (longest or (1,))[0]:
                            longest = container.__len__(value), name, container.__name__
                    queue.extend((*item, depth + 1, model, longest) for item in _items(name, value))

    def _add_optimizer(self, name: str, optimizer: Any) -> None:
        for state in [*vars(optimizer)["state"].values()]:
            for value in state.values():
                self._add(name, "optimizer-state", value)

    def _claim(self, tensor: Any, into: dict[int, int]) -> None:
        with contextlib.suppress(Exception):
            if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
                tensor = tensor._local_tensor  # a DTensor's shard
            if (tensor.is_cuda or tensor.device.type == "npu") and tensor.device.index in (self.device, None):
                storage = tensor.untyped_storage()
                address = storage.data_ptr()
                if address not in self._claimed:
                    self._claimed.add(address)
                    into[address] = storage.nbytes()

    def _claim_graph(self, holder: Holder) -> None:
        uses: collections.Counter[Any] = collections.Counter()
        nodes = [tensor.grad_fn for tensor in holder.tensors]
        while nodes and time.monotonic() < self.deadline + SECONDS:
            node = nodes.pop()
            if node is None or node in self._nodes:
                continue
            self._nodes.add(node)
            parents = [parent for parent, _ in node.next_functions]
            uses.update(parent for parent in parents if type(parent).__name__ == "AccumulateGrad")
            nodes += parents
            for field in dir(type(node)):
                if field.startswith("_raw_saved_"):
                    # To unpack one could run a checkpoint's function again.
                    with contextlib.suppress(Exception):
                        saved = getattr(node, field)
                        for one in saved if isinstance(saved, tuple) else [saved]:
                            self._claim(one.data, holder.saved)
        holder.passes = max(uses.values(), default=0)

    def share_out(self) -> list[Holder]:
        holders = sorted(self.holders.values(), key=lambda one: (_KINDS.index(one.kind), -len(one.tensors)))
        for holder in holders:
            for tensor in holder.tensors:
                self._claim(tensor, holder.own)
        for holder in holders:
            if holder.kind in ("container", "tensor"):
                with contextlib.suppress(Exception):
                    self._claim_graph(holder)
        return [holder for holder in holders if holder.own or holder.saved]
