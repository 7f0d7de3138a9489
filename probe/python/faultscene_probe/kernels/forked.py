"""Runs a function in a forked process, so that nothing that it changes, prints or crashes reaches the program."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import select
import signal
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .patching import root_cause


def _child(work: Callable[[], dict[str, Any]], who: str, seconds: int) -> dict[str, Any]:
    try:
        gc.freeze()  # the program's garbage may hold device memory, which this process must not free
        silence = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(silence, descriptor)
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM, signal.SIGSEGV, signal.SIGABRT):
            signal.signal(number, signal.SIG_DFL)
        signal.alarm(seconds + 1)  # in case the program is killed meanwhile
        warnings.simplefilter("ignore")
        np.seterr(all="ignore")
        torch.set_num_threads(1)  # the parent's thread pool did not come along
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            return work()
    except BaseException as error:
        cause = root_cause(error)
        return {"error": f"{who} raised {type(cause).__name__}: {cause}"[:300]}


def call(work: Callable[[], dict[str, Any]], who: str, seconds: int) -> dict[str, Any]:
    """What `work` returns, or an `error` that says what became of `who`."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about forking beside threads
                pid = os.fork()
            if pid == 0:
                try:
                    os.write(writing, json.dumps(_child(work, who, seconds)).encode())
                finally:
                    os._exit(0)
        finally:
            os.close(writing)
        try:
            waiting = select.poll()
            waiting.register(pipe, select.POLLIN)
            if not waiting.poll(seconds * 1000):
                return {"error": f"{who} took more than {seconds} s"}
            outcome: dict[str, Any] = json.loads(pipe.read() or "null") or {"error": f"{who} crashed", "crashed": True}
            return outcome
        finally:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
