"""Memory for large arrays. A page that is fresh from the system costs more than most work done on it."""

from __future__ import annotations

import threading
import weakref
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farout.stats.arrays import Floats

_SLAB_BYTES = 16 << 20
_SMALL_BYTES = 128 << 10
Bytes = NDArray[np.uint8]


class Buffers:
    def __init__(self) -> None:
        self._spare: list[Bytes] = []
        self._spare_slabs: list[Bytes] = []
        self._slabs: dict[str, Bytes] = {}
        self._asked = Counter[str]()
        self._lock = threading.Lock()
        # Once glibc has seen a block this large freed, it reuses smaller ones and no longer returns each
        # to the system: see M_MMAP_THRESHOLD in mallopt(3).
        np.empty(31 << 20, np.uint8)

    def floats(self, size: int) -> Floats:
        """An uninitialised array."""
        with self._lock:
            return _lend(self._spare, 8 * size).view(np.float64)

    def lasting(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """A copy in a slab that arrays of one name share. NumPy asks for huge pages only for large blocks."""
        if not _SMALL_BYTES < array.nbytes < _SLAB_BYTES // 3:
            return array
        with self._lock:
            self._asked[name] += array.nbytes
            if self._asked[name] < _SLAB_BYTES // 8:  # a small table would not fill one huge page
                return array
            slab = self._slabs.get(name)
            if slab is None or len(slab) < array.nbytes:
                slab = _lend(self._spare_slabs, _SLAB_BYTES)
            self._slabs[name] = slab[-(-array.nbytes // 64) * 64 :]
        copy = slab[: array.nbytes].view(array.dtype).reshape(array.shape)
        copy[...] = array
        return copy

    def release(self, name: str | None = None) -> None:
        """Let go of the memory that waits to be lent again, and of a name's slab."""
        with self._lock:
            self._slabs.pop(name or "", None)
            self._spare_slabs.clear()
            if name is None:
                self._spare.clear()


def _lend(spare: list[Bytes], size: int) -> Bytes:
    """Memory that returns to `spare` once no view of it is left."""
    owner = spare.pop() if spare else None  # before it is measured, since any thread may append
    if owner is None or len(owner) < size:
        spare.clear()  # or the small ones would be held beside the larger one
        del owner
        owner = np.empty(size, np.uint8)
    lent = np.frombuffer(owner.data, np.uint8, size)
    weakref.finalize(lent, spare.append, owner).atexit = False
    return lent
