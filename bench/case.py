"""What a benchmark is made of."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Action = Callable[[], Any]


@dataclass
class Job:
    """One request. Its NumPy arguments are made resident before it is timed."""

    method: str
    args: dict[str, Any]
    # Given a function that fetches an output by name, it raises if the answer is wrong.
    check: Callable[[Callable[[str], Any]], None]
    # Each makes the action to time, and raises ImportError if its package is missing.
    peers: dict[str, Callable[[], Action]] = field(default_factory=dict)
    keep: tuple[str, ...] = ()  # large outputs, which stay on the device as a peer's do
    # On a GPU: a key of `timing`; "wall" for the Python client's clock, as always on a CPU; or
    # "bare" for that of a client which only sends and receives, where Python's own time would show.
    clock: str = "kernel_us"
    per: int = 1  # iterations that the time is divided by
    from_region: bool = False
    is_first: bool = False  # its arrays are put anew for each run; on a CPU that is timed too
    grade: Callable[[Any], str] | None = None  # says how good the answer of a peer's action is


@dataclass
class Case:
    name: str
    kind: str  # of device
    title: str
    make: Callable[[], Job]
    headline: bool = True


def uniform(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    return _uniform(math.ceil(math.prod(shape) / 2**20) * 2**20, seed)[: math.prod(shape)].reshape(
        shape
    )


@functools.lru_cache(maxsize=2)
def _uniform(count: int, seed: int) -> NDArray[np.float32]:
    return np.random.default_rng([seed, count]).random(count, np.float32)


def on_gpu(function: Callable[..., Any], *arrays: NDArray[Any], compiled: bool = False) -> Action:
    """`function` of torch and of the arrays, already on the GPU."""
    import torch

    if not torch.cuda.is_available():
        raise ImportError("torch has no GPU")
    tensors = [torch.from_numpy(array).cuda() for array in arrays]
    ready = torch.compile(function, dynamic=False) if compiled else function
    return lambda: ready(torch, *tensors)
