"""Each chunk is differentiated with a halo from its neighbours, which is then cut off."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize

from ..arrays import Result
from ..errors import InvalidError
from .worker import as_array, real_type, run


def stencil(
    input: Any,
    op: str,
    *,
    order: int = 2,
    spacing: float | Sequence[float] | None = None,
    boundary: str | Sequence[str] = "one_sided",
) -> Result:
    """As Client.stencil, for a row-major field; `output` is a Dask array."""
    array = as_array(input, "input")
    if array.ndim not in (3, 4):
        raise InvalidError(
            f"input must be [nx, ny, nz] or [3, nx, ny, nz], not {list(array.shape)}"
        )
    is_scalar = array.ndim == 3
    gives_scalar = op == "divergence" or (op == "laplacian" and is_scalar)
    components = 1 if gives_scalar else 9 if op == "gradient" and not is_scalar else 3
    # A one-sided stencil must find all its points in the chunk at the edge.
    sizes = [ensure_minimum_chunksize(min(order + 2, sum(c)), c) for c in array.chunks[-3:]]
    field = (array[None] if is_scalar else array).rechunk((-1, *sizes))
    halos = [order // 2 * (len(c) > 1) for c in sizes]
    wraps = [kind == "periodic" for kind in np.broadcast_to(boundary, 3)]

    def differentiate(chunk: Any, block_id: tuple[int, ...] = ()) -> Any:
        args = {"op": op, "order": order, "spacing": spacing, "boundary": boundary}
        output = run("stencil", input=chunk[0] if is_scalar else chunk, **args).output
        kept = []
        for c, i, halo, wrap in zip(sizes, block_id[1:], halos, wraps, strict=True):
            first = halo if wrap or i > 0 else 0
            kept.append(slice(first, first + c[i]))
        return np.array(output.reshape(-1, *chunk.shape[1:])[(..., *kept)])

    output = da.map_overlap(
        differentiate,
        field,
        depth=(0, *halos),
        boundary=("none", *("periodic" if wrap else "none" for wrap in wraps)),
        trim=False,
        chunks=((components,), *sizes),
        meta=np.empty((0,) * 4, real_type(array.dtype)),
    )
    if components == 9:
        output = da.stack([output[:3], output[3:6], output[6:]])
    return Result({"output": output[0] if gives_scalar else output})
