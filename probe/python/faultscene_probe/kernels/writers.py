"""Which program of a launch last wrote each element, and whether two gave one element different values."""

from __future__ import annotations

from typing import Any

import numpy as np

from .record import storage_bytes


class Writers:
    """One storage. `programs` holds a program's number plus one, or 0 for an element that none has written."""

    def __init__(self, tensor: Any, program_count: int) -> None:
        self.width = tensor.element_size()
        memory = storage_bytes(tensor)
        self._elements = memory[: len(memory) - len(memory) % self.width].view(f"V{self.width}")
        self.programs = np.zeros(len(self._elements), np.min_scalar_type(program_count))
        self._contested: tuple[Any, Any, Any] | None = None

    def will_write(self, places: Any, program: int) -> None:
        earlier = self.programs[places]
        self._contested = None
        if earlier.any() and (contested := (earlier != 0) & (earlier != program + 1)).any():
            self._contested = (places[contested], earlier[contested], self._elements[places[contested]])
        self.programs[places] = program + 1

    def overwritten(self) -> tuple[int, int, int] | None:
        """After the store: the first element to which another program gave another value, that program, and a count."""
        if self._contested is None:
            return None
        (places, programs, before), self._contested = self._contested, None
        changed = np.flatnonzero(self._elements[places] != before)
        return (int(places[changed[0]]), int(programs[changed[0]]) - 1, len(changed)) if len(changed) else None
