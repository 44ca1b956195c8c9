"""Jobs whose limit is memory: one centroid, reductions, reblocking and uploads."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gcompute
from support import oracle

from .case import Action, Case, Job, on_gpu, uniform


def faiss_table(points: NDArray[Any], centroids: NDArray[Any]) -> Action:
    import faiss

    return lambda: faiss.pairwise_distances(points, centroids)


def one_centroid(kind: str, order: str = "C") -> Job:
    points, centroid = np.asarray(uniform(131072, 256), order=order), uniform(1, 256)  # type: ignore[call-overload]

    def formula(torch: Any, x: Any, c: Any) -> Any:
        return ((x - c) ** 2).sum(1)

    peers: dict[str, Callable[[], Action]] = {"FAISS": partial(faiss_table, points, centroid)}
    if kind == "gpu":
        peers = {"torch.compile": partial(on_gpu, formula, points, centroid, compiled=True)}
    return Job(
        "distance",
        {"points": points, "centroids": centroid},
        lambda output: oracle.check_distances(output("distance").T, centroid, points),
        peers,
    )


def reduction(kind: str, shape: tuple[int, ...], ops: list[str], axis: int | None = None) -> Job:
    x = uniform(*shape)

    def in_torch(torch: Any, x: Any) -> Any:
        if ops == ["mean", "var"]:
            return torch.var_mean(x, axis, correction=0)
        return [getattr(torch, {"min": "amin", "max": "amax"}.get(op, op))(x, axis) for op in ops]

    def in_numpy() -> Any:
        return [getattr(np, op)(x, axis) for op in ops]

    def check(output: Callable[[str], Any]) -> None:
        some = slice(None, None, 997) if axis else ...  # of the many slices along the first axis
        for op in ops:
            wide = {"dtype": np.float64} if op in ("sum", "mean", "var") else {}
            expected = getattr(np, op)(x[some], axis, **wide)
            np.testing.assert_allclose(np.asarray(output(op))[some], expected, 1e-10)

    fused = len(ops) > 2
    peers: dict[str, Callable[[], Action]] = {"NumPy": lambda: in_numpy}
    if kind == "gpu":
        peers = {
            "torch.compile" if fused else "torch": partial(on_gpu, in_torch, x, compiled=fused)
        }
    return Job(
        "reduce",
        {"input": x, "ops": ops, "axis": axis},
        check,
        peers,
        keep=tuple(ops) if axis is not None and x.size // shape[axis] > 1000 else (),
    )


def reblock(kind: str, side: int, back: bool = False) -> Job:
    grid = uniform(3, side, side, side)
    bricks = oracle.to_bricks(grid, (8, 8, 8))
    source = bricks if back else grid.reshape(3, *(side // 8, 8) * 3)
    axes = (0, 1, 4, 2, 5, 3, 6) if back else (0, 1, 3, 5, 2, 4, 6)

    def check(output: Callable[[str], Any]) -> None:
        got = output("output")
        assert np.array_equal(got, grid) if back else np.array_equal(got.data, bricks)

    def in_torch(torch: Any, x: Any) -> Any:
        return x.permute(axes).contiguous()

    peers: dict[str, Callable[[], Action]] = {"NumPy": lambda: source.transpose(axes).copy}
    if kind == "gpu":
        peers = {"torch.compile": partial(on_gpu, in_torch, source, compiled=True)}
    args: dict[str, Any] = {"input": grid, "block": 8}
    if back:
        args = {"input": gcompute.Bricks(bricks, grid.shape[1:])}
    return Job("reblock", args, check, peers, keep=("output",))


def upload() -> Job:
    x = uniform(2**28)

    def pinned() -> Action:
        import torch

        host = torch.from_numpy(x).pin_memory()
        return lambda: host.cuda(non_blocking=True)

    def check(output: Callable[[str], Any]) -> None:
        assert np.array_equal(output("@uploaded"), x)

    args = {"name": "uploaded", "array": x}
    return Job("put", args, check, {"torch": pinned}, clock="wall", from_region=True)


BOX = ["sum", "min", "max"]
SHAPES = {
    "3-columns": ((2**28 // 3, 3), 0),
    "100000-columns": ((2684, 100000), 0),
    "100001-columns": ((2684, 100001), 0),
    "rows-of-3": ((2**28 // 3, 3), 1),
    "rows-of-7": ((2**28 // 7, 7), 1),
    "rows-of-32": ((2**23, 32), 1),
    "rows-of-250": ((2**28 // 250, 250), 1),
    "middle-axis": ((512, 1024, 512), 1),
    "short-middle": ((2**28 // 35, 7, 5), 1),
}
CPU_SHAPES = {
    "rows-of-3": ("sum", (2**26 // 3, 3), 1),
    "rows-of-32": ("argmin", (2**21, 32), 1),
    "4-rows": ("sum", (4, 2**24), 0),
}

CASES = [
    Case("centroid", "gpu", "distance, 131072x256 to one centroid", partial(one_centroid, "gpu")),
    Case("centroid-f", "gpu", "the same in F order", partial(one_centroid, "gpu", "F")),
    Case("sum", "gpu", "sum, 2^28", partial(reduction, "gpu", (2**28,), ["sum"])),
    Case("box", "gpu", "sum, min, max per column, 11,000,000x4",
         partial(reduction, "gpu", (11_000_000, 4), BOX, 0)),
    Case("var", "gpu", "mean and var, 2^28", partial(reduction, "gpu", (2**28,), ["mean", "var"])),
    Case("argmin", "gpu", "argmin, 2^28", partial(reduction, "gpu", (2**28,), ["argmin"])),
    Case("reblock", "gpu", "reblock 3x512^3 to 8^3", partial(reblock, "gpu", 512)),
    Case("unblock", "gpu", "bricks back to row-major", partial(reblock, "gpu", 512, back=True)),
    Case("upload", "gpu", "put 1 GiB from shared memory", upload),
    *(
        Case(name, "gpu", f"sum over axis {axis} of {'x'.join(map(str, shape))}",
             partial(reduction, "gpu", shape, ["sum"], axis), headline=False)
        for name, (shape, axis) in SHAPES.items()
    ),
    Case("centroid", "cpu", "distance, 131072x256 to one centroid", partial(one_centroid, "cpu")),
    Case("sum", "cpu", "sum, 2^26", partial(reduction, "cpu", (2**26,), ["sum"])),
    Case("box", "cpu", "sum, min, max per column, 11,000,000x4",
         partial(reduction, "cpu", (11_000_000, 4), BOX, 0)),
    Case("reblock", "cpu", "reblock 3x256^3 to 8^3", partial(reblock, "cpu", 256)),
    Case("unblock", "cpu", "bricks back to row-major", partial(reblock, "cpu", 256, back=True)),
    *(
        Case(name, "cpu", f"{op} over axis {axis} of {'x'.join(map(str, shape))}",
             partial(reduction, "cpu", shape, [op], axis), headline=False)
        for name, (op, shape, axis) in CPU_SHAPES.items()
    ),
]  # fmt: skip
