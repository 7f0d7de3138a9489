"""Names for modules that are the same in every run of a program: the model's class, then the path inside it."""

from __future__ import annotations

import collections
import re
import weakref
from typing import Any

from torch.utils.weak import WeakIdKeyDictionary

from .training import WRAPPED

_WRAPPER_STEP = re.compile(rf"\.(?:{'|'.join(WRAPPED)})(?=\.|$)")


class ModuleNames:
    def __init__(self) -> None:
        self._parents = WeakIdKeyDictionary()
        self._names = WeakIdKeyDictionary()
        self._roots: collections.Counter[str] = collections.Counter()

    def on_registration(self, parent: Any, _name: str, child: Any) -> None:
        """A program may call a model's parts, or its `forward`, and so never the model itself."""
        if child is not None and child not in self._parents:
            self._parents[child] = weakref.ref(parent)

    def _root_of(self, module: Any) -> Any:
        chain = [module]
        while (parent := self._parents.get(chain[-1], lambda: None)()) is not None:
            if any(parent is known for known in chain) or not any(chain[-1] is one for one in parent.children()):
                break
            chain.append(parent)
        return chain[-1]

    def of(self, module: Any, caller: str | None) -> str:
        if module not in self._names:
            root = self._root_of(module)
            name = self._names.get(root) or self._new_name(root, caller)
            for path, part in root.named_modules(prefix=name):
                self._names.setdefault(part, _WRAPPER_STEP.sub("", path))
        return str(self._names[module])

    def _new_name(self, root: Any, caller: str | None) -> str:
        while inner := [child for name, child in root.named_children() if name in WRAPPED]:
            root = inner[0]
        name = type(root).__name__ if caller is None else f"{caller}.{type(root).__name__}"
        self._roots[name] += 1
        return name if self._roots[name] == 1 else f"{name}~{self._roots[name]}"
