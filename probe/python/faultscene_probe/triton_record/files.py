"""One process's record: PID.ring, which probe/record maps and writes, and PID.jsonl, which defines its sites."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import itertools
import json
import os
from typing import Any

from .tensors import TensorReader

_MAX_DEFINITIONS = 1 << 16
_MAX_ENDED_PROCESSES = 32


def _remove(stem: str) -> None:
    for suffix in (".jsonl", ".ring"):
        with contextlib.suppress(OSError):
            os.remove(stem + suffix)


def _prune(folder: str) -> None:
    """A test suite may start thousands of processes."""
    stems = [path[: -len(".jsonl")] for path in glob.glob(os.path.join(glob.escape(folder), "*.jsonl"))]
    ended = [stem for stem in stems if not os.path.exists(f"/proc/{os.path.basename(stem)}")]
    with contextlib.suppress(OSError):
        for stem in sorted(ended, key=lambda stem: os.path.getmtime(stem + ".jsonl"))[:-_MAX_ENDED_PROCESSES]:
            _remove(stem)


class Record:
    def __init__(self) -> None:
        settings = json.loads(os.environ["FAULTSCENE_TRITON_RECORD"])
        library = ctypes.PyDLL(settings["library"])
        library.faultscene_ring_bytes.restype = ctypes.c_size_t
        library.faultscene_ring_open.restype = ctypes.c_bool
        library.faultscene_ring_writer.restype = ctypes.py_object
        self._stem = os.path.join(settings["folder"], str(os.getpid()))
        _prune(settings["folder"])
        _remove(self._stem)
        with open(self._stem + ".ring", "w+b") as file:
            # Written out, since a full disk would answer a store into a hole with SIGBUS.
            file.write(bytes(library.faultscene_ring_bytes()))
            file.flush()
            if not library.faultscene_ring_open(file.fileno(), ctypes.py_object(TensorReader(library).describe)):
                raise OSError("the ring cannot be mapped")
        self.write = library.faultscene_ring_writer()
        self._ids = itertools.count(1)
        names = os.environ.keys() & settings["identityVariables"]
        self.define("process", variables={name: os.environ[name] for name in names})

    def define(self, kind: str, **fields: Any) -> int:
        number = next(self._ids)
        if number > _MAX_DEFINITIONS:
            raise OverflowError("too many kernels and sites")
        with open(self._stem + ".jsonl", "a", encoding="ascii") as file:
            file.write(json.dumps({"kind": kind, "id": number, **fields}) + "\n")
        return number

    def discard(self) -> None:
        """A record that has stopped would pass old launches off as the last."""
        _remove(self._stem)
