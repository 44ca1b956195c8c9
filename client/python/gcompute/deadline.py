"""A request's `timeout_ms`, which also covers the time that its inputs take to be shared."""

import math
import time
from collections.abc import Mapping
from numbers import Integral
from typing import Any

from numpy.typing import NDArray

from .errors import TimedOutError

PIECE_BYTES = 1 << 24  # what is mapped or copied between two looks at the clock
MOST_MS = 2**31 - 1


class WaitedEnoughError(TimedOutError):
    """The end of a wait, and not of its request."""


class Deadline:
    def __init__(self, timeout_ms: int, kind: type[TimedOutError] = TimedOutError) -> None:
        self._timeout_ms, self._kind = timeout_ms, kind
        self._end = time.monotonic() + timeout_ms / 1000

    @classmethod
    def of_wait(cls, seconds: float) -> "Deadline":
        return cls(math.ceil(min(seconds * 1000, MOST_MS)), WaitedEnoughError)

    def error(self) -> TimedOutError:
        return self._kind(f"not finished within timeout_ms, {self._timeout_ms}")

    def check(self) -> int:
        """Raises once it has passed, and until then gives the milliseconds that are left."""
        left_ms = math.ceil((self._end - time.monotonic()) * 1000)
        if left_ms <= 0:
            raise self.error()
        return min(left_ms, self._timeout_ms)


def deadline_of(args: Mapping[str, Any]) -> Deadline | None:
    """None also for a value that the daemon will refuse."""
    timeout_ms = args.get("timeout_ms")
    if timeout_ms is None:  # compare and tune take that of their job
        return deadline_of(args["args"]) if isinstance(args.get("args"), dict) else None
    if isinstance(timeout_ms, bool) or not isinstance(timeout_ms, Integral):
        return None
    return Deadline(int(timeout_ms)) if 0 < int(timeout_ms) <= MOST_MS else None


def copy_within(deadline: Deadline | None, to: NDArray[Any], values: NDArray[Any]) -> None:
    """`to` is contiguous, in either order."""
    if deadline:
        deadline.check()
    if not deadline or to.nbytes <= PIECE_BYTES:
        to[...] = values
    elif not to.flags.c_contiguous:
        copy_within(deadline, to.T, values.T)
    elif len(to) == 1:
        copy_within(deadline, to[0], values[0])
    else:
        rows = max(PIECE_BYTES // to[0].nbytes, 1)
        for at in range(0, len(to), rows):
            copy_within(deadline, to[at : at + rows], values[at : at + rows])
