"""Writes one JSON line for each part of the inventory, so that a part that fails or stalls costs only itself."""

from __future__ import annotations

import contextlib
import gc
import json
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from .names import names_of

MOST_TENSORS = 200_000


def _instances(objects: list[Any], module: str, name: str) -> list[Any]:
    kind = getattr(sys.modules.get(module), name, None)
    # isinstance would ask each object for its __class__, which runs the code of lazy proxies.
    return [item for item in objects if issubclass(type(item), kind)] if isinstance(kind, type) else []


def _describe(tensor: Any) -> dict[str, Any] | None:
    try:
        if not tensor.is_cuda or tensor.is_nested or str(tensor.layout) != "torch.strided" or not tensor.numel():
            return None
        return {
            "address": hex(tensor.data_ptr()),
            "dtype": str(tensor.dtype).removeprefix("torch."),
            "elementBytes": tensor.element_size(),
            "shape": [int(size) for size in tensor.shape],
            "strides": [int(stride) for stride in tensor.stride()],
            "view": tensor._base is not None,
        }
    except Exception:
        return None  # a fake or wrapper tensor, with no memory of its own


def _with_relatives(tensors: list[Any]) -> Iterator[tuple[Any, Any, str]]:
    """Each tensor, and those that only C++ holds for it: (tensor, the one it is named after, the name's suffix)."""
    for tensor in tensors:
        yield tensor, tensor, ""
        with contextlib.suppress(Exception):
            if tensor._base is not None:
                yield tensor._base, tensor._base, ""
            if tensor.is_leaf and tensor.grad is not None:
                yield tensor.grad, tensor, ".grad"


def _tensors(objects: list[Any]) -> list[dict[str, Any]]:
    tensors = _instances(objects, "torch", "Tensor")[:MOST_TENSORS]
    if not tensors:
        return []
    names = names_of({id(tensor) for tensor in tensors})
    found: dict[int, tuple[Any, dict[str, Any]]] = {}  # holds each tensor, so that its id stays its own
    with sys.modules["torch"]._C.DisableTorchFunction(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for tensor, namesake, suffix in _with_relatives(tensors):
            facts = found[id(tensor)][1] if id(tensor) in found else _describe(tensor)
            if facts is None:
                continue
            if id(namesake) in names:
                facts.setdefault("name", names[id(namesake)] + suffix)
            found[id(tensor)] = (tensor, facts)
    return [facts for _, facts in found.values()]


def _declared(signature: dict[Any, Any], constants: Any) -> list[dict[str, str]] | None:
    """Constants are compiled in. Older Tritons list them in the signature under their own type."""
    passed = [(name, kind) for name, kind in signature.items() if kind != "constexpr" and name not in constants]
    plain = all(isinstance(name, str) and isinstance(kind, str) for name, kind in passed)
    return [{"name": name, "type": kind} for name, kind in passed] if plain else None


def _triton_kernels(objects: list[Any]) -> list[dict[str, Any]]:
    kernels = []
    for kernel in _instances(objects, "triton.compiler.compiler", "CompiledKernel"):
        with contextlib.suppress(Exception):
            fields = vars(kernel)  # attribute access may load the kernel onto the GPU
            parameters = _declared(fields["src"].signature, fields["src"].constants)
            kernels.append(
                {"symbol": fields["name"], "handle": hex(fields.get("function") or 0), "parameters": parameters}
            )
    # Inductor may launch a kernel itself, and keep no CompiledKernel.
    for tuner in _instances(objects, "torch._inductor.runtime.triton_heuristics", "CachingAutotuner"):
        with contextlib.suppress(Exception):
            parameters = _declared(tuner.triton_meta["signature"], tuner.triton_meta.get("constants", ()))
            kernels.append({"symbol": tuner.inductor_meta["kernel_name"], "handle": "0x0", "parameters": parameters})
    return [kernel for kernel in kernels if kernel["parameters"] is not None]


def _allocator(traced_since: int | None, trace_entries: int) -> dict[str, Any] | None:
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return None
    snapshot = torch.cuda.memory._snapshot()
    blocks, graph_pools, events = [], [], []
    for segment in snapshot["segments"]:
        if any(segment.get("segment_pool_id", ())):
            graph_pools.append({"address": hex(segment["address"]), "bytes": segment["total_size"]})
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                blocks.append({"address": hex(address), "bytes": block["requested_size"]})
            address += block["size"]
    for trace in snapshot["device_traces"]:
        if trace and (traced_since is None or len(trace) >= trace_entries):
            traced_since = max(traced_since or 0, trace[0]["time_us"] * 1000)  # older events are lost
        for event in trace:
            if event["action"] in ("alloc", "free_requested"):
                freed = event["action"] != "alloc"
                events.append(
                    {
                        "address": hex(event["addr"]),
                        "bytes": event["size"],
                        "time": str(event["time_us"] * 1000),
                        "freed": freed,
                    }
                )
    since = {} if traced_since is None or not events else {"tracedSince": str(traced_since)}
    return {"blocks": blocks, "graphPools": graph_pools, "events": events, **since}


def _versions() -> dict[str, str]:
    modules = {name: sys.modules.get(name) for name in ("torch", "triton", "jax", "cupy", "vllm", "sglang")}
    versions = {name: vars(module).get("__version__") for name, module in modules.items() if module}
    return {"python": sys.version.split()[0], **{name: str(version) for name, version in versions.items() if version}}


def write(path: bytes, dying: bool, traced_since: int | None, trace_entries: int) -> None:
    if dying:
        gc.unfreeze()  # servers freeze their heap, which hides weights and caches
        gc.disable()  # a collection would free tensors, and wait on the GPU
    objects = gc.get_objects()
    parts: dict[str, Callable[[], Any]] = {
        "versions": _versions,
        "tensors": lambda: _tensors(objects),
        "tritonKernels": lambda: _triton_kernels(objects),
        "allocator": lambda: _allocator(traced_since, trace_entries),
    }
    with open(path, "w") as out:
        for name, gather in parts.items():
            with contextlib.suppress(Exception):
                if (part := gather()) is not None:
                    print(json.dumps({name: part}), file=out, flush=True)
    # The abort would lose what the program has printed but not yet flushed.
    for stream in (sys.stdout, sys.stderr) if dying else ():
        with contextlib.suppress(Exception):
            stream.flush()
