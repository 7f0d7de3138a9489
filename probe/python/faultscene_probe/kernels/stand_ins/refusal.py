"""What is not imitated is refused by name."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any


def refusal(name: str) -> str:
    return f"faultscene --interpret does not imitate {name}"


class Imitation(SimpleNamespace):
    def __init__(self, name: str, /, **members: Any) -> None:
        super().__init__(_name=name, **members)

    def __getattr__(self, member: str) -> Any:
        raise AttributeError(refusal(f"{vars(self).get('_name')}.{member}"))


def nothing(*_args: Any, **_kwargs: Any) -> None:
    pass
