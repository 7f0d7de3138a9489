"""Under `--interpret`, answers the imports of `torch_npu` and of Triton-Ascend's own modules where they are missing."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PACKAGES = (
    "torch_npu",
    "triton.language.extra.cann",
    "triton.language.extra.ascend",
    "triton.runtime.libentry",
    "triton.backends.ascend",
)
_IMPORT_MACHINERY = ("importlib", "importlib._bootstrap", "_frozen_importlib", "faultscene_probe.imports")


def is_users_own(frame: Any) -> bool:
    """Installed libraries try for Ascend on every machine, and must not take a program for CUDA there."""
    path = frame.f_code.co_filename
    is_probe = frame.f_globals.get("__name__") in ("importlib.util", "pkgutil")
    return not is_probe and "site-packages" not in path and "dist-packages" not in path


def _importer() -> Any:
    frame: Any = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") in _IMPORT_MACHINERY:
        frame = frame.f_back
    return frame


class _Finder:
    """It comes last, so a module that is really there wins."""

    for_libraries = False

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> ModuleSpec | None:
        if not any(name == package or name.startswith(package + ".") for package in _PACKAGES):
            return None
        if not (self.for_libraries or is_users_own(_importer())):
            return None
        parent = sys.modules.get(name.rpartition(".")[0])
        if name not in _PACKAGES and getattr(parent, "__loader__", None) is not self:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        __import__("torch")
        from .kernels.stand_ins import ascend

        ascend.fill(module)


def show_to_libraries() -> None:
    _Finder.for_libraries = True


def install(targets: list[dict[str, Any]]) -> None:
    _Finder.for_libraries = bool(targets) and targets[0]["backend"] == "npu"
    sys.meta_path.append(_Finder())
