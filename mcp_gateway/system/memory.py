"""Tunes memory management for a process that handles one large message after another."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_COLLECTIONS = 10_000
# glibc's names for its options.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_MAX_KEPT_BLOCK_BYTES = 32 << 20
_MAX_KEPT_BYTES = 64 << 20


@contextmanager
def without_collecting() -> Iterator[None]:
    """Pause the garbage collector while importing, which makes many objects and no garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def tune_for_messages() -> None:
    """Collect garbage less often, and have glibc keep freed blocks."""
    # Or the collector would walk every module whenever JSON, which has no cycles, is read.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    # Or every page of each large message would be faulted in.
    _call_glibc("mallopt", _MMAP_THRESHOLD, _MAX_KEPT_BLOCK_BYTES)
    _call_glibc("mallopt", _TRIM_THRESHOLD, _MAX_KEPT_BYTES)
    _call_glibc("mallopt", _ARENA_MAX, 1)


def release_unused() -> None:
    """Free what only the collector can, and return the gaps in the heap to the kernel."""
    gc.collect()
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        if function := getattr(ctypes.CDLL(None), name, None):  # musl has neither.
            function(*arguments)
