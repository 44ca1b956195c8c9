"""Steps that an exception from a signal handler, such as Ctrl-C's, cannot cut in two.

Python runs a handler as a call returns, so `results.append(function())` can lose the result of a
call that was made. It runs none between C functions that another C function calls.
"""

import io
import itertools
from collections.abc import Callable
from typing import Any


def record(results: list[Any], function: Callable[..., Any], *args: Any) -> None:
    """Appends what a C function returns."""
    results.extend(itertools.starmap(function, [args]))


def pass_on(items: list[Any], function: Callable[[Any], Any]) -> None:
    """Removes the first item and gives it to a C function."""
    next(map(function, map(items.pop, [0])))


def open_file(function: Callable[..., int], *args: Any) -> io.FileIO:
    """Owns the descriptor that a C function returns."""
    return next(map(io.FileIO, itertools.starmap(function, [args])))
