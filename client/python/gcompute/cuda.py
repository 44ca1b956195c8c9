"""GPU memory that the daemon can import, from the CUDA driver, which is loaded on first use."""

import contextlib
import ctypes
import functools
import os
import weakref
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import dlpack
from .arrays import order_of
from .deadline import Deadline
from .dlpack import Foreign
from .errors import DeviceError, TooLargeError, UnsupportedError

OUT_OF_MEMORY = 2
PINNED = POSIX_DESCRIPTOR = ON_DEVICE = 1
READ_WRITE = 3
POINTER_DEVICE_ORDINAL = 9


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise UnsupportedError(f"arrays on a GPU need NVIDIA's driver: {error}") from None
    driver.cuInit(0)
    return driver


def _call(name: str, *args: object) -> None:
    if status := getattr(_driver(), name)(*args):
        text = ctypes.c_char_p()
        _driver().cuGetErrorName(status, byref(text))
        kind = TooLargeError if status == OUT_OF_MEMORY else DeviceError
        raise kind(f"{name} failed with {(text.value or b'?').decode()} ({status})")


def _get(name: str, kind: Any, *args: object) -> Any:
    """For a call whose first argument takes its answer."""
    answer = kind()
    _call(name, byref(answer), *args)
    return answer


@functools.cache
def _context(ordinal: int) -> object:
    return _get("cuDevicePrimaryCtxRetain", c_void_p, _get("cuDeviceGet", c_int, ordinal))


@contextlib.contextmanager
def _on(ordinal: int) -> Iterator[None]:
    _call("cuCtxPushCurrent_v2", _context(ordinal))
    try:
        yield
    finally:
        _get("cuCtxPopCurrent_v2", c_void_p)


def uuids() -> list[str]:
    """Of each GPU that this process sees, by its ordinal."""
    devices = (_get("cuDeviceGet", c_int, i) for i in range(_get("cuDeviceGetCount", c_int).value))
    return [bytes(_get("cuDeviceGetUuid_v2", ctypes.c_ubyte * 16, each)).hex() for each in devices]


def ordinal_of(values: Foreign) -> int:
    where = c_uint64(values.address)
    return int(_get("cuPointerGetAttribute", c_int, POINTER_DEVICE_ORDINAL, where).value)


def order_on_gpu(values: Foreign) -> str | None:
    return order_of(np.asarray(values))


def await_writers(values: Foreign) -> None:
    """On every stream, since those who were given an array earlier may be using it on any."""
    with _on(ordinal_of(values)):
        _call("cuCtxSynchronize")


def copy(values: Foreign, to: int, address: int, size: int) -> None:
    """Of their memory, once they are made, to any other. It waits."""
    with _on(ordinal_of(values)):
        stream = c_void_p(values.stream)
        _call("cuMemcpyAsync", c_uint64(to), c_uint64(address), c_size_t(size), stream)
        _call("cuStreamSynchronize", stream)


def to_host(values: Foreign) -> NDArray[Any]:
    strides = np.asarray(values).strides
    reaches = [(size - 1) * stride for size, stride in zip(values.shape, strides, strict=True)]
    first, last = (sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
    span = np.empty(last - first + values.dtype.itemsize if values.nbytes else 0, np.uint8)
    if span.size:
        copy(values, span.ctypes.data, values.address + first, span.size)
    layout = values.shape, values.dtype, strides, values.is_bfloat16
    return Foreign(span, span.ctypes.data - first, *layout).on_host()


def _free(pid: int, ordinal: int, address: int, size: int) -> None:
    if pid == os.getpid():  # a forked child has no use of CUDA
        with contextlib.suppress(DeviceError), _on(ordinal):
            _call("cuCtxSynchronize")  # another library's kernel may still be reading it
            _call("cuMemUnmap", c_uint64(address), c_size_t(size))
            _call("cuMemAddressFree", c_uint64(address), c_size_t(size))


class GpuRegion:
    """As a Region, on the GPU that has this ordinal here and this id in the daemon."""

    def __init__(self, size: int, ordinal: int, device: str) -> None:
        self.ordinal, self.device = ordinal, device
        # A CUmemAllocationProp, and a CUmemAccessDesc.
        kind = (c_int * 8)(PINNED, POSIX_DESCRIPTOR, ON_DEVICE, ordinal)
        access = (c_int * 3)(ON_DEVICE, ordinal, READ_WRITE)
        none = c_uint64(0)
        with _on(ordinal):
            granule = _get("cuMemGetAllocationGranularity", c_size_t, kind, 0).value
            self.size: int = -(-size // granule) * granule
            length = c_size_t(self.size)
            handle = _get("cuMemCreate", c_uint64, length, kind, none)
            try:
                fd = _get("cuMemExportToShareableHandle", c_int, handle, POSIX_DESCRIPTOR, none)
                self.fd: int = fd.value
                self._close = weakref.finalize(self, os.close, self.fd)
                address = _get("cuMemAddressReserve", c_uint64, length, none, none, none)
                _call("cuMemMap", address, length, none, handle, none)
                self.address: int = address.value
                free = weakref.finalize(self, _free, os.getpid(), ordinal, self.address, self.size)
                free.atexit = False
                _call("cuMemSetAccess", address, length, access, c_size_t(1))
            finally:
                _call("cuMemRelease", handle)  # the mapping and the descriptor each keep it

    def map(self, deadline: Deadline | None = None) -> None:
        """It is mapped from the start."""

    def close_descriptor(self) -> None:
        self.fd = -1
        self._close()

    def holds(self, address: int) -> bool:
        return 0 <= address - self.address < self.size

    def loan(self) -> "GpuArray":
        return GpuArray(self, (self.size,), np.dtype(np.uint8))


class GpuArray:
    """A row-major array on a GPU, which torch, CuPy and JAX take by DLPack with no copy."""

    def __init__(self, region: GpuRegion, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._values, self._ordinal = Foreign(region, region.address, shape, dtype), region.ordinal
        self.shape, self.dtype, self.device = shape, dtype, region.device
        self.address = region.address

    def __repr__(self) -> str:
        return f"GpuArray({self.dtype} {list(self.shape)} on {self.device})"

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self._ordinal

    def __dlpack__(self, **_: object) -> object:
        """A job's reply comes after its last write, so no stream has to wait."""
        return dlpack.capsule_on_gpu(self._values, self._ordinal)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self._values.__array_interface__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        await_writers(self._values)
        return np.asarray(to_host(self._values), dtype)
