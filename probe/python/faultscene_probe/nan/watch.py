"""Tests the few tensors that matter, and decides whether a NaN or an Inf among them is a fault.

Those are a loss and its gradients, a model's output in inference, and what the program itself reads or tests.
"""

from __future__ import annotations

import atexit
import collections
import contextlib
import functools
import math
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakKeyDictionary, ref

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from ..imports import after_import
from ..outbox import Outbox
from ..tensor_files import can_copy, tensors_in, write_safetensors
from . import describe, tape
from .origins import is_finite, is_float, widened
from .replay import find_origin
from .tape import PLAIN, Operator, thread

# A loss scaler halves its scale at each step that it skips, so after this many the scale is not to blame.
SKIPS_WITH_BAD_GRADIENTS = 20
SKIPS_WITH_BAD_LOSS = 3
# How often a line is looked into, if the program replaces its NaN each time.
TRIES = 3
SHORT_TAPE, LONG_TAPE = 256, 10_000
_READERS = ("isnan", "isfinite", "argmax", "multinomial")
_REPLACERS = (
    *("nan_to_num", "nan_to_num_", "where", "masked_fill", "masked_fill_", "masked_select", "index", "index_put_"),
    *("nansum", "nanmean", "clamp", "clamp_"),
)
_NAMES_NAN = re.compile(r"(?i)\b(?:nans?|inf|infinite|(?:non-?|not )finite)\b")
_COMPILED = (
    "--nan tests only the loss once torch.compile has run, and cannot look inside it: "
    "set TORCHDYNAMO_DISABLE=1 to find the operator"
)


def _is_readable(tensor: Any) -> bool:
    return type(tensor) in PLAIN and is_float(tensor) and tensor.numel() > 0 and can_copy(tensor)


def _is_bad(tensor: Any) -> bool:
    """Minus infinity is how masks are written."""
    return _is_readable(tensor) and not float(widened(tensor.detach()).amax()) < math.inf


def _first_not_finite(tensors: list[Any]) -> int | None:
    """With one wait for each device. A total may overflow, and so only says where to look closely."""
    by_device = collections.defaultdict(list)
    for tensor in tensors:
        if type(tensor) in PLAIN and is_float(tensor) and tensor.numel() > 0:
            by_device[tensor.device].append(widened(tensor))
    for device, group in by_device.items():
        if not can_copy(group[0]):
            continue
        with torch.no_grad():
            totals = [one.sum() for one in group] if device.type == "cpu" else torch._foreach_norm(group, math.inf)
        if not torch.stack(totals).isfinite().all():
            return next((at for at, one in enumerate(tensors) if _is_readable(one) and not is_finite(one)), None)
    return None


def _is_spent(taped: tape.Tape) -> bool:
    """A short one may hold what the program makes between two modules, and one with a graph awaits its backward."""
    is_long = len(taped.calls) > SHORT_TAPE or taped.room < tape.HELD_BYTES // 2
    return is_long and not any(tensor.grad_fn for tensor in taped.live_tensors())


@contextlib.contextmanager
def _unseen() -> Iterator[None]:
    """Hides our own operators from the tape and from the program's modes, and our failures from the program."""
    was_inside = tape.is_inside_operator()
    tape.set_excluded(tape.KEY, True)
    try:
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            yield
    except Exception:
        pass
    finally:
        tape.set_excluded(tape.KEY, was_inside)


def _wrap(owner: Any, name: str, around: Callable[..., Any]) -> Callable[[], None]:
    """Returns the way to undo it."""
    real = getattr(owner, name)

    @functools.wraps(real)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return around(real, *args, **kwargs)
        except BaseException as error:
            tape.hide_our_frames(error)
            raise

    setattr(owner, name, wrapper)
    return lambda: setattr(owner, name, real) if getattr(owner, name) is wrapper else None


class _Doubt:
    """A record that stands unless the program goes on to deal with the NaN."""

    def __init__(self, path: str, is_excused: bool) -> None:
        self.path = path
        #: It counts only if the program fails before its next healthy step.
        self.is_excused = is_excused
        #: A loss or a gradient. Any other NaN that a healthy step follows did no harm.
        self.is_trained_on = True
        self.is_of_gradient = False
        self.tape = ref(thread.tape)

    def is_open(self) -> bool:
        return self.is_excused or self.tape() is thread.tape


class _Watch:
    def __init__(self, outbox: Outbox) -> None:
        self.outbox = outbox
        self.is_done = self.is_compiled = self.is_capturing = self.has_scaler = False
        self.backwards = self.bad_steps = self.bad_losses = 0
        self.steps: WeakKeyDictionary[Any, tuple[int, list[Any]]] = WeakKeyDictionary()
        self.model_calls: collections.Counter[int] = collections.Counter()
        self.tries: collections.Counter[Any] = collections.Counter()
        self.doubt: _Doubt | None = None
        # From a backward pass to the next forward one, the program reads only what was just tested.
        self.tested: ref[tape.Tape] | None = None
        self.undo: list[Callable[[], None]] = []

    def start(self) -> None:
        interceptors: dict[str, tape.Interceptor] = {
            "item": self.on_item,
            **dict.fromkeys(_READERS, self.on_read),
            **dict.fromkeys(_REPLACERS, self.on_replace),
        }
        _wrap(torch.autograd, "_engine_run_backward", self.on_backward)
        _wrap(torch.amp.GradScaler, "scale", self.on_scale)
        self.kernels = tape.Kernels(interceptors)
        hooks = torch.nn.modules.module
        handles = (
            hooks.register_module_module_registration_hook(describe.module_names.on_registration),
            hooks.register_module_forward_pre_hook(self.before_module),
            hooks.register_module_forward_hook(self.after_module, always_call=True),
            register_optimizer_step_pre_hook(self.before_step),
            register_optimizer_step_post_hook(self.after_step),
        )
        self.undo = [
            *(handle.remove for handle in handles),
            _wrap(torch.cuda.CUDAGraph, "capture_begin", lambda *call, **named: self.on_capture(True, *call, **named)),
            _wrap(torch.cuda.CUDAGraph, "capture_end", lambda *call, **named: self.on_capture(False, *call, **named)),
            _wrap(torch.utils, "swap_tensors", self.on_swap),
        ]
        after_import("torch._dynamo.eval_frame", self.stop_before_compiled_code)
        # It is given when a module is wrapped, and the hooks are gone before that runs.
        warnings.filterwarnings("ignore", r"Using `?torch\.compile\(module\)`? when there are global hooks")
        os.register_at_fork(after_in_child=self.on_fork)
        atexit.register(self.on_exit)
        tape.set_recording(True)

    def stop_taping(self) -> None:
        for undo in self.undo:
            undo()
        self.undo = []
        tape.cut()
        tape.set_recording(False)
        if not tape.is_inside_operator():
            self.kernels.remove()

    # What the program does

    def on_fork(self) -> None:
        """A loader's worker runs no model, and so stays off."""
        tape.set_recording(False)
        tape.cut()
        self.doubt = None

    def stop_before_compiled_code(self, frames: Any) -> None:
        """Dynamo would trace our hooks, and its kernels are no operators. Libraries wrap much that never runs."""
        real = getattr(frames, "_maybe_set_eval_frame", None)
        if real is None:
            self.outbox.tell("--nan tests only the loss: it cannot tell when this PyTorch runs compiled code")
            return self.stop_taping()

        def set_callback(callback: Any) -> Any:
            if callback:
                frames._maybe_set_eval_frame = real
                self.is_compiled = True
                self.stop_taping()
                self.outbox.tell(_COMPILED)
            return real(callback)

        frames._maybe_set_eval_frame = set_callback

    def on_capture(self, begins: bool, real: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Nothing is computed while a graph is captured, and nothing may be read."""
        self.is_capturing = begins
        tape.cut()
        tape.set_recording(not begins)
        return real(*args, **kwargs)

    def on_swap(self, real: Any, /, *args: Any, **kwargs: Any) -> Any:
        """It refuses a tensor that has a weak reference."""
        tape.cut()
        was_inside = tape.is_inside_operator()
        tape.set_excluded(tape.KEY, True)
        try:
            return real(*args, **kwargs)
        finally:
            tape.set_excluded(tape.KEY, was_inside)

    def on_scale(self, real: Any, scaler: Any, /, *args: Any, **kwargs: Any) -> Any:
        self.has_scaler = self.has_scaler or scaler.is_enabled()
        return real(scaler, *args, **kwargs)

    def before_step(self, _optimizer: Any, args: Any, kwargs: Any) -> None:
        if len(args) == 1 and not kwargs.get("closure"):
            tape.set_recording(False)

    def after_step(self, optimizer: Any, _args: Any, _kwargs: Any) -> None:
        with contextlib.suppress(Exception):
            self.steps[optimizer] = self.steps.get(optimizer, (0,))[0] + 1, tape.current_stack(2)
        tape.set_recording(not self.is_capturing)

    def before_module(self, module: Any, _args: Any) -> None:
        outer = thread.modules
        thread.modules = (*outer, ref(module))
        if not outer and not self.is_capturing and not tape.is_inside_operator():
            self.tested = None
            tape.set_recording(True)
            if len(thread.tape.calls) > LONG_TAPE:
                tape.cut()

    def after_module(self, module: Any, _args: Any, output: Any) -> None:
        modules: Any = thread.modules
        if not modules or modules[-1]() is not module:
            return
        thread.modules = modules[:-1]
        if len(modules) > 1 or (module.training and torch.is_grad_enabled()) or not self.may_look():
            return
        if tape.is_inside_operator() or torch.jit.is_tracing():
            return
        with _unseen():
            bad = next((tensor for _, tensor in tensors_in(output, "") if _is_bad(tensor)), None)
            if bad is not None:
                self.suspect(bad, "output", module=describe.module_name(modules), calls=self.model_calls[id(module)])
            elif _is_spent(thread.tape):
                tape.cut()
        self.model_calls[id(module)] += 1

    def on_item(self, record: Callable[[], Any], _operator: Operator, args: tuple[Any, ...]) -> Any:
        value = record()
        if type(value) is float and not value < math.inf and self.may_look():
            with _unseen():
                # Python may replace a number, and we would not see it. It does not train on one.
                self.suspect(args[0], "read", is_excused=not args[0].requires_grad)
        return value

    def on_read(self, record: Callable[[], Any], operator: Operator, args: tuple[Any, ...]) -> Any:
        # Beforehand, since the assert in `multinomial` ends all use of the device.
        if self.may_look():
            with _unseen():
                is_metric = operator.name == "argmax" and args[0].requires_grad
                if not is_metric and _is_bad(args[0]):
                    self.suspect(args[0], "read")
        return record()

    def on_replace(self, record: Callable[[], Any], _operator: Operator, args: tuple[Any, ...]) -> Any:
        doubt, was_bad = self.doubt, False
        if doubt and doubt.tape() is thread.tape:
            with _unseen():
                was_bad = any(_is_bad(arg) and not (doubt.is_of_gradient and arg.requires_grad) for arg in args)
        result = record()
        if was_bad:
            with _unseen():
                if not _is_bad(result):
                    self.withdraw()
        return result

    def on_backward(self, real: Any, roots: Any, seeds: Any, keeps: Any, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or self.is_done or self.is_capturing or tape.is_inside_operator():
            return real(roots, seeds, keeps, *args, **kwargs)
        tape.set_excluded(tape.KEY, True)
        try:
            result = real(roots, seeds, keeps, *args, **kwargs)
        finally:
            tape.set_excluded(tape.KEY, False)
        # Dynamo takes derivatives too, of tensors with no values.
        if kwargs.get("accumulate_grad") or not self.is_compiled:
            with _unseen():
                if kwargs.get("accumulate_grad"):
                    leaves = [one for one in thread.tape.live_tensors() if one.requires_grad and one.is_leaf]
                    self.check_backward([*roots], [*seeds], leaves, [leaf.grad for leaf in leaves], keeps)
                    self.backwards += 1
                else:
                    self.check_backward([*roots], [*seeds], [*args[1]], [*result], True)
        return result

    def on_exit(self) -> None:
        """An error may speak of a NaN that we never tested, as when a distribution checks its arguments."""
        with _unseen():
            error = getattr(sys, "last_value", None)
            if error is not None and _NAMES_NAN.search(str(error)) and self.may_look():
                bad = next(filter(_is_bad, reversed(thread.tape.live_tensors())), None)
                if bad is not None:
                    self.suspect(bad, "exit")
        tape.set_recording(False)
        tape.cut()

    # What is made of it

    def may_look(self) -> bool:
        is_tested = self.tested is not None and self.tested() is thread.tape
        is_settled = self.doubt is not None and (not self.doubt.is_excused or self.doubt.tape() is thread.tape)
        return not (self.is_done or self.is_compiled or self.is_capturing or is_tested or is_settled)

    def check_backward(
        self, roots: list[Any], seeds: list[Any], leaves: list[Any], grads: list[Any], keeps: Any
    ) -> None:
        # A root that is no loss, as in a pipeline, may hold a mask.
        losses = [root for root in roots if type(root) in PLAIN and root.numel() == 1]
        at = _first_not_finite([*losses, *grads])
        is_loss = at is not None and at < len(losses)
        self.bad_steps = 0 if at is None else self.bad_steps + 1
        self.bad_losses = self.bad_losses + 1 if is_loss else 0
        if at is None:
            doubt = self.doubt
            if doubt and (doubt.is_excused or (doubt.is_open() and not doubt.is_trained_on)):
                self.withdraw()
        elif is_loss:
            self.on_bad_loss(losses[at], leaves)
        else:
            self.on_bad_gradient(leaves[at - len(losses)], (roots, seeds))
        if not keeps:
            tape.cut()
            self.tested = ref(thread.tape)
        if self.doubt and self.doubt.is_of_gradient and self.bad_steps == 1:
            self.doubt.tape = ref(thread.tape)  # the program may now clean its gradients

    def on_bad_loss(self, loss: Any, weights: list[Any]) -> None:
        doubt = self.doubt
        if doubt and doubt.is_of_gradient and self.bad_steps > 1 and _first_not_finite(weights) is not None:
            # The last step's gradient was applied.
            return self.confirm(doubt)
        if not self.has_scaler:
            if doubt and doubt.is_open():
                self.withdraw()
            self.finish(self.investigate(loss, "loss"))
        elif self.bad_losses == 1:
            self.keep_in_doubt(self.investigate(loss, "loss"), is_excused=True)
        elif self.bad_losses >= SKIPS_WITH_BAD_LOSS and doubt:
            self.confirm(doubt)

    def on_bad_gradient(self, leaf: Any, backward: tuple[list[Any], list[Any]]) -> None:
        if self.bad_steps >= SKIPS_WITH_BAD_GRADIENTS:
            if self.doubt and not self.doubt.is_excused:
                return self.confirm(self.doubt)
            self.withdraw()
            self.finish(self.investigate(leaf, "gradient", backward))
        elif self.bad_steps == 1 and not self.has_scaler and (self.doubt is None or self.doubt.is_excused):
            found = self.investigate(leaf, "gradient", backward)
            origin = found[0]["origin"]
            # It may be a scaler of the program's own, or another rank's.
            may_be_scale = origin is None or math.isfinite(float(origin.get("inFloat64", "nan")))
            self.keep_in_doubt(found, is_excused=may_be_scale).is_of_gradient = True

    def suspect(self, tensor: Any, seen: str, is_excused: bool = False, **more: Any) -> None:
        site = tuple(tape.current_stack(1))
        if self.tries[site] >= TRIES or not _is_readable(tensor):
            return
        self.tries[site] += 1
        record, inputs = self.investigate(tensor, seen, **more)
        source = (record["origin"] or {}).get("source")
        # A program may look for missing values in its data, or start a minimum at infinity.
        is_of_model = seen == "output" or tensor.requires_grad or (record["origin"] or {}).get("module")
        if source != "constant" and (source in ("operator", "masked") or is_of_model):
            is_excused = is_excused or (self.has_scaler and torch.is_grad_enabled())
            self.keep_in_doubt((record, inputs), is_excused).is_trained_on = tensor.requires_grad

    def investigate(
        self, tensor: Any, seen: str, backward: Any = None, module: str | None = None, calls: int | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        origin = find_origin(thread.tape, self.outbox.settings["maxBytes"], tensor, backward)
        name = module
        if backward:
            name = describe.tensor_name(tensor, [call.modules[0] for call in thread.tape.calls if call.modules])
        record = {
            "faultsceneNan": 1,
            "seen": {"in": seen, "name": name, "stack": describe.frames_of(tape.current_stack(1))},
            "step": self.step(calls),
            "compiled": self.is_compiled,
            "origin": origin and describe.describe(origin),
        }
        weight = origin and origin.real and origin.real()
        for optimizer, (_, stack) in self.steps.items() if weight is not None else ():
            record["update"] = record.get("update") or describe.describe_update(optimizer, stack, weight)
        return record, origin.inputs if origin else {}

    def step(self, calls: int | None) -> dict[str, Any] | None:
        if self.steps:
            return {"number": max(count for count, _ in self.steps.values()), "of": "optimizer"}
        if calls is not None and not self.backwards:
            return {"number": calls, "of": "model"}
        return {"number": self.backwards, "of": "backward"} if self.backwards or torch.is_grad_enabled() else None

    def post(self, found: tuple[dict[str, Any], dict[str, Any]], state: str) -> str:
        record, inputs = found
        draft = self.outbox.draft()
        if inputs:
            with contextlib.suppress(Exception):
                write_safetensors(os.path.join(draft, "part"), inputs)
                os.rename(os.path.join(draft, "part"), os.path.join(draft, "inputs.safetensors"))
        return self.outbox.post(draft, record, state)

    def keep_in_doubt(self, found: tuple[dict[str, Any], dict[str, Any]], is_excused: bool) -> _Doubt:
        if self.doubt and self.doubt.is_open():
            self.withdraw()
        self.doubt = _Doubt(self.post(found, "if-failed" if is_excused else "at-end"), is_excused)
        return self.doubt

    def withdraw(self) -> None:
        if self.doubt:
            self.outbox.withdraw(self.doubt.path)
        self.doubt = None

    def confirm(self, doubt: _Doubt) -> None:
        os.rename(doubt.path, doubt.path.rpartition(".")[0] + ".now")
        self.finish(None)

    def finish(self, found: tuple[dict[str, Any], dict[str, Any]] | None) -> None:
        self.is_done, self.doubt = True, None
        if found:
            self.post(found, "now")
        self.stop_taping()


def start(outbox: Outbox) -> None:
    _Watch(outbox).start()
