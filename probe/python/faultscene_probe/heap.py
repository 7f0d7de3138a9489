"""Finds the live instances of some classes, and leaves the heap and its collector as they were."""

from __future__ import annotations

import gc
import sys
import time
from itertools import chain, compress, starmap

from .names import running_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

FROZEN_SECONDS = 0.15
BATCH = 4096
# An object's address, as from `id`, which would call the program's audit hooks each time.
_identity = object.__hash__


def _family(kinds: Iterable[type]) -> set[int]:
    """Addresses, since a class's own hash may run the program's code. So may isinstance, on a lazy proxy."""
    return {each for kind in kinds for each in (_identity(kind), *_family(type.__subclasses__(kind)))}


def _among(objects: list[Any], family: set[int]) -> Iterator[Any]:
    return compress(objects, map(family.__contains__, map(_identity, map(type, objects))))


def _collected(family: set[int]) -> list[Any]:
    """All in one call, which keeps the GIL: a thread that is building a tuple fails if it finds that tuple shared."""
    objects: list[Any] = []
    fill, empty = map(objects.extend, starmap(gc.get_objects, [()])), starmap(objects.clear, [()])
    return [item for item in list(chain(fill, _among(objects, family), empty)) if item is not None]


def _reachable(family: set[int]) -> list[Any]:
    """Follows references from the frames and modules: the program's data first, and code while time lasts."""
    code = _family([type, type(sys), type(_among)])
    deadline = time.monotonic() + FROZEN_SECONDS
    seen: dict[int, Any] = {}
    found: list[Any] = []
    data = [value for _, _, variables in running_variables() for _, value in variables]
    data += vars(sys.modules["__main__"]).values()
    later: list[Any] = list(sys.modules.values())
    while (data or later) and time.monotonic() < deadline:
        source = data or later
        batch = source[-BATCH:]
        del source[-BATCH:]
        fresh = {key: item for key, item in zip(map(_identity, batch), batch) if key not in seen}
        if source is data:
            later += [fresh.pop(_identity(item)) for item in _among(list(fresh.values()), code)]
        seen.update(fresh)
        found += _among(list(fresh.values()), family)
        # What is met through code is mostly more code.
        source += filter(gc.is_tracked, gc.get_referents(*fresh.values()))
    return found


def instances_of(kinds: list[type]) -> list[Any]:
    family = _family(kinds)
    found = _collected(family)
    # Servers freeze their heap, which hides it from the collector. To thaw it and freeze it again would freeze more.
    if gc.get_freeze_count() > 0:
        found += _reachable(family)
    return list(dict(zip(map(_identity, found), found)).values())
