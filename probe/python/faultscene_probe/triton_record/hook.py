"""Records from `CompiledKernel.launch_metadata`, which gets each launch's arguments and returns before the launch."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from types import FrameType
from typing import Any

from ..imports import after_import
from .files import Record
from .kernel import Kernel

_OURS = os.path.dirname(os.path.dirname(__file__))
# Most kernels of `torch.compile` are launched from here without Triton.
_INDUCTOR = "torch._inductor.runtime.triton_heuristics"


class _Learner:
    """The slow path: a new kernel, or a new line."""

    def __init__(self, triton_folder: str) -> None:
        self.kernels: dict[str, Kernel] = {}
        self._triton = triton_folder + os.sep
        self._is_off = False
        self.reset()

    def reset(self) -> None:
        self.kernels.clear()
        self._record: Record | None = None
        self._lock = threading.RLock()

    def _is_machinery(self, frame: FrameType) -> bool:
        file, name = frame.f_code.co_filename, frame.f_code.co_name
        if (
            file.startswith((self._triton, _OURS))
            or "/torch/_inductor/" in file
            or (file, name) == ("<string>", "launcher")
        ):
            return True
        # A library's own tuner or cache, which Triton calls as it would a kernel.
        return name == "run" and frame.f_back is not None and frame.f_back.f_code.co_filename.startswith(self._triton)

    def note_inductor(self, _module: Any = None) -> None:
        if self._record and not self._is_off and _INDUCTOR in sys.modules:
            self._record.define("inductor")

    def _write(self, compiled: Any, frame: FrameType, grid: Any, args: tuple[Any, ...]) -> Kernel:
        if not self._record:
            self._record = Record()
            self.note_inductor()
        depth = 0
        while frame.f_back and self._is_machinery(frame):
            frame, depth = frame.f_back, depth + 1
        kernel = self.kernels.get(compiled.hash) or Kernel(self._record, compiled, args)
        self.kernels[compiled.hash] = kernel
        kernel.write(kernel.add_site(frame, depth), grid, args)
        return kernel

    def learn(self, compiled: Any, grid: Any, args: tuple[Any, ...], unread: Any) -> bool:
        """Returns whether the record goes on."""
        with self._lock:
            with contextlib.suppress(Exception):
                if not self._is_off and not _is_probed(compiled):
                    self._write(compiled, sys._getframe(1), grid, args).unread = unread
                    return True
            self._is_off = True
            self.kernels.clear()
            if self._record:
                self._record.discard()
            return False


def _is_probed(compiled: Any) -> bool:
    """The CUDA probe sees every launch, with its whole stack."""
    return "FAULTSCENE_PROBE_SOCKET" in os.environ and compiled.metadata.target.backend == "cuda"


def _hide_from_dynamo(trace_rules: Any) -> None:
    """Under `torch.compile`, Dynamo would try to compile our frames, since they hold tensors."""
    trace_rules.add(__package__)


def start(compiler: Any) -> None:
    original = compiler.CompiledKernel.launch_metadata
    if original.__code__.co_varnames[:4] != ("self", "grid", "stream", "args"):
        return
    learner = _Learner(os.path.dirname(os.path.dirname(compiler.__file__)))
    kernels, getframe = learner.kernels, sys._getframe
    # Since Triton 3.5 the original builds an object for the hooks even when there are none. Reusing it pays for much
    # of the record. With a hook, or a hook of another kind, every call goes to the original.
    runtime: Any = getattr(getattr(compiler, "knobs", None), "runtime", None)
    enter: Any = getattr(runtime, "launch_enter_hook", None)
    leave: Any = getattr(runtime, "launch_exit_hook", None)
    may_reuse = (
        hasattr(enter, "calls") and hasattr(leave, "calls") and original.__code__.co_filename == compiler.__file__
    )

    @functools.wraps(original)
    def launch_metadata(self: Any, grid: Any, stream: Any, *args: Any) -> Any:
        is_unread = (
            may_reuse
            and runtime.launch_enter_hook is enter
            and runtime.launch_exit_hook is leave
            and not (enter.calls or leave.calls)
        )
        try:
            kernel: Any = kernels[self.hash]
            metadata = kernel.unread if is_unread and self.function else None
        except Exception:
            kernel = metadata = None
        if metadata is None:
            try:
                metadata = original(self, grid, stream, *args)
            except BaseException as error:
                # Loading the kernel may fail, and that traceback is not to show us.
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise
        try:
            frame = getframe(kernel.depth)
            kernel.write(kernel.sites[frame.f_lasti][id(frame.f_code)], grid, args)
            return metadata
        except Exception:
            pass
        # One with extras holds the arguments.
        unread = metadata if is_unread and getattr(metadata, "extras", None) == [] else None
        if not learner.learn(self, grid, args, unread) and compiler.CompiledKernel.launch_metadata is launch_metadata:
            compiler.CompiledKernel.launch_metadata = original
        return metadata

    compiler.CompiledKernel.launch_metadata = launch_metadata
    os.register_at_fork(after_in_child=learner.reset)
    after_import(_INDUCTOR, learner.note_inductor)
    after_import("torch._dynamo.trace_rules", _hide_from_dynamo)
