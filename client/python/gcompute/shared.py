"""Memory shared with the daemon. Regions are reused, since making and pinning one is slow."""

import collections
import fcntl
import math
import mmap
import os
import weakref
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .wire import Wire

MOST_IDLE = 8
MOST_ATTACHED = 128  # half of the daemon's limit for a connection


class Region:
    def __init__(self, size: int) -> None:
        self.fd = os.memfd_create("gcompute", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        weakref.finalize(self, os.close, self.fd)
        os.ftruncate(self.fd, size)
        fcntl.fcntl(self.fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        self.memory = mmap.mmap(self.fd, size, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)
        self.size = size
        self.address: int = np.frombuffer(self.memory, np.uint8).ctypes.data


class SharedMemory:
    def __init__(self) -> None:
        self._regions: weakref.WeakSet[Region] = weakref.WeakSet()
        self._idle: collections.deque[Region] = collections.deque()
        self._attached: dict[Region, int] = {}  # least recently used first
        self._pid = os.getpid()

    def empty(
        self, shape: Sequence[int], dtype: DTypeLike, order: Literal["C", "F"] = "C"
    ) -> NDArray[Any]:
        """An array whose region is reused once it and all its views are gone."""
        if self._pid != os.getpid():  # the parent goes on using the same pages
            self._idle, self._pid = collections.deque(), os.getpid()
        size = math.prod(shape) * np.dtype(dtype).itemsize
        region = next((r for r in list(self._idle) if size <= r.size <= 2 * size), None)
        if region:
            self._idle.remove(region)
        else:
            region = Region(max(size, 1))
            self._regions.add(region)
        whole = np.frombuffer(region.memory, np.uint8, size)
        weakref.finalize(whole, self._idle.appendleft, region)
        return whole.view(dtype).reshape(shape, order=order)

    def place(self, wire: Wire, array: NDArray[Any]) -> dict[str, int] | None:
        """The region and offset of a contiguous array, if it lies in shared memory."""
        address = array.ctypes.data
        region = next((r for r in self._regions if 0 <= address - r.address < r.size), None)
        if region is None:
            return None
        number = self._attached.pop(region, None)
        if number is None:
            self._make_room(wire)
            number = wire.ask("attach", {}, region.fd)["region"]
        self._attached[region] = number
        return {"region": number, "offset": address - region.address}

    def forget_connection(self) -> None:
        self._attached.clear()
        self._idle.clear()

    def _make_room(self, wire: Wire) -> None:
        unwanted = [self._idle.pop() for _ in range(len(self._idle) - MOST_IDLE)]
        unwanted += list(self._attached)[:-MOST_ATTACHED]
        for region in unwanted:
            if region in self._attached:
                wire.send("detach", {"region": self._attached.pop(region)})
