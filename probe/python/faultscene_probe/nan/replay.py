"""Runs a tape's operators again, on tensors of our own. None of the program's code runs, and nothing of it changes."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any
from weakref import ref

import torch
from torch.utils._pytree import tree_leaves

from .origins import Origin, Tracker, is_finite, is_float, pattern_of
from .tape import Call, Tape

# Smaller tensors are copied, since a few operators write to arguments, such as running statistics, and do not say so.
_COPIED_BYTES = 16 << 20


def _references(value: Any) -> list[ref[Any]]:
    return [item for item in tree_leaves(value) if type(item) is ref]


def _is_whole(tensor: Any) -> bool:
    """FSDP frees a weight's memory, and leaves its shape."""
    last = tensor.storage_offset() + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return not tensor.numel() or (last + 1) * tensor.element_size() <= tensor.untyped_storage().nbytes()


@contextlib.contextmanager
def _conditions_of(call: Call, with_graph: bool) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.set_grad_enabled(with_graph and call.with_grad))
        for kind, dtype in call.autocast or ():
            stack.enter_context(torch.autocast(torch.device(kind).type, dtype, cache_enabled=False))
        if call.random_state:
            generator, state = call.random_state
            stack.callback(generator.set_state, generator.get_state())
            generator.set_state(state)
        yield


class _Replay:
    def __init__(self, tape: Tape, most_bytes: int, leaves: list[Any]) -> None:
        self.tape = tape
        self.tracker = Tracker(most_bytes)
        self.values: dict[int, Any] = {}
        self.leaves = {id(ref(leaf)) for leaf in leaves}
        self.lost: set[int] = set()

    def _borrow(self, reference: ref[Any], source: str) -> Any:
        real = reference()
        tensor = self.tape.held.get(id(reference))
        if tensor is None:
            tensor = real.data  # type: ignore[union-attr]
        if not _is_whole(tensor):
            raise ValueError("its memory is gone")
        is_weight = type(real) is torch.nn.Parameter
        is_borrowed = is_weight or tensor.numel() * tensor.element_size() > _COPIED_BYTES
        tensor = tensor if is_borrowed else tensor.clone()
        is_computed = id(reference) in self.tape.rewritten or (real is not None and real.grad_fn is not None)
        self.tracker.admit(tensor, reference, "unseen" if is_computed else source, is_borrowed)
        return tensor

    def _keep(self, reference: ref[Any], tensor: Any) -> None:
        if id(reference) in self.leaves and not tensor.requires_grad:
            tensor.requires_grad_()
        self.values[id(reference)] = tensor

    def _resolve(self, value: Any) -> Any:
        if type(value) is list:
            return [self._resolve(item) for item in value]
        if type(value) is not ref:
            return value
        if id(value) not in self.values:
            self._keep(value, self._borrow(value, "unseen" if id(value) in self.lost else "input"))
        return self.values[id(value)]

    def _store(self, names: Any, result: Any) -> None:
        if type(names) is list:
            for name, item in zip(names, result):
                self._store(name, item)
        elif names is not None:
            self._keep(names, result)

    def _repeat(self, call: Call, args: list[Any], kwargs: dict[str, Any]) -> None:
        args, kwargs = self._resolve(args), {name: self._resolve(value) for name, value in kwargs.items()}
        self.tracker.call = call
        with _conditions_of(call, bool(self.leaves)), self.tracker:
            result = call.operator.overload(*args, **kwargs)
        self.tracker.nodes.append((torch.autograd._get_sequence_nr(), call))
        self._store(call.result, result)

    def forward(self, wanted: list[Any]) -> None:
        kept = self.leaves | {id(ref(tensor)) for tensor in wanted}
        calls = self.tape.calls
        touched = [{id(one) for one in _references((call.arguments, call.result))} for call in calls]
        last_use = {key: at for at, keys in enumerate(touched) for key in keys}
        for at, call in enumerate(calls):
            try:
                self._repeat(call, *call.arguments)  # type: ignore[misc]
            except Exception:
                for reference in _references(call.result):
                    self.values.pop(id(reference), None)
                    (self.lost.discard if call.operator.takes_data else self.lost.add)(id(reference))
            for key in touched[at] - kept:
                if last_use[key] == at:
                    self.values.pop(key, None)

    def origin_of(self, tensor: Any) -> Origin | None:
        self.forward([tensor])
        again = self._resolve(ref(tensor))
        return self.tracker.origin_of(again) if pattern_of(again) == pattern_of(tensor) else None

    def origin_in_backward(self, roots: list[Any], seeds: list[Any], leaves: list[Any]) -> Origin | None:
        self.forward(roots)
        outputs, inputs = self._resolve([*map(ref, roots)]), self._resolve([*map(ref, leaves)])
        # On this thread, and not behind the program's own work on the device's.
        with torch.autograd.set_multithreading_enabled(False), self.tracker:
            gradients = torch.autograd.grad(outputs, inputs, [seed.data for seed in seeds], allow_unused=True)
        origins = [self.tracker.origin_of(one) for one in gradients if is_float(one) and not is_finite(one)]
        return min(filter(None, origins), key=lambda origin: origin.order, default=None)


def find_origin(
    tape: Tape, most_bytes: int, tensor: Any, backward: tuple[list[Any], list[Any]] | None = None
) -> Origin | None:
    """Of `tensor`, or given a backward pass's roots and seeds, of its gradient. None unless it comes out so again."""
    found: list[Origin | None] = []

    def search() -> None:
        with contextlib.suppress(Exception):
            if backward:
                leaves = [one for one in tape.live_tensors() if one.requires_grad and one.is_leaf]
                replay = _Replay(tape, most_bytes, [*leaves, tensor])
                found.append(replay.origin_in_backward(*backward, [tensor]))
            else:
                found.append(_Replay(tape, most_bytes, []).origin_of(tensor))

    if tensor.device.type != "cpu":
        getattr(torch, tensor.device.type).synchronize(tensor.device)
    # A new thread has none of the program's modes, hooks and streams.
    worker = threading.Thread(target=search, daemon=True)
    try:
        worker.start()
    except RuntimeError:
        search()  # Python 3.12 starts no thread once it is exiting
    else:
        worker.join()
    return found[0] if found else None
