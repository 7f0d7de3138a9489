"""Follows NaN and Inf through a replay, from the operator that made each to wherever it is still found."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from ..tensor_files import dtype_name, host_copy
from .tape import Call

# These only carry values about, so bad data is blamed on the first operator after them.
_MOVES = ("_to_copy", "clone", "copy_", "cat", "stack", "index", "index_select", "_unsafe_view")
_OVERWRITES = ("copy_", "fill_", "zero_", "normal_", "uniform_", "bernoulli_", "random_", "exponential_")
# In training, these take running statistics that their result does not depend on.
_STATISTICS = ("running_mean", "running_var")


def is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point() and value.layout == torch.strided


def widened(tensor: Any) -> Any:
    """Few operators take 8-bit floats."""
    return tensor.float() if tensor.element_size() == 1 else tensor


def is_finite(tensor: Any) -> bool:
    return not tensor.numel() or all(map(math.isfinite, torch.aminmax(widened(tensor.detach()))))


def pattern_of(tensor: Any) -> tuple[Any, ...]:
    """Equal for tensors that are NaN or infinite in the same places."""
    places = (~widened(tensor.detach()).isfinite()).reshape(-1).nonzero()
    return tuple(tensor.shape), len(places), int(places.sum())


def _storage_of(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def _describe(tensor: Any) -> dict[str, Any]:
    return {"dtype": dtype_name(tensor), "shape": [*tensor.shape]}


class Origin:
    """`source` is "operator", "masked", "constant", or for what no replayed operator made, "input" or "unseen"."""

    def __init__(self, source: str, real: Any = None, is_mask: bool = False) -> None:
        self.source, self.is_mask = source, is_mask
        #: A weak reference to the program's own tensor.
        self.real = real
        self.call: Call | None = None
        self.order = math.inf
        self.facts: dict[str, Any] = {}
        self.inputs: dict[str, Any] = {}


class Tracker(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, most_bytes: int) -> None:
        super().__init__()
        self.call: Call | None = None
        #: The first sequence number after each call's autograd nodes.
        self.nodes: list[tuple[int, Call]] = []
        #: Storages that are the program's own, and so are never written.
        self.borrowed: set[int] = set()
        self._origins: dict[int, Origin] = {}
        self._by_pattern: dict[tuple[Any, ...], Origin] = {}
        self._most_bytes = most_bytes
        self._count = 0

    def origin_of(self, tensor: Any) -> Origin | None:
        return self._origins.get(_storage_of(tensor))

    def admit(self, tensor: Any, real: Any, source: str, is_borrowed: bool) -> None:
        """For a tensor from outside the replay. One from `detach` or NumPy may still be a replayed operator's."""
        key = _storage_of(tensor)
        self._origins.pop(key, None)
        if is_borrowed:
            self.borrowed.add(key)
        if is_float(tensor) and not is_finite(tensor):
            is_mask = bool(widened(tensor.detach()).amax() < math.inf)
            self._origins[key] = self._by_pattern.get(pattern_of(tensor)) or Origin(source, real, is_mask)

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        schema = op._schema.arguments
        named = {**{argument.name: value for argument, value in zip(schema, args)}, **kwargs}
        written = [one.name for one in schema if one.alias_info and one.alias_info.is_write and one.name in named]
        targets = [tensor for name in written for tensor in tree_leaves(named[name]) if tensor is not None]
        if any(_storage_of(tensor) in self.borrowed for tensor in targets):
            # The program's own call has made this write.
            results = tuple(named[name] for name in written)[: len(op._schema.returns)]
            return results[0] if len(results) == 1 else results or None
        name = op.overloadpacket.__name__
        if op.is_view:
            return op(*args, **kwargs)
        ignored = ("out", *(written if name in _OVERWRITES else ()), *(_STATISTICS if named.get("training") else ()))
        inputs = {label: value for label, value in named.items() if label not in ignored}
        bad = [(one, self.origin_of(one)) for one in tree_leaves(inputs) if is_float(one) and self.origin_of(one)]
        bad = [(one.clone() if targets else one, origin) for one, origin in bad if not is_finite(one)]
        for label in written:
            if label in inputs:
                inputs[label] = tree_map(torch.clone, inputs[label])
        result = op(*args, **kwargs)
        for output in filter(is_float, tree_leaves(result) if op._schema.returns else targets):
            if not targets:
                self._origins.pop(_storage_of(output), None)
            if "empty" not in name and not is_finite(output):
                origin = self._origins[_storage_of(output)] = self._blame(op, inputs, bad, output)
                self._by_pattern.setdefault(pattern_of(output), origin)
        return result

    def _blame(self, op: Any, inputs: dict[str, Any], bad: list[tuple[Any, Any]], output: Any) -> Origin:
        if torch.Tag.pointwise in op.tags:
            places = ~widened(output).isfinite()
            bad = [(one, origin) for one, origin in bad if (~widened(one).isfinite() & places).any()]
        faults = [(one, origin) for one, origin in bad if not origin.is_mask]
        if faults:
            tensor, first = min(faults, key=lambda fault: fault[1].order)
            if first.call or op.overloadpacket.__name__ in _MOVES:
                return first  # type: ignore[no-any-return]
            return self._found(Origin(first.source, first.real), op, inputs, tensor)
        constants = [value for value in tree_leaves(inputs) if type(value) is float and not math.isfinite(value)]
        has_nan = bool(widened(output).isnan().any())
        if any(map(math.isnan, constants)) or (constants and not has_nan):
            return self._found(Origin("constant", is_mask=not has_nan), op, inputs, output)
        if bad and not has_nan:
            return bad[0][1]  # type: ignore[no-any-return]
        return self._found(Origin("masked" if bad or constants else "operator"), op, inputs, output)

    def _found(self, origin: Origin, op: Any, inputs: dict[str, Any], tensor: Any) -> Origin:
        self._count += 1
        node = torch._C._current_autograd_node()
        origin.call = self.call if node is None else self._maker_of(node)
        origin.order = self._count
        values = widened(tensor)
        wrong = values.isnan() if origin.source == "masked" else ~values.isfinite()
        index = [int(at) for at in torch.unravel_index(wrong.reshape(-1).byte().argmax(), tensor.shape)]
        tensors = dict(_flat_tensors(inputs))
        origin.facts = {
            "primitive": op.overloadpacket.__name__.strip("_"),
            "backward": node is not None,
            "device": {"type": tensor.device.type, "index": tensor.device.index},
            "tensor": {**_describe(tensor), "nan": int(values.isnan().sum()), "inf": int(values.isinf().sum())},
            "index": index,
            "value": repr(float(values[tuple(index)])),
            "inputs": [{"name": label, **_describe(one)} for label, one in tensors.items()],
        }
        if origin.source in ("operator", "masked"):
            with contextlib.suppress(Exception):
                if torch.Tag.pointwise in op.tags:
                    origin.facts["operands"] = _operands(inputs, tensor.shape, tuple(index))
            with contextlib.suppress(Exception):
                origin.facts["inFloat64"] = _in_float64(op, inputs, tensor.shape, tuple(index))
        if not origin.is_mask and sum(one.numel() * one.element_size() for one in tensors.values()) <= self._most_bytes:
            origin.inputs = {label: host_copy(one) for label, one in tensors.items()}
        return origin

    def _maker_of(self, node: Any) -> Call | None:
        return next((call for end, call in self.nodes if node._sequence_nr() < end), None)


def _flat_tensors(inputs: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for label, value in inputs.items():
        items = {f"{label}.{at}": item for at, item in enumerate(value)} if type(value) is list else {label: value}
        yield from ((name, item) for name, item in items.items() if isinstance(item, torch.Tensor))


def _operands(inputs: dict[str, Any], shape: Any, index: tuple[int, ...]) -> list[str]:
    numbers = [value for value in inputs.values() if isinstance(value, (torch.Tensor, int, float))]
    return [repr(float(one.expand(shape)[index] if isinstance(one, torch.Tensor) else one)) for one in numbers]


def _in_float64(op: Any, inputs: dict[str, Any], shape: Any, index: tuple[int, ...]) -> str:
    """The same element from the same inputs, with room to spare."""

    def widen(value: Any) -> Any:
        if isinstance(value, torch.dtype) and value.is_floating_point:
            return torch.float64
        return value.to(torch.float64, copy=True) if is_float(value) else value

    if torch.Tag.nondeterministic_seeded in op.tags:
        raise ValueError("it would draw other numbers")
    wide = tree_map(widen, inputs)
    positional = [one.name for one in op._schema.arguments if not one.kwarg_only and one.name in wide]
    result = op(*[wide.pop(name) for name in positional], **wide)
    return repr(float(next(one for one in tree_leaves(result) if is_float(one) and one.shape == shape)[index]))
