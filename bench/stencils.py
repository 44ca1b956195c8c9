"""Finite differences. The peers do the interior alone; gcompute's time includes the edges."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import gcompute
from support import oracle

from .case import Action, Case, Job, on_gpu, uniform

SECOND: dict[int, list[float]] = {2: [-2, 1], 8: [-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]}


def interior(stack: Callable[..., Any], f: Any, op: str, order: int) -> Any:
    """By slices, which NumPy and torch both understand."""
    r = order // 2

    def shifted(x: Any, axis: int, by: int) -> Any:
        moves = [by * (a == axis) for a in range(3)]
        return x[tuple(slice(r + m, n - r + m) for m, n in zip(moves, x.shape, strict=True))]

    def d(c: int, axis: int) -> Any:
        return shifted(f[c], axis, 1) - shifted(f[c], axis, -1)

    if op == "divergence":
        return (d(0, 0) + d(1, 1) + d(2, 2)) * 0.5
    if op == "curl":
        return stack([(d(b, a) - d(a, b)) * 0.5 for a, b in [(1, 2), (2, 0), (0, 1)]])
    return sum(SECOND[order][abs(k)] * shifted(f, a, k) for a in range(3) for k in range(-r, r + 1))


def stencil(
    kind: str,
    op: str,
    grid: tuple[int, ...],
    order: int = 2,
    block: int = 0,
    boundary: str = "one_sided",
) -> Job:
    field = uniform(*grid) if op == "laplacian" else uniform(3, *grid)

    def check(output: Callable[[str], Any]) -> None:
        """The slabs at both ends of x, which between them touch every face."""
        got = output("output")
        if block:
            got = got.data.transpose(*range(got.data.ndim - 6), -6, -3, -5, -2, -4, -1)
            got = got.reshape(*got.shape[:-6], *(-(-n // block) * block for n in grid))
            got = got[..., : grid[0], : grid[1], : grid[2]]
        ends = np.concatenate([field[..., :24, :, :], field[..., -24:, :, :]], -3)
        want = oracle.stencil(ends, op, order, boundary=boundary)
        for kept in (slice(20), slice(-20, None)):
            np.testing.assert_allclose(
                got[..., kept, :, :], want[..., kept, :, :], 0, 2e-6 * 2**order
            )

    def in_torch(torch: Any, f: Any) -> Any:
        return interior(torch.stack, f, op, order)

    peers: dict[str, Callable[[], Action]] = {
        "NumPy": lambda: partial(interior, np.stack, field, op, order)
    }
    if kind == "gpu":
        peers = {"torch.compile": partial(on_gpu, in_torch, field, compiled=True)}
    stored = gcompute.Bricks(oracle.to_bricks(field, (block,) * 3), grid) if block else field
    args = {"input": stored, "op": op, "order": order, "boundary": boundary}
    return Job("stencil", args, check, peers, keep=("output",))


def case(
    name: str,
    kind: str,
    op: str,
    order: int = 2,
    block: int = 0,
    headline: bool = True,
) -> Case:
    grid = (512 if kind == "gpu" else 256,) * 3
    title = (
        f"{op}, {'x'.join(map(str, grid))}, order {order}{f', in {block}^3 bricks' * bool(block)}"
    )
    return Case(name, kind, title, partial(stencil, kind, op, grid, order, block), headline)


CASES = [
    case("divergence", "gpu", "divergence"),
    case("divergence-bricks", "gpu", "divergence", block=8),
    case("laplacian", "gpu", "laplacian"),
    case("laplacian-8", "gpu", "laplacian", 8),
    case("laplacian-8-bricks", "gpu", "laplacian", 8, block=8, headline=False),
    case("curl", "gpu", "curl"),
    case("divergence", "cpu", "divergence"),
    case("divergence-bricks", "cpu", "divergence", block=8),
    case("laplacian-8", "cpu", "laplacian", 8, headline=False),
]
