"""`profile --profiler torch`: runs PyTorch's profiler from the program's first use of a GPU to its exit."""

from __future__ import annotations

import atexit
import contextlib
import os
import warnings
from typing import Any

from .imports import after_import


def _start(torch: Any) -> None:
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about profiling in cycles, which the program did not ask for
        profiler.start()
    pid = os.getpid()

    @atexit.register
    def export() -> None:
        if os.getpid() == pid:
            with contextlib.suppress(Exception):
                profiler.stop()
                profiler.export_chrome_trace(os.path.join(os.environ["FAULTSCENE_PROFILE_FOLDER"], f"{pid}.json"))


def _start_with_the_gpu(torch: Any) -> None:
    def start() -> None:
        with contextlib.suppress(Exception):
            _start(torch)

    # Starting sooner would set up CUDA in a launcher, or before the program has chosen its devices.
    torch.cuda._lazy_call(start)


def install() -> None:
    after_import("torch", _start_with_the_gpu)
