"""What goes into a request and comes out of a reply, and its form on the wire."""

import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InvalidError


@dataclass(frozen=True)
class Resident:
    """An array in the daemon. Its name alone serves as well."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    grid: tuple[int, ...] | None = None
    __iter__ = None  # which indexing would otherwise allow, a request for each row

    def __getitem__(self, index: Any) -> Any:
        """Fetches only that part, through the client that it came from."""
        session = self.__dict__.get("_session", lambda: None)()
        if session is None:
            raise IndexError(f"the client that gave '{self.name}' is gone; use client.eval")
        items = ", ".join(map(_index_text, index if isinstance(index, tuple) else (index,)))
        # The axis at the end keeps it out of bricks, and gives one value its dtype.
        text = f"x[{items or '...'}][..., None]"
        try:
            return session.call("eval", expression=text, inputs={"x": self}).output[..., 0][()]
        except InvalidError as error:
            raise IndexError(str(error).split(": ", 1)[-1]) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Resident, (self.name, self.dtype, self.shape, self.grid)


def _index_text(item: Any) -> str:
    if isinstance(item, slice):
        return ":".join(map(_index_text, (item.start, item.stop, item.step)))
    if item is None or item is ...:
        return "..." if item else "None"
    if isinstance(item, bool) or not isinstance(item, int | np.integer):
        raise IndexError("a resident array takes integers, slices, ... and None")
    return str(int(item))


@dataclass(frozen=True, eq=False)
class Bricks:
    """A grid cut into bricks: `data` has the stored shape, and `grid` is (nx, ny, nz)."""

    data: NDArray[Any]
    grid: tuple[int, ...]


Array = ArrayLike | Bricks | Resident | str


class Result(Mapping[str, Any]):
    """A reply's members, as keys or as attributes."""

    def __init__(self, members: dict[str, Any]) -> None:
        self.__dict__.update(members)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the result has no {name!r}; it has {', '.join(self)}")

    def __getitem__(self, name: str) -> Any:
        return self.__dict__[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__dict__)

    def __len__(self) -> int:
        return len(self.__dict__)

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self.items() if name != "timing")
        return f"Result({', '.join(shown)})"


def as_plain(value: Any) -> Any:
    """What stands for a handle or a NumPy value in a message."""
    if isinstance(value, Resident):
        return value.name
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def order_of(array: NDArray[Any]) -> str | None:
    """The order in which the daemon can read the array as it lies, if there is one."""
    if not array.dtype.isnative:
        return None
    return "C" if array.flags.c_contiguous else "F" if array.flags.f_contiguous else None


def is_description(value: Any) -> bool:
    return isinstance(value, dict) and "dtype" in value and "shape" in value


def from_description(
    described: dict[str, Any], data: NDArray[Any] | None = None, session: object = None
) -> Any:
    """The array that a reply describes. `data` has its values, if they went to a region."""
    dtype, shape = np.dtype(described["dtype"]), tuple(described["shape"])
    grid = tuple(described["grid"]) if "grid" in described else None
    if "name" in described:
        resident = Resident(described["name"], dtype, shape, grid)
        if session is not None:
            resident.__dict__["_session"] = weakref.ref(session)
        return resident
    if "data" in described:
        data = np.frombuffer(described["data"], dtype).reshape(shape).copy()
    if data is None:
        return described
    return Bricks(data, grid) if grid else data
