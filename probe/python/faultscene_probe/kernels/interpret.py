"""`run --interpret`: the program's kernels run in Triton's interpreter, with every access checked."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import autotuner, interpreter

from ..settings import settings
from . import amend, bounds, sampling, undefined, unified_buffer, unwritten
from .fit import Fit
from .gpu_compile import Call
from .patching import around, root_cause
from .record import bind, grid_of, tensors_in
from .repeats import Repeats
from .stand_ins import ascend, devices, timing
from .stand_ins.compiled import CompiledKernel
from .watch import OutOfBounds, Watch, is_first

# What a benchmark computes is seldom looked at, and its sizes are the largest.
_BENCHMARK_SECONDS = 0.2
_MANY_PROGRAMS = 1024

_repeats = Repeats()
_tuning: list[Call] = []
_any_sampled = False


def _start_watch(original: Any, executor: Any, *args: Any) -> Any:
    assert sampling.current is not None
    host_args, host_kwargs = copies = original(executor, *args)
    watch = Watch(executor.fn, bind(executor.fn, host_args, host_kwargs), sampling.current)
    bounds.watch = undefined.listener = watch
    if _any_sampled:
        watch.seen["afterSampling"] = True
    return copies


def _report(watch: Watch, kernel: Any) -> None:
    global _any_sampled
    schedule = watch.schedule
    if schedule.sampled:
        _any_sampled |= not timing.is_benchmarking
        watch.seen.update(programs=schedule.finished, sampled="benchmark" if timing.is_benchmarking else "launch")
    watch.finish()
    if is_first(kernel.fn, "ran", watch.seen.get("sampled")):
        watch.publish()


def _interpret(original: Any, launch: Call, grid: tuple[int, ...]) -> bool:
    """Returns whether all that it did was to read and write its own tensors."""
    seconds = settings().get("sampleSeconds", math.inf)
    if timing.is_benchmarking:
        seconds = min(seconds, _BENCHMARK_SECONDS)
    sampling.current = sampling.Schedule(grid, seconds, unified_buffer.after_program)
    try:
        with np.errstate(all="ignore"):  # lanes that are masked out later often hold infinities
            original(launch.kernel, *launch.args, grid=grid, warmup=False, **launch.kwargs)
        assert isinstance(bounds.watch, Watch)
        _report(bounds.watch, launch.kernel)
        return not bounds.watch.seen.keys() & {"prints", "rawAddresses", "sampled"}
    except Exception as error:
        cause = root_cause(error)
        if isinstance(bounds.watch, Watch):
            bounds.watch.abandon()
            if not isinstance(cause, OutOfBounds):
                bounds.watch.publish(error=f"the interpreter raised {type(cause).__name__}: {cause}"[:300])
        if not isinstance(cause, OutOfBounds):
            raise
        # The report has the kernel's stack, and the interpreter's sixty lines would only hide it.
        raise IndexError(str(cause)) from None
    finally:
        bounds.watch = undefined.listener = sampling.current = None


def _run(original: Any, kernel: Any, /, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> Any:
    arguments = bind(kernel.fn, args, kwargs)
    compiled = CompiledKernel(kernel, {name: value for name, value in kwargs.items() if name not in arguments})
    if warmup:
        return compiled
    launch, grid = Call(kernel, args, kwargs), grid_of(grid, arguments)
    with torch._C.DisableTorchFunction():  # what the checks do with a tensor is no use of it
        if _repeats.can_skip(kernel.fn, grid, arguments):
            return compiled
        fit, ran, started = Fit(launch, _tuning[-1] if _tuning else None, arguments, grid), False, time.thread_time()
        try:
            is_pure, ran = _interpret(original, launch, grid), True
            _repeats.ran(list(tensors_in(arguments).values()), time.thread_time() - started, is_pure)
        finally:
            fit.finish(ran)
    return compiled


def _tune(original: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    _tuning[:] = [Call(tuner, args, kwargs)] if len(tuner.configs) > 1 else []
    try:
        return original(tuner, *args, **kwargs)
    finally:
        _tuning.clear()


def _cost_of_configuration(_original: Any, tuner: Any, /, *_args: Any, config: Any, **named: Any) -> list[float]:
    """Timing the interpreter means nothing. The first configuration wins, unless another has far fewer programs."""
    programs = _MANY_PROGRAMS
    with contextlib.suppress(Exception):
        programs = max(programs, math.prod(grid_of(named["grid"], {**tuner.nargs, **named, **config.all_kwargs()})))
    return [programs] * 3


def _print_in_full(original: Any, builder: Any, prefix: str, as_hex: bool, values: list[Any], *rest: Any) -> None:
    """The interpreter shortens long arrays, does not tell operands apart, and has no hexadecimal for floats."""
    if bounds.watch:
        bounds.watch.seen["prints"] = True
    for number, value in enumerate(values):
        label = f"{prefix} (operand {number})" if len(values) > 1 else prefix
        if as_hex:
            width = value.dtype.primitive_bitwidth
            bits = builder.create_bitcast(value, tl.dtype(f"uint{width}")) if width > 1 else value
            value = interpreter.TensorHandle(bits.data.astype(np.uint64), tl.uint64)
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            original(builder, label, as_hex, [value], *rest)


def start() -> None:
    amend.install()
    for part in (sampling, undefined, unified_buffer, timing, devices, unwritten, ascend):
        part.install()
    around(interpreter.InterpretedFunction, "run", _run)
    around(interpreter.GridExecutor, "_init_args_hst", _start_watch)
    around(interpreter.InterpreterBuilder, "create_print", _print_in_full)
    around(autotuner.Autotuner, "run", _tune)
    around(autotuner.Autotuner, "_bench", _cost_of_configuration)
