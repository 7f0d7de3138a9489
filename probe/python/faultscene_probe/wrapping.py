"""Stands in front of one of a framework's functions."""

from __future__ import annotations

TYPE_CHECKING = False  # importing typing would slow the start of every Python process
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def wrap(owner: Any, name: str, handler: Callable[..., Any]) -> None:
    """The handler is given the function, its arguments and its keywords."""
    real = getattr(owner, name)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return handler(real, args, kwargs)
        except BaseException as error:
            # Keeps our frames out of the program's traceback.
            while error.__traceback__ and _is_ours(error.__traceback__.tb_frame.f_globals):
                error.__traceback__ = error.__traceback__.tb_next
            raise

    for attribute in ("__module__", "__name__", "__doc__"):
        setattr(wrapper, attribute, getattr(real, attribute, None))
    wrapper.__qualname__ = name
    setattr(owner, name, wrapper)


def _is_ours(names: dict[str, Any]) -> bool:
    return str(names.get("__name__")).startswith(f"{__package__}.")
