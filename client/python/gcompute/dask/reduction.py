"""Each chunk is reduced by a daemon, and the chunks' summaries are merged here."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray

from ..arrays import Result
from ..errors import InvalidError
from .worker import as_array, in_one_layer, run, starts

Parts = dict[str, NDArray[Any]]  # for each op, one row for each chunk

NEEDS = {"argmin": ["min"], "argmax": ["max"], "var": ["mean"], "std": ["mean", "var"]}


def reduce(
    input: Any,
    ops: Sequence[str],
    *,
    axis: int | None = None,
    ddof: int = 0,
    skip_nan: bool = False,
) -> Result:
    """As Client.reduce."""
    array = as_array(input, "input")
    ops = [ops] if isinstance(ops, str) else list(ops)
    if array.npartitions == 1 or array.size == 0:
        whole = dask.delayed(_summarise)(array, ops, axis, skip_nan, ddof).compute()
        return Result(whole)
    if axis is not None and not -array.ndim <= axis < array.ndim:
        raise InvalidError(f"axis {axis} is out of range for shape {list(array.shape)}")
    asked = sorted({"count", *ops, *(need for op in ops for need in NEEDS.get(op, []))})
    blocks = array.to_delayed()
    summaries = np.empty(blocks.shape, object)
    corners = itertools.product(*map(starts, array.chunks))
    for place, corner in zip(np.ndindex(blocks.shape), corners, strict=True):
        summaries[place] = dask.delayed(_summarise_chunk)(
            blocks[place], corner, array.shape, asked, axis, skip_nan
        )
    lines = summaries.reshape(1, -1) if axis is None else np.moveaxis(summaries, axis, -1)
    places = list(np.ndindex(lines.shape[:-1]))
    merged = dask.compute(
        *in_one_layer(dask.delayed(_merge)(ops, ddof, skip_nan, *lines[place]) for place in places)
    )
    if axis is None or array.ndim == 1:
        return Result({op: merged[0][op].item() for op in ops})
    outputs = {}
    for op in ops:
        tiles = np.empty(lines.shape[:-1], object)
        for place, answers in zip(places, merged, strict=True):
            tiles[place] = answers[op]
        outputs[op] = np.block(tiles.tolist())
    return Result(outputs)


def _summarise(
    chunk: Any, ops: list[str], axis: int | None, skip_nan: bool, ddof: int = 0
) -> dict[str, Any]:
    result = run("reduce", input=chunk, ops=ops, axis=axis, skip_nan=skip_nan, ddof=ddof)
    return {op: result[op] for op in ops}


def _summarise_chunk(
    chunk: Any,
    corner: tuple[int, ...],
    shape: tuple[int, ...],
    ops: list[str],
    axis: int | None,
    skip_nan: bool,
) -> dict[str, Any]:
    """With indices into the whole array."""
    summary = _summarise(chunk, ops, axis, skip_nan)
    for op in {"argmin", "argmax"} & set(ops):
        if axis is None:
            within = np.unravel_index(max(summary[op], 0), chunk.shape)
            summary[op] = np.ravel_multi_index(tuple(np.add(within, corner)), shape)
        else:
            summary[op] = summary[op] + corner[axis]
    if "var" in ops:
        mean = summary["mean"]
        summary["mean_error"] = np.zeros_like(mean)
        if np.any(np.square(mean) > 1e6 * np.asarray(summary["var"])):  # its last bit matters
            centred = chunk - np.expand_dims(mean, 0 if axis is None else axis)
            summary["mean_error"] = _summarise(centred, ["mean"], axis, skip_nan)["mean"]
    if chunk.dtype.kind == "u":  # a plain number has lost its dtype
        summary |= {
            op: np.asarray(summary[op], np.uint64)
            for op in {"sum", "min", "max", "maxabs"} & set(ops)
        }
    return summary


def _merge(ops: list[str], ddof: int, skip_nan: bool, *summaries: dict[str, Any]) -> Parts:
    parts = {op: np.array([summary[op] for summary in summaries]) for op in summaries[0]}
    count = parts["count"]
    lowest, highest = (np.fmin, np.fmax) if skip_nan else (np.minimum, np.maximum)

    def average(values: NDArray[Any], less: int = 0) -> Any:
        total = np.where(count > 0, values * count, 0).sum(0)
        return np.where(count.sum(0) > less, total / (count.sum(0) - less), np.nan)

    def variance() -> Any:
        gaps = parts["mean"] - np.fmin.reduce(parts["mean"]) + parts["mean_error"]
        return average(parts["var"] + (gaps - average(gaps)) ** 2, ddof)

    def first_at(op: str, extreme: Any) -> Any:
        best = extreme.reduce(parts[op])
        holds = (count > 0) & ((parts[op] == best) | (parts[op] != parts[op]))
        first = np.where(holds, parts[f"arg{op}"], np.iinfo(np.int64).max).min(0)
        return np.where(holds.any(0), first, -1)

    rules: dict[str, Callable[[], Any]] = {
        "sum": lambda: _total(parts["sum"]),
        "min": lambda: lowest.reduce(parts["min"]),
        "max": lambda: highest.reduce(parts["max"]),
        "maxabs": lambda: highest.reduce(parts["maxabs"]),
        "argmin": lambda: first_at("min", lowest),
        "argmax": lambda: first_at("max", highest),
        "count": lambda: count.sum(0),
        "mean": lambda: average(parts["mean"]),
        "var": variance,
        "std": lambda: np.sqrt(variance()),
        "rms": lambda: np.sqrt(average(parts["rms"] ** 2)),
    }
    with np.errstate(all="ignore"):
        return {op: np.asarray(rules[op]()) for op in ops}


def _total(sums: NDArray[Any]) -> Any:
    """Integers wrap, so a total that fits is right, and one that does not is far from the truth."""
    total = sums.sum(0)
    if sums.dtype.kind != "f" and (abs(total - sums.sum(0, np.float64)) > math.ldexp(1, 62)).any():
        raise InvalidError(f"the sum does not fit in {sums.dtype}; convert the input to float64")
    return total
