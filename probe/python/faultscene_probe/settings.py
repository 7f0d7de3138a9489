"""What `run` asked of the Triton and PyTorch options, and the way back for a line to the user."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import json
import os
import tempfile
import time
from typing import Any


@functools.cache
def settings() -> dict[str, Any]:
    found: dict[str, Any] = json.loads(os.environ["FAULTSCENE_TRITON_SETTINGS"])
    return found


def is_named(option: str, name: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern.strip()) for pattern in settings().get(option, "").split(","))


def identity() -> dict[str, str]:
    """The launcher's variables that give rank and job."""
    return {name: os.environ[name] for name in settings()["identityVariables"] if name in os.environ}


@functools.cache
def tell(text: str) -> None:
    """`run` shows it when the program has ended."""
    with contextlib.suppress(OSError):
        descriptor, path = tempfile.mkstemp(prefix=f"{time.time_ns()}-", dir=settings()["folder"])
        with open(descriptor, "w", encoding="utf-8") as out:
            out.write(text)
        os.rename(path, path + ".note")
