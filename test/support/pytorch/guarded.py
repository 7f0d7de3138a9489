"""Tensors of the stand-in allocator in allocator.cpp, under guards."""

import ctypes
import os

from faultscene_probe.guard import library, statistics

_path = os.environ["STANDIN_ALLOCATOR"]
operators = ctypes.CDLL(_path)
operators.tensor_new.restype = operators.tensor_address.restype = operators.with_temporary.restype = ctypes.c_void_p
assert library.guard_torch(_path.encode())


class Tensor:
    def __init__(self, size):
        self.handle = ctypes.c_void_p(operators.tensor_new(ctypes.c_size_t(size)))
        if not self.handle:
            raise MemoryError
        self.address = operators.tensor_address(self.handle)
        self.is_guarded = library.holds(self.address)

    def free(self):
        operators.tensor_delete(self.handle)
        return self.address


def stats():
    found = {
        name: {size: dict.fromkeys(statistics.FIGURES, 0) for size in statistics.SIZES}
        for names in statistics.KINDS
        for name in names
    }
    statistics.add_stats(found, 0)
    return found
