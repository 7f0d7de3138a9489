"""Guards CuPy's arrays. Its own pool serves those that are not."""

from __future__ import annotations

from typing import Any

from . import library


class _Buffer:
    def __init__(self, address: int, stream: Any) -> None:
        # The stream must outlive it. At exit this module may have lost its names.
        self.address, self.stream, self.free = address, stream, library.free

    def __del__(self) -> None:
        self.free(self.address)


def guard(cupy: Any) -> None:
    cuda = cupy.cuda
    unguarded = cuda.get_allocator()

    def allocate(size: int) -> Any:
        device, stream = cuda.runtime.getDevice(), cuda.get_current_stream()
        address = library.allocate(size, device, stream.ptr)
        if not address:
            return unguarded(size)
        return cuda.MemoryPointer(cuda.UnownedMemory(address, size, _Buffer(address, stream), device), 0)

    cuda.set_allocator(allocate)
