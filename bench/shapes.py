"""The headline jobs on awkward sizes, types and layouts, to show cliffs."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import gcompute
from support import oracle

from . import memory_bound, search, stencils
from .case import Case, Job


def recast(make: Callable[[], Job], **form: Any) -> Job:
    """The same values, so the same check, in another `dtype` or `order`."""
    job = make()
    arrays = {
        name: np.asarray(value, **form)
        for name, value in job.args.items()
        if isinstance(value, np.ndarray)
    }
    return dataclasses.replace(job, args=job.args | arrays, peers={})


def sum_of_bricks(grid: tuple[int, int, int]) -> Job:
    job = memory_bound.reduction("", (3, *grid), ["sum"])
    job.args["input"] = gcompute.Bricks(oracle.to_bricks(job.args["input"], (8, 8, 8)), grid)
    return job


def cases_for(kind: str) -> list[Case]:
    on_gpu = kind == "gpu"
    rows, side = (2**20, 512) if on_gpu else (65536, 256)
    usual = {
        "table": partial(search.table, kind, rows),
        "nearest": partial(search.nearest, kind, rows),
        "kmeans": partial(search.kmeans, kind, rows, 20 if on_gpu else 5),
        "reblock": partial(memory_bound.reblock, kind, side),
        "divergence": partial(stencils.stencil, kind, "divergence", (side,) * 3),
    }
    odd = {
        "nearest-odd": (
            "nearest, 3 rows and 1 column fewer",
            partial(search.nearest, kind, rows - 3, 127),
        ),
        "table-odd": (
            "distance, 3 rows fewer on each side and 1 column fewer",
            partial(search.table, kind, rows - 3, 1021, 127),
        ),
        "nearest-10x": ("nearest, ten times the rows", partial(search.nearest, kind, 10 * rows)),
    }
    for name, grid in {"odd": (500, 301, 77), "round": (512, 288, 80)}.items():
        sides = "x".join(map(str, grid))
        divergence = partial(stencils.stencil, kind, "divergence", grid)
        odd[f"{name}-grid"] = f"divergence, {sides}", divergence
        odd[f"{name}-bricks"] = f"divergence, {sides} in 8^3 bricks", partial(divergence, block=8)
        odd[f"{name}-bricks-sum"] = f"sum, 3x{sides} in 8^3 bricks", partial(sum_of_bricks, grid)
    for name, n in {"odd": side - 5, "round": side}.items():
        wide = partial(stencils.stencil, kind, "laplacian", (n, n, n), 8)
        odd[f"{name}-periodic"] = (
            f"laplacian, {n}^3, order 8, periodic",
            partial(wide, boundary="periodic"),
        )
    cases = [
        Case(name, kind, title, partial(recast, make), False) for name, (title, make) in odd.items()
    ]
    for name, make in usual.items():
        cases.append(
            Case(f"{name}-f", kind, f"{name} in F order", partial(recast, make, order="F"), False)
        )
        cases.append(
            Case(
                f"{name}-f64", kind, f"{name} in float64", partial(recast, make, dtype="f8"), False
            )
        )
    return cases


CASES = [*cases_for("gpu"), *cases_for("cpu")]
