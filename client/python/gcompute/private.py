"""Private memory for results. Unlike shared memory, a forked child gets a copy of it."""

import threading
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

# glibc reuses smaller blocks itself. A larger one comes from the kernel each time, and faulting
# its pages in takes several times as long as copying into them.
REUSED_FROM_BYTES = 1 << 25
MOST_BUFFERS = 2  # a loop holds one result while it gets the next


class PrivateMemory:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._buffers: list[tuple[NDArray[np.uint8], weakref.ref[NDArray[np.uint8]]]] = []

    def copy(self, array: NDArray[Any]) -> NDArray[Any]:
        """A row-major copy, whose memory may be reused once it and all its views are gone."""
        size = array.nbytes
        if size < REUSED_FROM_BYTES:
            return array.copy()
        with self._lock:
            free = (b for b, loan in self._buffers if loan() is None and len(b) == size)
            if (buffer := next(free, None)) is None:
                buffer = np.empty(size, np.uint8)
            # Through a memoryview, so that views keep this array alive and not just the buffer.
            lent = np.frombuffer(buffer.data, np.uint8)
            others = [pair for pair in self._buffers if pair[0] is not buffer]
            self._buffers = [*others, (buffer, weakref.ref(lent))][-MOST_BUFFERS:]
        copy = lent.view(array.dtype).reshape(array.shape)
        copy[...] = array
        return copy
