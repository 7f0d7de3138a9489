"""Two operations that the interpreter lacks. They are methods of its builder, where the checks follow values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from triton.runtime import interpreter

Handle = interpreter.TensorHandle
Builder = interpreter.InterpreterBuilder

Builder.create_mapped = lambda _builder, data, dtype, *_sources: Handle(data, dtype)
Builder.create_rearranged = lambda _builder, move, *blocks: Handle(move(*(one.data for one in blocks)), blocks[0].dtype)


def mapped(data: Any, dtype: Any, *sources: Any) -> Any:
    """A block in which each element was worked out from the same element of `sources`."""
    return interpreter.interpreter_builder.create_mapped(data.astype(interpreter._get_np_dtype(dtype)), dtype, *sources)


def rearranged(move: Callable[..., Any], *blocks: Any) -> Any:
    """`move` takes arrays, and picks from their elements without looking at them."""
    return interpreter.interpreter_builder.create_rearranged(move, *blocks)
