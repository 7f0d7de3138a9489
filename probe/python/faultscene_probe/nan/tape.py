"""Notes the operators that a thread calls, with their lines and arguments, but reads and keeps none of their results.

It is a kernel for each operator under a dispatch key that PyTorch leaves unused, above autograd and autocast. Unlike a
dispatch or function mode, that turns off no fast path, and so changes no result.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import ref

import torch

# What came from outside the tape is kept alive for a replay, up to this much. The rest serves only while it lives.
HELD_BYTES = 64 << 20
MOST_CALLS = 50_000
MOST_FRAMES = 64

KEY = torch._C._parse_dispatch_key("TESTING_ONLY_GenericMode")
set_excluded = torch._C._dispatch_tls_set_dispatch_key_excluded
PLAIN = frozenset((torch.Tensor, torch.nn.Parameter))
_CONSTANTS = frozenset(
    (int, float, bool, complex, str, type(None), torch.dtype, torch.device, torch.layout, torch.memory_format)
)
# PyTorch makes tensor subclasses from the results of these, which fails once Python has seen them.
_UNSEEN = ("aten::detach", "aten::alias")
# Memory from these is filled by code that is no operator: Python's lists, NumPy, Triton, an extension.
_FILLED_ELSEWHERE = ("aten::empty", "aten::new_empty", "aten::lift_fresh")
_GLOBAL_STATE = ("aten::set_", "aten::resize", "aten::record_stream", "aten::_amp_", "aten::_assert", "aten::_print")


class Operator:
    def __init__(self, name: str) -> None:
        space, _, full = name.partition("::")
        self.name, _, overload = full.partition(".")
        self.overload = getattr(getattr(getattr(torch.ops, space), self.name), overload or "default")
        self.is_collective = space != "aten"
        self.is_replayed = not self.is_collective and not name.startswith(_FILLED_ELSEWHERE + _GLOBAL_STATE)
        self.is_random = torch.Tag.nondeterministic_seeded in self.overload.tags
        # It wraps memory that holds the program's data: a list's, NumPy's, or a loader's worker's.
        self.takes_data = self.name in ("lift_fresh", "set_")
        self.writes = self.overload._schema.is_mutable


class Call(NamedTuple):
    operator: Operator
    #: With a weak reference for each tensor. None where the call cannot be made again.
    arguments: tuple[list[Any], dict[str, Any]] | None
    result: Any
    #: Code objects and offsets in turn, innermost first.
    stack: list[Any]
    modules: tuple[ref[Any], ...]
    with_grad: bool
    autocast: list[tuple[str, Any]] | None
    random_state: tuple[Any, Any] | None


class Tape:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        # By the id of a tensor's weak reference, of which Python keeps one for each object.
        self.known: dict[int, ref[Any]] = {}
        self.held: dict[int, Any] = {}
        self.room = HELD_BYTES
        #: Written in place, with no copy of what they held before.
        self.rewritten: set[int] = set()
        self._is_copied: dict[int, bool] = {}

    def refer(self, values: Any) -> list[Any]:
        """Raises TypeError for what a replay must not touch, such as a tensor subclass that talks to other ranks."""
        found: list[Any] = []
        for value in values:
            kind = type(value)
            if kind in PLAIN:
                reference = ref(value)
                if id(reference) not in self.known:
                    self.known[id(reference)] = reference
                    if kind is torch.Tensor:
                        self._hold(reference, value, is_data=True)
                found.append(reference)
            elif kind in _CONSTANTS:
                found.append(value)
            elif kind is list:
                found.append(self.refer(value))
            else:
                raise TypeError
        return found

    def name_result(self, value: Any, is_held: bool, is_data: bool = False) -> Any:
        kind = type(value)
        if kind in PLAIN:
            reference = ref(value)
            self.known[id(reference)] = reference
            if is_held:
                self._hold(reference, value, is_data)
            return reference
        return [self.name_result(item, is_held) for item in value] if kind is list or kind is tuple else None

    def _hold(self, reference: ref[Any], tensor: Any, is_data: bool) -> None:
        self.held.pop(id(reference), None)
        # Some tensors have no storage.
        with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
            size = tensor.untyped_storage().nbytes()
            if size <= self.room:
                self.held[id(reference)] = tensor.data
                self.room -= size
                if is_data:
                    self._is_copied[id(reference)] = False

    def copy_before_write(self, target: Any) -> None:
        if type(target) is torch.Tensor:
            with torch._C.DisableTorchFunction():
                key = id(ref(target if target._base is None else target._base))
                if key not in self._is_copied:
                    self.rewritten.add(key)
                elif not self._is_copied[key]:
                    self.held[key], self._is_copied[key] = self.held[key].clone(), True

    def live_tensors(self) -> list[Any]:
        return [tensor for reference in self.known.values() if (tensor := reference()) is not None]


class _Thread(threading.local):
    def __init__(self) -> None:
        self.tape = Tape()
        self.modules: tuple[ref[Any], ...] = ()


thread = _Thread()


def cut() -> None:
    thread.tape = Tape()


def set_recording(is_on: bool) -> None:
    """For this thread."""
    torch._C._dispatch_tls_set_dispatch_key_included(KEY, is_on)


def is_inside_operator() -> bool:
    return bool(torch._C._dispatch_tls_is_dispatch_key_excluded(KEY))


def current_stack(depth: int) -> list[Any]:
    stack: list[Any] = []
    frame: Any = sys._getframe(depth)
    for _ in range(MOST_FRAMES):
        stack += frame.f_code, frame.f_lasti
        frame = frame.f_back
        if frame is None:
            break
    return stack


def hide_our_frames(error: BaseException) -> None:
    while error.__traceback__ and "faultscene_probe" in error.__traceback__.tb_frame.f_code.co_filename:
        error.__traceback__ = error.__traceback__.tb_next


_AUTOCAST_DEVICES = ("cpu", "cuda", "privateuseone")


def _autocast() -> list[tuple[str, Any]]:
    return [(kind, torch.get_autocast_dtype(kind)) for kind in _AUTOCAST_DEVICES if torch.is_autocast_enabled(kind)]


def _random_state(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    device = kwargs.get("device") or next((arg.device for arg in args if type(arg) in PLAIN), None)
    if device is None or device.type == "cpu":
        generator = torch.default_generator
    else:
        backend = getattr(torch, device.type)
        generator = backend.default_generators[backend.current_device() if device.index is None else device.index]
    return generator, generator.get_state()


def _record(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    tape = thread.tape
    if len(tape.calls) >= MOST_CALLS:
        tape = thread.tape = Tape()
    arguments = random_state = None
    if operator.is_replayed:
        try:
            referred = tape.refer(args), dict(zip(kwargs, tape.refer(kwargs.values()))) if kwargs else kwargs
            if operator.writes:
                tape.copy_before_write(kwargs.get("out", args[0] if args else None))
            if operator.is_random:
                random_state = _random_state(args, kwargs)
            arguments = referred
        except Exception:
            pass  # its result is then taken as it is
    result = operator.overload._op(*args, **kwargs)
    written = args[0] if operator.is_collective and args else result
    made = tape.name_result(written, arguments is None, operator.takes_data)
    autocast = _autocast() if torch._C._is_any_autocast_enabled() else None
    facts = operator, arguments, made, current_stack(3), thread.modules, torch.is_grad_enabled(), autocast, random_state
    tape.calls.append(tuple.__new__(Call, facts))
    return result


#: Makes a call in place of `record`, which it is given.
Interceptor = Callable[[Callable[[], Any], Operator, "tuple[Any, ...]"], Any]


def _kernel(name: str, intercept: Interceptor | None) -> Callable[..., Any]:
    operator = None

    def kernel(*args: Any, **kwargs: Any) -> Any:
        nonlocal operator
        set_excluded(KEY, True)
        try:
            known = operator = operator or Operator(name)
            if intercept:
                return intercept(lambda: _record(known, args, kwargs), known, args)
            return _record(known, args, kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise
        finally:
            set_excluded(KEY, False)

    return kernel


class Kernels:
    def __init__(self, interceptors: dict[str, Interceptor]) -> None:
        self._rest = torch._C._dispatch_library("IMPL", "_", "TESTING_ONLY_GenericMode", __file__, 0)
        self._rest.fallback_fallthrough()
        # A collective hands this thread's keys to the backend's threads, which must not call Python.
        self._libraries = {space: torch.library.Library(space, "IMPL") for space in ("aten", "c10d")}
        for name in torch._C._dispatch_get_all_op_names():
            space, _, rest = name.partition("::")
            if space in self._libraries and name not in _UNSEEN:
                kernel = _kernel(name, interceptors.get(rest.partition(".")[0]))
                self._libraries[space].m.impl(name, KEY, kernel, False)

    def remove(self) -> None:
        """Threads keep the key, which then does nothing."""
        for library in self._libraries.values():
            with contextlib.suppress(Exception):
                library._destroy()
