"""Leaves a folder for each Triton compile that fails: what was compiled, from where, and the IR so far.

A stage's folder is written before the stage runs, since a failure inside LLVM ends the process at once.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing typing would slow the start of every Python process
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_MAX_ERRORS = 200  # an autotuner may try many configurations that fail
_MAX_FRAMES = 64
_VARIABLES = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "TRITON_", "ASCEND_", "DISABLE_")
_errors = 0


def _new_folder() -> str:
    folder = os.path.join(os.environ["FAULTSCENE_TRITON_COMPILES"], f"{os.getpid()}-{os.urandom(6).hex()}")
    os.mkdir(folder)
    return folder


def _write(folder: str, record: dict[str, Any]) -> None:
    import json

    with open(os.path.join(folder, "compile.json"), "w", encoding="utf-8") as file:
        json.dump(record, file)


def _callers(frame: FrameType | None) -> list[dict[str, Any]]:
    """The frames that called into Triton, innermost first."""
    triton = os.path.dirname(sys.modules["triton"].__file__ or "") + os.sep
    frames: list[dict[str, Any]] = []
    while frame:
        code = frame.f_code
        if code.co_filename.startswith((triton, os.path.dirname(__file__))):
            frames.clear()
        else:
            frames.append({"function": code.co_name, "file": code.co_filename, "line": frame.f_lineno or 0})
        frame = frame.f_back
    return frames[:_MAX_FRAMES]


def _settings(source: Any, options: Any) -> dict[str, int]:
    """The integer constexpr arguments. Their keys are names, indexes or paths, by the release."""
    settings = {name: getattr(options, name, None) for name in ("num_warps", "num_stages")}
    for key, value in getattr(source, "constants", {}).items():
        index = key[0] if isinstance(key, tuple) else key
        settings[index if isinstance(index, str) else source.fn.arg_names[index]] = getattr(value, "value", value)
    return {name: value for name, value in settings.items() if type(value) is int}


def _record(frame: FrameType, **fields: Any) -> dict[str, Any]:
    return {"version": sys.modules["triton"].__version__, "stack": _callers(frame), **fields}


def shortage(error: Any, frame: FrameType) -> dict[str, Any]:
    kernel = frame.f_locals["self"]
    needs = {"resource": error.name, "required": error.required, "available": error.limit}
    return _record(frame, kernel=kernel.name, settings=_settings(kernel.src, kernel.metadata), shortage=needs)


def source_error(error: Any, frame: FrameType) -> dict[str, Any]:
    visitor: FrameType | None = frame
    while visitor and not hasattr(visitor.f_locals.get("self"), "begin_line"):
        visitor = visitor.f_back
    assert visitor
    generator = visitor.f_locals["self"]
    name = generator.jit_fn.__name__
    place = {"function": name, "file": generator.file_name, "line": generator.begin_line + error.node.lineno}
    return _record(frame, kernel=name, place=place, lineFromDef=error.node.lineno)


def watch_error(kind: Any, describe: Callable[[Any, FrameType], dict[str, Any]]) -> None:
    original = kind.__init__

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        global _errors
        original(self, *args, **kwargs)
        try:
            record = describe(self, sys._getframe(1))
            _errors += 1
            if _errors <= _MAX_ERRORS:
                _write(_new_folder(), record)
        except Exception:
            pass  # no failure of ours may reach the program

    kind.__init__ = __init__


class _Compile:
    """One kernel on its way through the stages."""

    def __init__(self, backend: Any, stages: list[str], options: Any, frame: FrameType) -> None:
        source, target = frame.f_locals["src"], backend.target
        defaults = vars(backend.parse_options({}))
        self.stages = stages
        self.folder = _new_folder()
        self.record = _record(
            frame,
            kernel=source.name.lstrip("@")[:150],
            settings=_settings(source, options),
            target=f"{target.backend}:{target.arch}:{target.warp_size}",
            replay={
                "python": sys.executable,
                "variables": {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)},
                "language": getattr(getattr(source, "language", None), "name", "TRITON"),
                "options": {
                    name: value
                    for name, value in vars(options).items()
                    if isinstance(value, (bool, int, float, str)) and value != defaults.get(name)
                },
            },
        )

    def begin(self, stage: str, module: Any) -> None:
        index = self.stages.index(stage)
        name = f"{self.record['kernel']}.{self.stages[index - 1] if index > 0 else 'source'}"
        with open(os.path.join(self.folder, name), "wb") as file:
            file.write(module if isinstance(module, bytes) else str(module).encode())
        self.record["replay"].update(stage=stage, input=name)
        _write(self.folder, self.record)

    def end(self, stage: str) -> None:
        if stage == self.stages[-1]:
            for name in os.listdir(self.folder):
                os.remove(os.path.join(self.folder, name))
            os.rmdir(self.folder)

    def fail(self, error: Exception) -> None:
        _write(self.folder, {**self.record, "error": f"{type(error).__name__}: {error}"})


def _quietly(step: Callable[..., Any], *args: Any) -> Any:
    try:
        return step(*args)
    except Exception:
        return None  # no failure of ours may reach the program


def _watched(compile_: _Compile, stage: str, run: Callable[..., Any]) -> Callable[..., Any]:
    def run_stage(module: Any, *args: Any) -> Any:
        _quietly(compile_.begin, stage, module)
        try:
            result = run(module, *args)
        except Exception as error:
            _quietly(compile_.fail, error)
            # Keeps this frame out of the program's traceback.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        _quietly(compile_.end, stage)
        return result

    return run_stage


def watch_stages(compiler: Any) -> None:
    for entry in compiler.backends.values():
        _watch_backend(entry.compiler)


def _watch_backend(kind: Any) -> None:
    original = kind.add_stages

    def add_stages(self: Any, stages: dict[str, Any], options: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(self, stages, options, *args, **kwargs)
        compile_ = _quietly(_Compile, self, list(stages), options, sys._getframe(1))
        if compile_:
            stages.update({stage: _watched(compile_, stage, run) for stage, run in stages.items()})
        return result

    kind.add_stages = add_stages
