"""`run --nan`: notes operators while the numbers are finite, and runs them again to find the first that was not."""

from __future__ import annotations

from typing import Any

from ..imports import after_import


def _start(torch: Any) -> None:
    from ..outbox import Outbox

    outbox = Outbox("FAULTSCENE_NAN_SETTINGS")
    try:
        if torch.__version__ < (2, 5):
            return outbox.tell("--nan is off: it needs PyTorch 2.5 or later")
        from . import watch

        watch.start(outbox)
    except Exception as error:
        outbox.tell(f"--nan is off: it does not support this PyTorch: {error!r}")


def install() -> None:
    after_import("torch", _start)
