"""Writes one JSON line for each part of the inventory, so that a part that fails or stalls costs only itself.

The program may live on. So this imports nothing new, runs none of its code, warns of nothing and keeps no reference.
"""

from __future__ import annotations

import gc
import sys

from . import arrays, compiled_graphs, gradients, memory_history, training
from .heap import instances_of
from .loaded import attempt, each_of, loaded, only
from .names import names_of
from .saved_tensors import saved_for_backward

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

MOST_TENSORS = 200_000
TENSOR = ("torch", "Tensor")
COMPILED_KERNEL = ("triton.compiler.compiler", "CompiledKernel")
AUTOTUNER = ("torch._inductor.runtime.triton_heuristics", "CachingAutotuner")
KINDS = (TENSOR, COMPILED_KERNEL, AUTOTUNER, *arrays.KINDS, *compiled_graphs.KINDS, *training.KINDS)


def _describe(tensor: Any, torch: Any) -> dict[str, Any] | None:
    """Through `Tensor` itself, since a subclass may override anything."""
    plain = torch.Tensor
    # A fake or wrapper tensor has no memory of its own, and warns when asked for it.
    if type(tensor).__torch_dispatch__ is not plain.__torch_dispatch__ or not plain.is_cuda.__get__(tensor):
        return None
    if plain.is_nested.__get__(tensor) or plain.layout.__get__(tensor) != torch.strided or not plain.numel(tensor):
        return None
    # Asking a copy-on-write tensor for its address would copy it.
    if hasattr(torch._C, "_is_cow_tensor") and torch._C._is_cow_tensor(tensor):
        return None
    return {
        "address": hex(plain.data_ptr(tensor)),
        "dtype": str(plain.dtype.__get__(tensor)).replace("torch.", ""),
        "elementBytes": plain.element_size(tensor),
        "shape": [int(size) for size in plain.size(tensor)],
        "strides": [int(stride) for stride in plain.stride(tensor)],
        "view": plain._base.__get__(tensor) is not None,
    }


def _with_relatives(tensors: list[Any], plain: Any) -> Iterator[tuple[Any, Any, str]]:
    """Each tensor, and those that only C++ holds for it: (tensor, the one it is named after, the name's suffix)."""
    for tensor in tensors:
        yield tensor, tensor, ""
        if type(tensor).__torch_dispatch__ is not plain.__torch_dispatch__:
            continue
        if (base := attempt(plain._base.__get__, tensor)) is not None:
            yield base, base, ""
        if attempt(plain.is_leaf.__get__, tensor) and (grad := attempt(plain.grad.__get__, tensor)) is not None:
            yield grad, tensor, ".grad"


def _tensors(objects: list[Any]) -> list[dict[str, Any]]:
    tensors = only(objects, TENSOR)[:MOST_TENSORS]
    if not tensors:
        return []
    torch = sys.modules["torch"]
    found: dict[int, tuple[Any, dict[str, Any]]] = {}  # holds each tensor, so that its id stays its own
    namesakes: list[tuple[dict[str, Any], int, str]] = []
    with torch._C.DisableTorchFunction():
        saved = attempt(saved_for_backward, tensors, torch) or []
        for tensor, namesake, suffix in _with_relatives(tensors + saved, torch.Tensor):
            facts = found[id(tensor)][1] if id(tensor) in found else attempt(_describe, tensor, torch)
            if facts is not None:
                found[id(tensor)] = (tensor, facts)
                namesakes.append((facts, id(namesake), suffix))
    names = names_of({namesake for _, namesake, _ in namesakes} & set(map(id, tensors)))
    for facts, namesake, suffix in namesakes:
        if namesake in names:
            facts.setdefault("name", names[namesake] + suffix)
    return [facts for _, facts in found.values()]


def _declared(signature: dict[Any, Any], constants: Any) -> list[dict[str, str]] | None:
    """Constants are compiled in. Older Tritons list them in the signature under their own type."""
    passed = [(name, kind) for name, kind in signature.items() if kind != "constexpr" and name not in constants]
    plain = all(isinstance(name, str) and isinstance(kind, str) for name, kind in passed)
    return [{"name": name, "type": kind} for name, kind in passed] if plain else None


def _compiled_kernel(kernel: Any) -> dict[str, Any]:
    fields = vars(kernel)  # attribute access may load the kernel onto the GPU
    parameters = _declared(fields["src"].signature, fields["src"].constants)
    return {"symbol": fields["name"], "handle": hex(fields.get("function") or 0), "parameters": parameters}


def _tuned_kernel(tuner: Any) -> dict[str, Any]:
    parameters = _declared(tuner.triton_meta["signature"], tuner.triton_meta.get("constants", ()))
    return {"symbol": tuner.inductor_meta["kernel_name"], "handle": "0x0", "parameters": parameters}


def _triton_kernels(objects: list[Any]) -> list[dict[str, Any]]:
    kernels = each_of(objects, COMPILED_KERNEL, _compiled_kernel)
    # Inductor may launch a kernel itself, and keep no CompiledKernel.
    kernels += each_of(objects, AUTOTUNER, _tuned_kernel)
    return [kernel for kernel in kernels if kernel["parameters"] is not None]


def _allocator() -> dict[str, Any] | None:
    history = memory_history.read()
    if history is None:
        return None
    segments, trace, since_us = history
    blocks, graph_pools = [], []
    for segment in segments:
        if any(segment.get("segment_pool_id", ())):
            graph_pools.append({"address": hex(segment["address"]), "bytes": segment["total_size"]})
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                blocks.append({"address": hex(address), "bytes": block["requested_size"]})
            address += block["size"]
    events = [
        {
            "address": hex(event["addr"]),
            "bytes": event["size"],
            "time": str(event["time_us"] * 1000),
            "freed": event["action"] != "alloc",
        }
        for event in trace
        if event["action"] in ("alloc", "free_requested")
    ]
    since = {} if since_us is None else {"tracedSince": str(since_us * 1000)}
    return {"blocks": blocks, "graphPools": graph_pools, "events": events, **since}


def _versions() -> dict[str, str]:
    modules = {name: sys.modules.get(name) for name in ("torch", "triton", "jax", "cupy", "numba", "vllm", "sglang")}
    versions = {name: vars(module).get("__version__") for name, module in modules.items() if module}
    return {"python": sys.version.split()[0], **{name: str(version) for name, version in versions.items() if version}}


def _process_group() -> dict[str, int] | None:
    """`mp.spawn` puts no rank in the environment."""
    group = loaded("torch.distributed.distributed_c10d", "GroupMember").WORLD
    return {"rank": group.rank(), "size": group.size()}


def _as_json(part: Any) -> str:
    """The program may not have imported json."""
    if dumps := loaded("json", "dumps"):
        return str(dumps(part))
    if type(part) is dict:
        return "{" + ",".join(f"{_as_json(key)}: {_as_json(value)}" for key, value in part.items()) + "}"
    if type(part) is list:
        return "[" + ",".join(map(_as_json, part)) + "]"
    if type(part) is str:
        return '"' + "".join(f"\\u{ord(each):04x}" if each < " " or each in '"\\' else each for each in part) + '"'
    return str(part).lower()


def _write_parts(path: bytes) -> None:
    with open(path, "wb", buffering=0) as out:

        def add(name: str, gather: Callable[..., Any], *args: Any) -> None:
            if (part := attempt(gather, *args)) is not None:
                out.write(_as_json({name: part}).encode() + b"\n")

        add("versions", _versions)
        add("processGroup", _process_group)
        kinds = [loaded(*kind) for kind in KINDS if loaded(*kind)]
        objects = (attempt(instances_of, kinds) or []) if kinds else []
        add("tensors", _tensors, objects)
        add("tritonKernels", _triton_kernels, objects)
        add("gradients", gradients.read)
        add("modules", training.module_paths, objects)
        add("inductorGraphs", compiled_graphs.inductor_graphs, objects)
        add("tracedGraphs", compiled_graphs.traced_graphs, objects)
        add("tritonSources", compiled_graphs.triton_sources, objects)
        add("numbaKernels", arrays.numba_kernels, objects)
        add("arrays", arrays.live_arrays, objects)
        optimizer = attempt(training.sole_optimizer, objects)
        # Last, and with nothing held: the thread that met the fault may have the allocator's lock.
        del objects
        add("allocator", _allocator)
        if optimizer:
            add("optimizer", training.optimizer_steps, optimizer)


def write(path: bytes, dying: bool) -> None:
    was_collecting = gc.isenabled()
    gc.disable()  # a collection would run the program's finalisers here, and they may wait on the GPU
    try:
        if dying:
            gc.unfreeze()
        _write_parts(path)
    finally:
        if was_collecting and not dying:
            gc.enable()
    # The abort would lose what the program has printed but not yet flushed.
    for stream in (sys.stdout, sys.stderr) if dying else ():
        attempt(lambda each: each.flush(), stream)
