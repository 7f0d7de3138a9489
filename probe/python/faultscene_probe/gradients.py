"""Notes the gradients that a custom `backward` is given, where they are not contiguous. By a fault they are gone.

Autograd hands over whatever the next node made: after `sum()`, one element with strides of 0. A kernel that ignores
the strides then reads far past it.
"""

from __future__ import annotations

import sys
import time

TYPE_CHECKING = False  # importing typing would slow the start of every Python process
if TYPE_CHECKING:
    from typing import Any

# The host runs at most about a thousand launches ahead of the GPU.
KEPT = 1024
# Each is the time of the call, the time of its end, and the gradient's address, dtype, shape and strides.
_noted: list[list[Any]] = []


def _exempt_from_dynamo(torch: Any, code: Any) -> None:
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "skip_code"):
        frames.skip_code(code)
    else:
        actions = frames._FrameAction
        frames.set_code_exec_strategy(code, frames._FrameExecStrategy(actions.SKIP, actions.DEFAULT))


def watch(torch: Any) -> None:
    node = sys.modules["torch.autograd.function"].BackwardCFunction
    real, plain, is_overridden = node.apply, torch.Tensor, torch._C._has_torch_function_unary

    def apply(self: Any, *args: Any) -> Any:
        notes: Any = ()
        try:
            for given in args:
                # Under a mode of the program's, even these questions would run its code.
                if type(given) is plain and not is_overridden(given) and not given.is_contiguous():
                    notes += ([time.time_ns(), None, given.data_ptr(), given.dtype, given.shape, given.stride()],)
                    _noted.append(notes[-1])
                    del _noted[:-KEPT]
        except Exception:
            pass  # a sparse or a batched gradient has no address
        try:
            return real(self, *args)
        except BaseException as error:
            # Keeps this frame out of the program's traceback.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            for note in notes:
                note[1] = time.time_ns()

    _exempt_from_dynamo(torch, apply.__code__)
    for attribute in ("__module__", "__qualname__", "__doc__"):
        setattr(apply, attribute, getattr(real, attribute))
    node.apply = apply


def read() -> list[dict[str, Any]] | None:
    return [
        {
            "address": hex(address),
            "dtype": str(dtype).replace("torch.", ""),
            "elementBytes": dtype.itemsize,
            "shape": [int(size) for size in shape],
            "strides": [int(stride) for stride in strides],
            "view": True,
            "from": str(began),
            **({} if ended is None else {"until": str(ended)}),
        }
        for began, ended, address, dtype, shape, strides in list(_noted)
    ] or None
