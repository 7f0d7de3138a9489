"""Runs a hook once the program has imported a module, without importing it ourselves."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # importing typing would slow the start of every Python process
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_waiting: dict[str, list[Callable[[Any], None]]] = {}


def _call(hook: Callable[[Any], None], module: ModuleType) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        hook(module)
    except Exception:
        pass  # no failure of ours may reach the program


class _Loader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._real: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._real
        self._real.exec_module(module)
        for hook in _waiting.pop(self._spec.name, []):
            _call(hook, module)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec)  # type: ignore[assignment]
                return spec
        return None


_finder = _Finder()


def after_import(name: str, hook: Callable[[Any], None]) -> None:
    """Calls `hook(module)` right after `name` is imported, or now if it has been. Its exceptions are dropped."""
    if name in sys.modules:
        _call(hook, sys.modules[name])
        return
    _waiting.setdefault(name, []).append(hook)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
