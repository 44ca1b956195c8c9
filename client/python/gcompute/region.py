"""Memory for large arrays: a memfd and its mapping, or plain memory where there is no memfd."""

import ctypes
import fcntl
import mmap
import os
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import atomic
from .deadline import PIECE_BYTES, Deadline

MAP_FIXED = 0x10

_mmap = ctypes.CDLL(None, use_errno=True).mmap
_mmap.restype = ctypes.c_void_p
_mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]


class Region:
    """It takes no memory until it is mapped, here or by the daemon. After map(), np.asarray gives
    its bytes, and keeps it alive."""

    device = None  # it is the host's

    def __init__(self, size: int) -> None:
        self.size = size
        self.address, self.fd = 0, -1
        self._close: Callable[[], object] | None = None
        if not hasattr(os, "memfd_create"):
            return
        file = atomic.open_file(os.memfd_create, "gcompute", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        self.fd = file.fileno()
        self._close = weakref.finalize(self, file.close)
        os.ftruncate(self.fd, size)
        fcntl.fcntl(self.fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)

    def map(self, deadline: Deadline | None = None) -> None:
        # Before Python 3.13 an mmap of a file keeps a copy of its descriptor. So this one only
        # reserves the addresses and unmaps them in the end, and the file is mapped over it.
        self._mapping = mmap.mmap(-1, self.size, flags=mmap.MAP_PRIVATE)
        address = ctypes.addressof(ctypes.c_char.from_buffer(self._mapping))
        if self.fd < 0:
            self.address = address
            return
        access = mmap.PROT_READ | mmap.PROT_WRITE
        flags = mmap.MAP_SHARED | mmap.MAP_POPULATE | MAP_FIXED
        step = PIECE_BYTES if deadline else self.size
        for at in range(0, self.size, step):
            if deadline:
                deadline.check()
            size = min(step, self.size - at)
            if _mmap(address + at, size, access, flags, self.fd, at) != address + at:
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.address = address

    def close_descriptor(self) -> None:
        """The mapping stays, but the region cannot be attached again."""
        self.fd = -1
        if self._close:
            self._close()

    def holds(self, address: int) -> bool:
        return self.address > 0 and 0 <= address - self.address < self.size

    def loan(self) -> NDArray[np.uint8]:
        return np.asarray(self)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "typestr": "|u1",
            "shape": (self.size,),
            "data": (self.address, False),
        }
