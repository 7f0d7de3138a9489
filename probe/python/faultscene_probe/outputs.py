"""`run --save-outputs`: saves what each module and each Triton launch gives, in the order in which they end."""

from __future__ import annotations

import collections
import contextlib
import hashlib
import json
import os
import re
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .module_names import ModuleNames
from .settings import identity, is_named, settings, tell
from .tensor_files import can_copy, element_bytes, host_copy, tensors_in, write_safetensors

# Whatever the dtype, so that a run in bfloat16 stops where one in float32 does.
_BYTES_PER_ELEMENT = 4
_MAX_TENSORS = 20_000


class _Recording:
    """One process's folder. `run` names it after the rank at the end."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.folder = os.path.join(settings()["outputsFolder"], f"process-{time.time_ns()}-{self.pid}")
        self.calls: collections.Counter[str] = collections.Counter()
        self.is_full = False
        self._room = settings()["maxBytes"]
        self._digests: set[bytes] = set()
        self._count = 0
        self._lock = threading.Lock()

    def next_call(self, name: str) -> str:
        self.calls[name] += 1
        return f"{name}/{self.calls[name]}"

    def add(self, call: str, label: str, tensor: Any, is_input: bool = False) -> None:
        if self.is_full or tensor.numel() == 0 or not can_copy(tensor):
            return
        name = "/".join(_file_name(part) for part in (*call.split("/"), label))
        copy = host_copy(torch.view_as_real(tensor) if tensor.is_complex() else tensor)
        digest = hashlib.sha256(element_bytes(copy)).digest()
        with self._lock:
            # An input is of interest only where code between two modules has made it.
            if not (is_input and digest in self._digests) and self._has_room(name, copy):
                self._digests.add(digest)
                self._write(name, copy, is_input)

    def _has_room(self, name: str, tensor: Any) -> bool:
        self._room -= tensor.numel() * _BYTES_PER_ELEMENT
        self._count += 1
        self.is_full = self._room < 0 or self._count > _MAX_TENSORS
        if self.is_full:
            limit = "--max-size; raise that" if self._room < 0 else f"{_MAX_TENSORS} tensors; shorten the run"
            tell(f"--save-outputs stopped before `{name}`, at {limit}, or name fewer modules.")
        return not self.is_full

    def _write(self, name: str, tensor: Any, is_input: bool) -> None:
        path = os.path.join(self.folder, name + ".safetensors")
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if self._count == 1:
                with open(os.path.join(self.folder, ".identity.json"), "w") as out:
                    json.dump(identity(), out)
            write_safetensors(path, {os.path.basename(name): tensor})
            with open(os.path.join(self.folder, "order.jsonl"), "a") as order:
                order.write(json.dumps({"name": name, **({"input": True} if is_input else {})}) + "\n")
        except OSError as error:
            self.is_full = True
            tell(f"--save-outputs stopped before `{name}`: {error.strerror}.")
            os.remove(path)


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.~+=-]+|^\.", "_", name)[-200:]


class _Running(threading.local):
    def __init__(self) -> None:
        # Each module that this thread is inside, its name, and its call's name if it is saved.
        self.modules: list[tuple[Any, str, str | None]] = []


_names = ModuleNames()
_running = _Running()
_recordings: list[_Recording] = []
_written_arguments: dict[Any, set[str]] = collections.defaultdict(set)


def _recording() -> _Recording:
    if not _recordings or _recordings[0].pid != os.getpid():
        _recordings[:] = [_Recording()]
    return _recordings[0]


def _add_all(call: str, value: Any, label: str) -> None:
    for name, tensor in tensors_in(value, label):
        with contextlib.suppress(Exception), torch._C.DisableTorchFunction(), torch.no_grad():
            _recording().add(call, name, tensor, is_input=label == "input")


def _before_module(module: Any, args: Any) -> None:
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or _recording().is_full:
        return
    with contextlib.suppress(Exception):
        name = _names.of(module, _running.modules[-1][1] if _running.modules else None)
        is_wanted = is_named("outputs", name) or is_named("outputs", name.partition(".")[2])
        # A wrapper, such as DistributedDataParallel, has the name of what it wraps.
        is_wrapped = bool(_running.modules) and _running.modules[-1][1] == name
        call = _recording().next_call(name) if is_wanted and not is_wrapped else None
        _running.modules.append((module, name, call))
        if call:
            _add_all(call, args[0] if len(args) == 1 else args, "input")


def _after_module(module: Any, _args: Any, output: Any) -> None:
    if not torch.compiler.is_compiling() and _running.modules and _running.modules[-1][0] is module:
        call = _running.modules.pop()[2]
        if call:
            _add_all(call, output, "output")


def on_launch(launch: Any) -> Callable[[], None] | None:
    module, call = _running.modules[-1][1:] if _running.modules else (None, None)
    if _recording().is_full or not (call or is_named("outputs", launch.name)):
        return None
    name = _recording().next_call(f"{module}/{launch.name}" if module else launch.name)
    tensors = {label: one for label, one in launch.tensors.items() if not isinstance(one, torch.nn.Parameter)}
    # A later launch may get memory that already holds its result.
    written = _written_arguments[launch.key]
    before = {label: element_bytes(tensor) for label, tensor in tensors.items() if label not in written}

    def after() -> None:
        written.update(label for label in before if not np.array_equal(before[label], element_bytes(tensors[label])))
        for label, tensor in tensors.items():
            if label in written:
                _recording().add(name, label, tensor)

    return after


def start() -> None:
    hooks = torch.nn.modules.module
    hooks.register_module_module_registration_hook(_names.on_registration)
    hooks.register_module_forward_pre_hook(_before_module)
    hooks.register_module_forward_hook(_after_module, always_call=True)
    warnings.filterwarnings("ignore", r"Using `?torch\.compile\(module\)`? when there are global hooks")
