"""`run --interpret`: the program's kernels run in Triton's interpreter, with every access checked."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import autotuner, interpreter

from . import amend, bounds, cpu_device
from .patching import around, root_cause
from .record import Record, bind, settings, tensors_in

_reported: set[tuple[str, bool]] = set()
_ran: set[str] = set()


class OutOfBounds(IndexError):
    pass


class _Watch(bounds.Watch):
    def __init__(self, function: Any, arguments: dict[str, Any]) -> None:
        tensors = tensors_in(arguments)
        super().__init__(tensors, tensors)
        self.function = function
        self.arguments = arguments

    def overran(self, overrun: dict[str, Any]) -> None:
        key = (self.function.__name__, bool(overrun.get("inStorage")))
        if key not in _reported:
            _reported.add(key)
            self.report(overrun)
        # Inside the storage that a view is part of, the access is safe to make, and the program may mean it.
        if not overrun.get("inStorage"):
            raise OutOfBounds(
                f"{self.function.__name__}: out-of-bounds {overrun['kind']} of {overrun.get('argument', 'memory')}"
            )

    def report(self, overrun: dict[str, Any] | None) -> None:
        with contextlib.suppress(Exception):
            record = Record(self.function.__name__, self.arguments)
            record.fields.update(grid=list(interpreter.interpreter_builder.grid_dim), interpreter=self.seen)
            if overrun:
                record.fields["hostStack"] = record.fields["hostStack"][len(overrun["stack"]) :]
                record.fields["interpreter"] = {**self.seen, "overrun": overrun}
                record.save("inputs", self._affordable())
            record.publish()

    def _affordable(self) -> dict[str, Any]:
        room = settings()["maxBytes"]
        kept = {}
        for name, tensor in sorted(self.tensors, key=lambda item: item[1].numel()):
            room -= tensor.numel() * tensor.element_size()
            if room >= 0:
                kept[name] = tensor
        return kept


def _start_watch(original: Any, executor: Any, *args: Any) -> Any:
    host_args, host_kwargs = copies = original(executor, *args)
    bounds.watch = _Watch(executor.fn, bind(executor.fn, host_args, host_kwargs))
    return copies


def _launch(original: Any, executor: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        with np.errstate(all="ignore"):  # lanes that are masked out later often hold infinities
            result = original(executor, *args, **kwargs)
        if isinstance(bounds.watch, _Watch) and executor.fn.__name__ not in _ran:
            _ran.add(executor.fn.__name__)
            bounds.watch.report(None)
        return result
    except Exception as error:
        cause = root_cause(error)
        if not isinstance(cause, OutOfBounds):
            if isinstance(bounds.watch, _Watch):
                bounds.watch.seen["error"] = f"the interpreter raised {type(cause).__name__}: {cause}"[:300]
                bounds.watch.report(None)
            raise
        # The report has the kernel's stack, and the interpreter's sixty lines would only hide it.
        raise IndexError(str(cause)) from None
    finally:
        bounds.watch = None


def _print_in_full(original: Any, builder: Any, prefix: str, as_hex: bool, values: list[Any], *rest: Any) -> None:
    """The interpreter shortens long arrays, does not tell operands apart, and has no hexadecimal for floats."""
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
    around(interpreter.GridExecutor, "_init_args_hst", _start_watch)
    around(interpreter.GridExecutor, "__call__", _launch)
    around(interpreter.InterpreterBuilder, "create_print", _print_in_full)
    # Timing the interpreter means nothing and needs a device. With equal times, the first configuration wins.
    around(autotuner.Autotuner, "_bench", lambda *_args, **_kwargs: [0.0, 0.0, 0.0])
    cpu_device.stand_in_if_needed()
