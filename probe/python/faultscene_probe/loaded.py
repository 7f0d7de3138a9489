"""What the inventory's parts share: they use only what the program has loaded, and a failure costs only its item."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Kind = tuple[str, str]


def attempt(step: Callable[..., Any], *args: Any) -> Any:
    try:
        return step(*args)
    except Exception:
        return None


def loaded(module: str, name: str) -> Any:
    return vars(sys.modules[module]).get(name) if sys.modules.get(module) else None


def only(objects: list[Any], kind: Kind) -> list[Any]:
    found = loaded(*kind)
    return [item for item in objects if issubclass(type(item), found)] if objects and found else []


def each_of(objects: list[Any], kind: Kind, describe: Callable[[Any], Any]) -> list[Any]:
    return [facts for item in only(objects, kind) if (facts := attempt(describe, item))]


def fields_of(value: Any) -> dict[str, Any]:
    """Past any `__getattribute__` of the program's."""
    return object.__getattribute__(value, "__dict__")  # type: ignore[no-any-return]
