"""Tuning memory management for a process that handles one large message after another."""

import gc
import sys

_ALLOCATIONS_BETWEEN_COLLECTIONS = 10_000
# glibc's names for its options.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_LARGEST_KEPT_BLOCK = 32 << 20
_MOST_KEPT = 64 << 20


def collect_less_often() -> None:
    """JSON has no cycles, yet parsing it sets the collector off, which then walks every module."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


def reuse_freed_blocks() -> None:
    """glibc returns each large block to the kernel, and then faults in every page of the next."""
    if sys.platform == "linux":
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has none.
            mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK)
            mallopt(_TRIM_THRESHOLD, _MOST_KEPT)
            mallopt(_ARENA_MAX, 1)
