"""Says who holds the device's memory, once an out-of-memory error has ended the program, or a test or a cell.

Until then nothing runs. The error's traceback keeps each frame's variables alive, so little has been freed by then.
"""

from __future__ import annotations

import sys

from ..imports import after_import

TYPE_CHECKING = False  # importing typing would slow the start of every Python process
if TYPE_CHECKING:
    from typing import Any

_CHAINED = 8
_seen: set[int] = set()


def save(error: BaseException | None) -> None:
    """If `error` is PyTorch's, or was raised while that was being handled."""
    try:
        for _ in range(_CHAINED):
            if error is None:
                return
            text = error.args[0] if isinstance(error, RuntimeError) and error.args else None
            if type(text) is str and text[:60].partition(" ")[2].startswith("out of memory. Tried to allocate"):
                if hash((id(error), text)) not in _seen:
                    _seen.add(hash((id(error), text)))
                    from . import record

                    record.post(error, text)
                return
            error = error.__cause__ or error.__context__
    except Exception:
        pass  # the log's finding stands


class _Exit:
    """A handler that calls `sys.exit`, as `mp.spawn`'s does, drops the traceback before anything else could see it."""

    def __init__(self, real: Any) -> None:
        self.__wrapped__ = real
        self.__name__ = self.__qualname__ = "exit"
        self.__module__, self.__doc__ = "sys", real.__doc__

    def __reduce__(self) -> str:
        return "exit"

    def __call__(self, *status: Any) -> Any:
        if status and status[0]:
            save(sys.exc_info()[1])
        try:
            self.__wrapped__(*status)
        except BaseException as error:
            error.__traceback__ = None
            raise


def _watch(_torch: Any) -> None:
    import atexit

    # Python keeps an uncaught exception there, whichever `excepthook` has shown it.
    atexit.register(lambda: save(getattr(sys, "last_value", None)))
    sys.exit = _Exit(sys.exit)


def install() -> None:
    after_import("torch", _watch)
