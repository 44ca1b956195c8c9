"""Client for gcomputed.

>>> import gcompute
>>> with gcompute.connect() as client:
...     client.reduce([[1.0, 2.0], [3.0, 4.0]], ops=["sum"], axis=0).sum
array([4., 6.])
"""

from .arrays import Bricks, Resident, Result
from .client import Client, connect
from .comparison import Comparison
from .cuda import GpuArray
from .errors import (
    BusyError,
    CancelledError,
    DeniedError,
    DeviceError,
    Error,
    InternalError,
    InvalidError,
    NotFoundError,
    TimedOutError,
    TooLargeError,
    UnreachableError,
    UnsupportedError,
)
from .future import Future

__version__ = "0.1.0"

__all__ = [
    "Bricks",
    "BusyError",
    "CancelledError",
    "Client",
    "Comparison",
    "DeniedError",
    "DeviceError",
    "Error",
    "Future",
    "GpuArray",
    "InternalError",
    "InvalidError",
    "NotFoundError",
    "Resident",
    "Result",
    "TimedOutError",
    "TooLargeError",
    "UnreachableError",
    "UnsupportedError",
    "connect",
]
