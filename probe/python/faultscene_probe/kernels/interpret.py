"""`run --interpret`: the program's kernels run in Triton's interpreter, with every access checked."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import numpy as np
from triton.runtime import autotuner, interpreter

from . import bounds, cpu_device
from .patching import around
from .record import Record, bind, settings, tensors_in

_reported: set[str] = set()
_ran: set[str] = set()


class _Watch(bounds.Watch):
    def __init__(self, function: Any, arguments: dict[str, Any]) -> None:
        super().__init__(tensors_in(arguments))
        self.function = function
        self.arguments = arguments

    def overran(self, overrun: dict[str, Any]) -> None:
        if self.function.__name__ not in _reported:
            _reported.add(self.function.__name__)
            self.report(overrun)
        # Inside the storage that a view is part of, the access is safe to make, and the program may mean it.
        if not overrun.get("inStorage"):
            raise IndexError(f"faultscene: out-of-bounds {overrun['kind']} of {overrun.get('argument', 'memory')}")

    def report(self, overrun: dict[str, Any] | None) -> None:
        with contextlib.suppress(Exception):
            record = Record(self.function, self.arguments)
            # A grid that is computed from an argument holds the interpreter's own scalars.
            sizes = interpreter.interpreter_builder.grid_dim
            grid = [int(size.handle.data.item() if hasattr(size, "handle") else size) for size in sizes]
            record.fields.update(grid=grid, interpreter=self.seen)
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
        result = original(executor, *args, **kwargs)
        if isinstance(bounds.watch, _Watch) and executor.fn.__name__ not in _ran | _reported:
            _ran.add(executor.fn.__name__)
            bounds.watch.report(None)
        return result
    finally:
        bounds.watch = None


def _print_in_full(original: Any, *args: Any) -> None:
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        original(*args)


def start() -> None:
    bounds.install()
    around(interpreter.GridExecutor, "_init_args_hst", _start_watch)
    around(interpreter.GridExecutor, "__call__", _launch)
    around(interpreter.InterpreterBuilder, "create_print", _print_in_full)
    # Timing the interpreter means nothing and needs a device. With equal times, the first configuration wins.
    around(autotuner.Autotuner, "_bench", lambda *_args, **_kwargs: [0.0, 0.0, 0.0])
    cpu_device.stand_in_if_needed()
