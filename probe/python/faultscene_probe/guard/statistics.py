"""Adds the guarded tensors to what PyTorch's allocator says of itself."""

from __future__ import annotations

from ctypes import c_int64, c_uint64
from typing import Any

from . import library

# In the order of probe/cuda/guard_ledger.h, which has one more kind.
KINDS = (
    ("allocation", "active"),
    ("allocated_bytes", "active_bytes"),
    ("requested_bytes",),
    ("segment",),
    ("reserved_bytes",),
)
SIZES = ("all", "small_pool", "large_pool")
FIGURES = ("current", "peak", "allocated", "freed")
BLOCK_BYTES, LARGEST_SMALL = 512, 1 << 20


def add_stats(stats: dict[str, Any], device: int) -> None:
    """The two peaks may not have come together, so their sum is an upper bound."""
    ours = (c_int64 * len(FIGURES) * len(SIZES) * (len(KINDS) + 1))()
    library.stats(device, ours)
    for kind, names in enumerate(KINDS):
        for name in names:
            for size, pool in enumerate(SIZES):
                for at, figure in enumerate(FIGURES):
                    stats[name][pool][figure] += ours[kind][size][at]


def _segment(address: int, size: int, device: int, stream: int) -> dict[str, Any]:
    rounded = -(-size // BLOCK_BYTES) * BLOCK_BYTES
    block = {"address": address, "size": rounded, "requested_size": size, "state": "active_allocated", "frames": []}
    return {
        **{"device": device, "address": address, "stream": stream, "requested_size": size},
        **{"total_size": rounded, "allocated_size": rounded, "active_size": rounded},
        **{"segment_type": "small" if size <= LARGEST_SMALL else "large", "segment_pool_id": (0, 0)},
        **{"is_expandable": False, "frames": [], "blocks": [block]},
    }


def add_segments(snapshot: dict[str, Any]) -> None:
    """Each tensor is a segment of its own."""
    room = library.buffers(None, 0)
    rows = (c_uint64 * 4 * room)()
    snapshot["segments"] += [_segment(*row) for row in rows[: library.buffers(rows, room)]]
