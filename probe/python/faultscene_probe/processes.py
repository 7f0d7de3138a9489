"""Tells `run` which process is which rank, and arms probe/startup/crash.c once a framework has been imported."""

from __future__ import annotations

import os
import sys

from .imports import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_FRAMEWORKS = ("torch", "jax", "tensorflow", "cupy", "mindspore", "paddle")
_SOCKET = os.environ.get("FAULTSCENE_PROCESS_SOCKET", "")


def _watch_crashes(again: bool = False) -> None:
    import ctypes

    ctypes.CDLL(None).faultscene_watch_crashes(again)


def _follow(module: Any, name: str, note: Callable[[Any], None]) -> None:
    """After each call of a function, gives `note` the caller's frame."""
    import contextlib
    import functools

    real = getattr(module, name)

    @functools.wraps(real)
    def followed(*arguments: Any, **named: Any) -> Any:
        result = real(*arguments, **named)
        with contextlib.suppress(Exception):
            note(sys._getframe(1))
        return result

    setattr(module, name, followed)


def _send(**fields: Any) -> None:
    import _socket
    import json

    link = _socket.socket(_socket.AF_UNIX)
    try:
        link.setblocking(False)
        link.connect(_SOCKET)
        link.send(json.dumps({"pid": os.getpid(), **fields}).encode(), _socket.MSG_NOSIGNAL)
    finally:
        link.close()


def _meeting_place(given: dict[str, Any]) -> str:
    store = given.get("store")
    while hasattr(store, "underlying_store"):
        store = store.underlying_store  # type: ignore[union-attr]
    if store is not None:
        return str(getattr(store, "path", None) or getattr(store, "port", ""))
    method = str(given.get("init_method")).partition("?")[0]
    return f"{os.environ.get('MASTER_ADDR')}:{os.environ.get('MASTER_PORT')}" if method == "env://" else method


def _note_group(caller: Any) -> None:
    """The first group is named before the ranks meet, where one of them may be missing already."""
    import _thread

    given = caller.f_locals
    timeout = given.get("timeout")
    fields = {"timeout": timeout.total_seconds()} if timeout else {}
    if caller.f_code.co_name == "init_process_group":
        rank, size = given["rank"], given["world_size"]
        fields["member"] = {
            "rank": rank if rank >= 0 else int(os.environ.get("RANK") or os.environ["OMPI_COMM_WORLD_RANK"]),
            "size": size if size > 0 else int(os.environ.get("WORLD_SIZE") or os.environ["OMPI_COMM_WORLD_SIZE"]),
            "place": _meeting_place(given),
            "thread": _thread.get_native_id(),
        }
    _send(backend=str(given.get("backend") or ""), **fields)


def install() -> None:
    for name in _FRAMEWORKS:
        after_import(name, lambda _: _watch_crashes())
    after_import("torch.distributed.distributed_c10d", lambda c10d: _follow(c10d, "_process_group_name", _note_group))
    # A dataloader's worker sets handlers that call no other.
    after_import(
        "torch.utils.data._utils.signal_handling",
        lambda module: _follow(module, "_set_worker_signal_handlers", lambda _: _watch_crashes(True)),
    )
