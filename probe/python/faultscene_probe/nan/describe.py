"""Turns an origin into the record that src/frameworks/pytorch/nan/record.ts reads."""

from __future__ import annotations

import dis
from typing import Any

import torch

from ..module_names import ModuleNames
from ..names import names_of
from .origins import Origin

module_names = ModuleNames()


def frames_of(stack: list[Any]) -> list[dict[str, Any]]:
    frames = []
    for code, offset in zip(stack[::2], stack[1::2]):
        lines = [line for start, line in dis.findlinestarts(code) if start <= offset and line]
        if "faultscene_probe" not in code.co_filename and lines:
            frames.append({"function": code.co_name, "file": code.co_filename, "line": lines[-1]})
    return frames


def module_name(modules: Any) -> str | None:
    name = None
    for module in [reference() for reference in modules]:
        name = name if module is None else module_names.of(module, name)
    return name


def tensor_name(tensor: Any, modules: Any = ()) -> str | None:
    if tensor is None:
        return None
    roots = {id(root): root for reference in modules if (root := reference()) is not None}
    for owner in [part for root in roots.values() for part in root.modules()]:
        for name, own in (*owner.named_parameters(recurse=False), *owner.named_buffers(recurse=False)):
            if own is tensor:
                return f"{module_names.of(owner, None)}.{name}"
    return names_of({id(tensor)}).get(id(tensor))


def describe(origin: Origin) -> dict[str, Any] | None:
    call = origin.call
    if call is None:
        return None
    real, module = origin.real and origin.real(), module_name(call.modules)
    return {
        **origin.facts,
        "source": "weight" if type(real) is torch.nn.Parameter else origin.source,
        "name": tensor_name(real, call.modules),
        "operator": call.operator.name,
        "module": module,
        "stack": frames_of(call.stack),
    }


def describe_update(optimizer: Any, stack: list[Any], weight: Any) -> dict[str, Any] | None:
    """The last step of the optimizer that has this weight."""
    for group in optimizer.param_groups:
        if any(one is weight for one in group["params"]):
            update: dict[str, Any] = {"optimizer": type(optimizer).__name__, "stack": frames_of(stack)}
            eps, state = group.get("eps"), optimizer.state.get(weight, {})
            squares = state.get("exp_avg_sq", state.get("square_avg", state.get("sum")))
            if type(eps) is float and squares is not None and squares.shape == weight.shape:
                divisors = (squares.sqrt() + eps)[~weight.isfinite()]
                update["zeroDivisor"] = bool((divisors == 0).all())
                update["eps"] = repr(eps)
            return update
    return None
