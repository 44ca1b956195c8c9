"""Arrays of other libraries, by DLPack or by CUDA's array interface."""

import contextlib
import ctypes
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InvalidError

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
LEGACY_STREAM = 1
BFLOAT16 = (4, 16)
KINDS = {0: "i", 1: "u", 2: "f", 6: "b"}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        *(("device_type", ctypes.c_int32), ("device_id", ctypes.c_int32), ("ndim", ctypes.c_int32)),
        *(("code", ctypes.c_uint8), ("bits", ctypes.c_uint8), ("lanes", ctypes.c_uint16)),
        *(("shape", ctypes.POINTER(ctypes.c_int64)), ("strides", ctypes.POINTER(ctypes.c_int64))),
        ("byte_offset", ctypes.c_uint64),
    )


_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass
class Foreign:
    """Values in memory that lasts as long as `owner`. Strides are in bytes, or None for row-major.
    On a GPU, the work that makes them may still be queued on `stream`."""

    owner: object
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]  # uint16, for bfloat16
    strides: tuple[int, ...] | None = None
    is_bfloat16: bool = False
    stream: int = LEGACY_STREAM

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """Of memory on a GPU, NumPy may be asked about the layout and about nothing else."""
        return {
            "version": 3,
            "typestr": self.dtype.str,
            "shape": self.shape,
            "strides": self.strides,
            "data": (self.address or 1, False),
        }

    def on_host(self) -> NDArray[Any]:
        values = np.asarray(self)
        return (values.astype(np.uint32) << 16).view(np.float32) if self.is_bfloat16 else values


def device_type(value: Any) -> int | None:
    """None for a value that speaks neither protocol."""
    if hasattr(type(value), "__dlpack_device__"):
        with contextlib.suppress(TypeError, BufferError):  # as Arrow's, for what is no tensor
            return int(value.__dlpack_device__()[0])
    return CUDA if hasattr(type(value), "__cuda_array_interface__") else None


def is_on_gpu(value: Any) -> bool:
    return device_type(value) in (CUDA, CUDA_MANAGED)


def describe(value: Any, argument: str) -> Foreign:
    if not hasattr(type(value), "__dlpack__"):
        found = value.__cuda_array_interface__
        layout = tuple(found["shape"]), np.dtype(found["typestr"]), found.get("strides")
        return Foreign(
            value, found["data"][0], *layout, stream=found.get("stream") or LEGACY_STREAM
        )
    value = value.detach() if getattr(value, "requires_grad", False) else value
    # The producer has that stream wait for its own. A capsule that is not consumed frees itself.
    capsule = value.__dlpack__(stream=LEGACY_STREAM) if is_on_gpu(value) else value.__dlpack__()
    tensor = _Tensor.from_address(_pointer(capsule, b"dltensor"))
    is_bfloat16 = (tensor.code, tensor.bits) == BFLOAT16
    if tensor.lanes != 1 or tensor.bits < 8 or not (tensor.code in KINDS or is_bfloat16):
        name = getattr(value, "dtype", "that DLPack alone knows")
        raise InvalidError(
            f"{argument} has dtype {name}; use bool, an integer, or a float of 16 bits or more"
        )
    size = tensor.bits // 8
    return Foreign(
        capsule,
        (tensor.data or 0) + tensor.byte_offset,
        tuple(tensor.shape[: tensor.ndim]),
        np.dtype(f"{KINDS.get(tensor.code, 'u')}{size}"),
        tuple(size * step for step in tensor.strides[: tensor.ndim]) if tensor.strides else None,
        is_bfloat16,
    )


def capsule_on_gpu(values: Foreign, ordinal: int) -> object:
    """NumPy makes it, so that it can be freed from any thread and at any time."""
    capsule = np.asarray(values).__dlpack__()
    tensor = _Tensor.from_address(_pointer(capsule, b"dltensor"))
    tensor.device_type, tensor.device_id = CUDA, ordinal
    return capsule
