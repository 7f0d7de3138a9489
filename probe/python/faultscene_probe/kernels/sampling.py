"""Runs a launch's programs in order, or only a sample of them if all would take too long."""

from __future__ import annotations

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from triton.runtime import interpreter

from .patching import around

# The whole launch's time is projected once it has run this long.
_TRIAL_SECONDS = 5.0
# A program of a sample is cut short after this, and no further one starts after twice as much.
_PROGRAM_SECONDS = 1.0
_SPREAD = 64


class _OutOfTime(BaseException):
    """Passes through the interpreter, which wraps every `Exception`."""


class Schedule:
    """Seconds are of the CPU, so that a busy machine samples no sooner than an idle one."""

    def __init__(self, grid: tuple[int, ...], seconds: float, after_program: Callable[[], None]) -> None:
        self.grid = grid
        self.total = math.prod(grid)
        self.seconds = seconds
        self.after_program = after_program
        self.running = self.finished = 0
        self.sampled = False
        self._started = self._deadline = 0.0

    def check_time(self) -> None:
        now = time.thread_time()
        if now < self._deadline:
            return
        spent = now - self._started
        too_long = spent / (self.finished + 1) * self.total > self.seconds
        if self.sampled or (too_long and (2 * self.finished < self.total or spent > 2 * self.seconds)):
            raise _OutOfTime

    def run(self, program: Callable[[], Any]) -> None:
        self._started = time.thread_time()
        self._deadline = self._started + min(self.seconds, _TRIAL_SECONDS)
        try:
            for number, index in enumerate(itertools.product(*map(range, self.grid))):
                self._run_one(program, number, index)
                if self.finished < self.total:
                    self.check_time()
        except _OutOfTime:
            self._run_sample(program, number)

    def _run_one(self, program: Callable[[], Any], number: int, index: tuple[int, ...]) -> None:
        interpreter.interpreter_builder.grid_idx = index
        self.running = number
        program()
        self.after_program()
        self.finished += 1

    def _ends_first(self) -> Iterator[int]:
        corners = itertools.product(*((size - 1, 0) for size in self.grid))
        yield from (int(np.ravel_multi_index(corner, self.grid)) for corner in corners)
        for level in range(1, _SPREAD.bit_length()):
            yield from (self.total * odd >> level for odd in range(1, 1 << level, 2))

    def _run_sample(self, program: Callable[[], Any], reached: int) -> None:
        self.sampled = True
        each = min(self.seconds, _PROGRAM_SECONDS)
        end = time.thread_time() + 2 * each
        for number in dict.fromkeys(self._ends_first()):
            if number <= reached:
                continue
            if time.thread_time() > end:
                return
            self._deadline = time.thread_time() + each
            with contextlib.suppress(_OutOfTime):
                self._run_one(program, number, self.grid_index(number))

    def grid_index(self, number: int) -> tuple[int, ...]:
        return tuple(int(along) for along in np.unravel_index(number, self.grid))


current: Schedule | None = None


def check_time() -> None:
    """Called at each iteration of a kernel's loops."""
    if current is not None:
        current.check_time()


def install() -> None:
    """The interpreter is given a grid of one program, and that one runs the schedule."""
    executors: list[Any] = []

    def launch(original: Any, executor: Any, /, *args: Any, **kwargs: Any) -> Any:
        executors[:] = [executor]
        executor.grid = (1, 1, 1)
        return original(executor, *args, **kwargs)

    def start_programs(_original: Any, builder: Any, *_index: int) -> None:
        assert current is not None
        executor, schedule = executors.pop(), current
        kernel = executor.fn
        builder.set_grid_dim(*schedule.grid)
        executor.fn = lambda **arguments: schedule.run(lambda: kernel(**arguments))

    around(interpreter.GridExecutor, "__call__", launch)
    around(interpreter.InterpreterBuilder, "set_grid_idx", start_programs)
