"""Gives a CPU build of PyTorch a CUDA allocator, under its own `torch.cuda`, and calls every tensor a CUDA one.

It behaves as the native allocator of 2.10 does: the ring keeps its entries and cursor until history is disabled, each
snapshot is itself an entry, and the annotation callback stays with the thread that first enabled it.
"""

import contextlib
import os
import sys
import threading
import time
import traceback

BACKEND = os.environ.get("STANDIN_BACKEND", "native")


class Ring:
    def __init__(self):
        self.entries, self.cursor, self.capacity = [], 0, 1

    def add(self, **entry):
        entry["time_us"] = time.time_ns() // 1000
        if len(self.entries) < self.capacity:
            self.entries.append(entry)
        else:
            self.entries[self.cursor] = entry
            self.cursor = 0 if self.cursor + 1 == self.capacity else self.cursor + 1

    def read(self):
        return [dict(entry) for entry in self.entries[self.cursor :] + self.entries[: self.cursor]]


class Allocator:
    def __init__(self):
        self.trace, self.annotations = Ring(), Ring()
        self.enabled = self.with_frames = False
        self.annotated_thread = None
        self.sizes = {}

    def note(self, action, address, size):
        if self.enabled:
            frames = [{"name": frame.f_code.co_name} for frame, _ in traceback.walk_stack(None)]
            self.trace.add(action=action, addr=address, size=size, **({"frames": frames} if self.with_frames else {}))

    def switch(self, enabled, with_frames, capacity, clear, everywhere):
        self.is_enabled()
        self.enabled, self.with_frames, self.annotations = enabled, with_frames, Ring()
        if not enabled or clear:
            self.trace = Ring()
        self.trace.capacity = self.annotations.capacity = capacity
        chosen = "all" if everywhere else threading.get_ident()
        self.annotated_thread = (self.annotated_thread or chosen) if enabled else None

    def is_enabled(self):
        if BACKEND != "native":
            raise RuntimeError(f"{BACKEND} does not yet support recordHistory")
        return self.enabled

    def record(self, enabled, context, _stacks, capacity, clear, _compile_context, everywhere):
        if enabled not in (None, "state", "all"):
            raise RuntimeError("expected state to be 'state', 'all', or None")
        self.switch(bool(enabled), context in ("alloc", "all"), capacity if enabled == "all" else 1, clear, everywhere)

    def record_legacy(self, enabled, _context, capacity, with_frames, _cpp, clear, _compile_context, everywhere):
        self.switch(enabled, with_frames, capacity, clear, everywhere)

    def snapshot(self, _pool):
        self.is_enabled()
        trace = self.trace.read()
        self.note("snapshot", 0, sum(self.sizes.values()))
        blocks = [
            {"size": 1 << 20, "requested_size": size, "state": "active_allocated"} for size in self.sizes.values()
        ]
        segments = [{"address": 0, "total_size": 1 << 30, "frames": [], "blocks": blocks}]
        return {"segments": segments, "device_traces": [trace], "external_annotations": self.annotations.read()}

    def allocate(self, size, _stream):
        address = len(self.sizes) << 20
        self.sizes[address] = size
        self.note("alloc", address, size)
        return address

    def free(self, address):
        size = self.sizes.pop(address)
        self.note("free_requested", address, size)
        self.note("free_completed", address, size)

    @contextlib.contextmanager
    def record_function(self, name):
        annotates = self.annotated_thread in ("all", threading.get_ident())
        for stage in ("START", "END"):
            if annotates:
                self.annotations.add(name=name, stage=stage)
            if stage == "START":
                yield


def function(name, body):
    def builtin(*args):
        return body(*args)

    builtin.__module__, builtin.__name__, builtin.__qualname__ = "torch._C", name, name
    return builtin


class Installer:
    allocator = Allocator()

    def find_spec(self, name, _path, _target=None):
        if name != "torch.cuda":
            return
        allocator = self.allocator
        for key, body in {
            "_cuda_init": self.initialise,
            "_cuda_getDeviceCount": lambda: 0,
            "_cuda_getCurrentRawStream": lambda _: 0,
            "_cuda_getAllocatorBackend": lambda: BACKEND,
            "_cuda_isHistoryEnabled": allocator.is_enabled,
            "_cuda_record_memory_history": allocator.record,
            "_cuda_record_memory_history_legacy": allocator.record_legacy,
            "_cuda_memorySnapshot": allocator.snapshot,
            "_cuda_cudaCachingAllocator_raw_alloc": allocator.allocate,
            "_cuda_cudaCachingAllocator_raw_delete": allocator.free,
        }.items():
            setattr(sys.modules["torch._C"], key, function(key, body))
        sys.modules["torch._C"]._cudart = object()

    def initialise(self):
        torch = sys.modules["torch"]
        torch.cuda.device = lambda _: contextlib.nullcontext()
        torch.profiler.record_function = self.allocator.record_function
        torch.Tensor.is_cuda = property(lambda _: True)


sys.meta_path.insert(1, Installer())
