"""eval of fields in chunks. Each gets a halo from its neighbours, which is then cut off."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap

from ..arrays import Result
from ..errors import InvalidError
from .worker import as_array, run

DERIVATIVES = {
    "dx": 0,
    "dy": 0,
    "dz": 0,
    "laplacian": 0,
    "curl": 0,
    "gradient": 1,
    "divergence": -1,
}
AXES_GAINED = DERIVATIVES | {"mag": -1, "dot": -1, "stack": 1}
REDUCTIONS = {*"sum min max argmin argmax mean var std count maxabs rms histogram".split()}  # noqa: SIM905


def eval(
    expression: str,
    inputs: Mapping[str, Any],
    *,
    steps: int = 1,
    order: int = 2,
    spacing: float | Sequence[float] | None = None,
    boundary: str | Sequence[str] = "one_sided",
) -> Result:
    """As Client.eval, for row-major fields on one grid, [..., nx, ny, nz]. Each output is a Dask
    array on that grid, so there are no reductions, and only components can be indexed."""
    numbers = {name: value for name, value in inputs.items() if type(value) in (bool, int, float)}
    arrays = {name: as_array(value, name) for name, value in inputs.items() if name not in numbers}
    if not arrays or min(array.ndim for array in arrays.values()) < 3:
        raise InvalidError("on Dask, eval takes numbers and at least one field, [..., nx, ny, nz]")
    options = {"expression": expression, "order": order, "spacing": spacing, "boundary": boundary}
    grid = np.broadcast_shapes(*(array.shape[-3:] for array in arrays.values()))
    fields = {name: da.broadcast_to(a, (*a.shape[:-3], *grid)) for name, a in arrays.items()}
    corners = {
        name: np.ones((*a.shape[:-3], *np.minimum(grid, 16)), a.dtype) for name, a in fields.items()
    }
    planned = dask.delayed(run)(
        "eval", inputs=corners | numbers, steps=steps, dry_run=True, **options
    ).compute()
    outputs = {name: v for name, v in planned.items() if isinstance(v, dict) and "shape" in v}
    depth = _depth(
        expression,
        {name: a.ndim - 3 for name, a in fields.items()},
        set(inputs) - set(outputs) if steps > 1 else set(),
    )
    if any(len(output["shape"]) < 3 for output in outputs.values()):
        raise InvalidError("on Dask, each output must be a field")

    # A one-sided derivative must find all its points in the chunk at the edge.
    largest = max(arrays.values(), key=lambda array: np.prod(array.shape[-3:]))
    chunks = da.broadcast_to(largest, (*largest.shape[:-3], *grid)).chunks[-3:]
    sizes = [ensure_minimum_chunksize(min(depth * (order + 2), sum(c)), c) for c in chunks]
    halos = [depth * order // 2 * (len(c) > 1) for c in sizes]
    wraps = [kind == "periodic" for kind in np.broadcast_to(boundary, 3)]
    for _ in range(steps):
        results = _step(
            fields, numbers, outputs, options, list(zip(sizes, halos, wraps, strict=True))
        )
        fields = {name: results.get(name, field) for name, field in fields.items()}
    return Result(results)


def _depth(expression: str, ranks: dict[str, int], unseen: set[str]) -> int:
    """How deeply derivatives nest. `ranks` has each field's axes before the grid's."""
    known = {name: (rank, 0) for name, rank in ranks.items()}

    def visit(node: ast.AST) -> tuple[int, int]:
        if isinstance(node, ast.Name):
            return known.get(node.id, (-3, 0))
        parts, gained, name = list(ast.iter_child_nodes(node)), 0, ""
        if isinstance(node, ast.Subscript):
            items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            is_plain = all(ast.unparse(item).lstrip("-").isdigit() for item in items)
            parts, gained = [node.value], -len(items) if is_plain else -99
        elif isinstance(node, ast.Call):
            parts, name = list(node.args), ast.unparse(node.func)
            gained = -99 if name in REDUCTIONS else AXES_GAINED.get(name, 0)
        rank, depth = np.max([(-3, 0), *map(visit, parts)], axis=0).tolist()
        if (gained and min(rank, rank + gained) < 0) or (name == "cross" and rank < 1):
            raise InvalidError(
                f"on Dask, {ast.unparse(node)} would cross chunks; "
                "give its operand as an output, and index or reduce that"
            )
        return rank + gained, depth + (name in DERIVATIVES)

    deepest = 0
    for statement in ast.parse(
        "\n".join(map(str.strip, expression.lstrip("\ufeff").splitlines()))
    ).body:
        assert isinstance(statement, ast.Assign | ast.Expr)
        values = [visit(value) for value in getattr(statement.value, "elts", [statement.value])]
        for target in getattr(statement, "targets", []):
            names = [name.id for name in getattr(target, "elts", [target])]
            if unseen.intersection(names):
                raise InvalidError("on Dask, a name that carries over must be an output")
            known |= dict(zip(names, values, strict=True))
        deepest = max(deepest, *(depth for _, depth in values))
    return deepest


def _step(
    fields: dict[str, Any],
    numbers: dict[str, Any],
    outputs: dict[str, Any],
    options: dict[str, Any],
    axes: list[tuple[Any, int, bool]],
) -> dict[str, Any]:
    sizes, halos, wraps = zip(*axes, strict=True)
    blocks = {}
    for name, field in fields.items():
        lead = field.ndim - 3
        edges = ("none",) * lead + tuple("periodic" if wrap else "none" for wrap in wraps)
        padded = overlap(field.rechunk((-1,) * lead + sizes), (0,) * lead + halos, edges)
        blocks[name] = padded.to_delayed()[(0,) * lead]
    pieces = {name: np.empty([len(c) for c in sizes], object) for name in outputs}
    for place in np.ndindex(*map(len, sizes)):
        shape = tuple(c[i] for c, i in zip(sizes, place, strict=True))
        firsts = [halo * (wrap or i > 0) for (_, halo, wrap), i in zip(axes, place, strict=True)]
        inputs = {name: block[place] for name, block in blocks.items()} | numbers
        done = dask.delayed(_evaluate)(inputs, options, list(outputs), firsts, shape)
        for name, output in outputs.items():
            pieces[name][place] = da.from_delayed(
                done[name], (*output["shape"][:-3], *shape), output["dtype"]
            )
    return {name: da.block(each.tolist()) for name, each in pieces.items()}


def _evaluate(
    inputs: dict[str, Any],
    options: dict[str, Any],
    names: list[str],
    firsts: list[int],
    shape: tuple[int, ...],
) -> dict[str, Any]:
    result = run("eval", inputs=inputs, **options)
    kept = [slice(first, first + size) for first, size in zip(firsts, shape, strict=True)]
    return {name: np.array(result[name][(..., *kept)]) for name in names}
