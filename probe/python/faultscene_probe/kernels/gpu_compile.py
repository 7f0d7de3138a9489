"""Compiles one launch for an NVIDIA or AMD GPU with Triton itself, which needs no device for that."""

from __future__ import annotations

import gc
import os
import tempfile
from typing import Any, NamedTuple

import triton
import triton.language as tl
from triton.runtime import interpreter

from ..settings import settings
from . import forked
from .patching import root_cause
from .stand_ins import devices

_LIMIT_SECONDS = 600
_MAX_THREADS = 1024
_TENSOR_MEMORY_COLUMNS = 512
# Taken as this module loads: the interpreter changes these, and does not undo all of it.
_UNPATCHED = [
    (owner, dict(vars(owner)))
    for owner in (tl, tl.core, tl.math, tl.tensor, tl.dtype, getattr(tl.core, "tensor_descriptor_base", tl.tensor))
]


class Call(NamedTuple):
    """Of a kernel, or of the autotuner around it."""

    kernel: Any
    args: Any
    kwargs: dict[str, Any]


def _leave_interpreter() -> None:
    """For good, so only in a forked process."""
    del os.environ["TRITON_INTERPRET"]
    for owner, members in _UNPATCHED:
        for name in vars(owner).keys() - members.keys():
            delattr(owner, name)
        for name, member in members.items():
            if vars(owner).get(name) is not member:
                setattr(owner, name, member)
    # Each kernel becomes a compiled one where it stands. Python allows that only between classes with one first base.
    compiled = type("JITFunction", (type("Kernel", (triton.KernelInterface,), {}), triton.JITFunction), {})
    gc.unfreeze()
    for function in [one for one in gc.get_objects() if type(one) is interpreter.InterpretedFunction]:
        plain, options = function.fn, function.kwargs if hasattr(function, "kwargs") else function.rewriter.kwargs
        vars(function).clear()
        function.__class__ = compiled
        function.__init__(plain, **options)
    gc.freeze()
    for name in list(vars(tl.tensor)):
        if isinstance(getattr(tl.standard, name, None), triton.JITFunction):
            setattr(tl.tensor, name, getattr(tl.standard, name))


def _compile(call: Call, target: dict[str, Any]) -> dict[str, Any]:
    try:
        metadata = call.kernel.run(*call.args, **{**call.kwargs, "grid": (1,), "warmup": True}).metadata
    except Exception as error:
        cause = root_cause(error)
        reason = str(getattr(cause, "error_message", None) or cause).strip()
        return {"error": f"{type(cause).__name__}: {reason}"[:600], "isRefusal": not _is_broken_tool(cause)}
    needs = [
        ("shared memory", metadata.shared, target["sharedBytes"]),
        ("threads", metadata.num_warps * target["warpSize"], _MAX_THREADS),
        ("tensor memory", getattr(metadata, "tmem_size", None) or 0, _TENSOR_MEMORY_COLUMNS),
    ]
    return {"needs": [{"resource": name, "needed": needed, "available": limit} for name, needed, limit in needs]}


def _is_broken_tool(error: BaseException) -> bool:
    """This install lacks a back end or one of its programs, which says nothing of the kernel."""
    marks = ("compatible backends", "Cannot find ", "is not defined for option 'gpu-name'")
    return isinstance(error, (OSError, ImportError, MemoryError)) or any(mark in str(error) for mark in marks)


def _fits(outcome: dict[str, Any]) -> bool:
    return "needs" in outcome and all(need["needed"] <= need["available"] for need in outcome["needs"])


def _compile_any(launch: Call, tuning: Call | None, target: dict[str, Any]) -> dict[str, Any]:
    """On a device, the autotuner passes over the configurations that do not fit."""
    outcome = _compile(launch, target)
    if _fits(outcome) or tuning is None:
        return outcome
    tuner, args, kwargs = tuning
    for config in tuner.prune_configs(kwargs):
        named = {**kwargs, **config.all_kwargs()}
        if config.pre_hook:
            config.pre_hook({**dict(zip(tuner.arg_names, args)), **named})
        other = _compile(Call(tuner.fn, args, named), target)
        if _fits(other):
            return {**other, "configuration": ", ".join(f"{name}={value}" for name, value in config.kwargs.items())}
    return outcome


def check(launch: Call, tuning: Call | None, target: dict[str, Any]) -> dict[str, Any]:
    def in_child() -> dict[str, Any]:
        # A compile that fails here is not the program's, and must leave no scene of its own.
        os.environ["FAULTSCENE_TRITON_COMPILES"] = tempfile.mkdtemp(dir=settings()["folder"])
        _leave_interpreter()
        devices.set_driver(target)
        return _compile_any(launch, tuning, target)

    return forked.call(in_child, "Triton's compiler", _LIMIT_SECONDS)
