"""The daemon's methods, as Python methods.

Every job also takes `into`, `device`, `variant`, `priority`, `timeout_ms`, and `progress`, which
is a function of (done, total).
"""

import builtins
import os
from collections.abc import Sequence
from typing import Any

from .arrays import Array, Resident, Result, from_description
from .session import Session


class Client(Session):
    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def distance(
        self, points: Array, centroids: Array, *, metric: str | None = None, **options: Any
    ) -> Result:
        """`distance`, [n, k]: from every point to every centroid."""
        return self.call("distance", points=points, centroids=centroids, metric=metric, **options)

    def nearest(
        self, points: Array, centroids: Array, *, metric: str | None = None, **options: Any
    ) -> Result:
        """`index` and `distance`, both [n], of each point's nearest centroid."""
        return self.call("nearest", points=points, centroids=centroids, metric=metric, **options)

    def knn(
        self,
        queries: Array,
        points: Array,
        k: int,
        *,
        metric: str | None = None,
        exclude_self: bool = False,
        **options: Any,
    ) -> Result:
        """`index` and `distance`, both [q, k], of each query's nearest points, nearest first."""
        options |= {"metric": metric, "exclude_self": exclude_self}
        return self.call("knn", queries=queries, points=points, k=k, **options)

    def kmeans(
        self,
        points: Array,
        k: int | None = None,
        *,
        init: Array | None = None,
        weights: Array | None = None,
        n_init: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> Result:
        """`centroids`, `labels`, `counts`, `inertia`, `iterations` and `converged`."""
        options |= {"n_init": n_init, "max_iter": max_iter, "tol": tol, "seed": seed}
        return self.call("kmeans", points=points, k=k, init=init, weights=weights, **options)

    def reduce(
        self,
        input: Array,
        ops: Sequence[str],
        *,
        axis: int | None = None,
        ddof: int = 0,
        skip_nan: bool = False,
        **options: Any,
    ) -> Result:
        """One output for each of `ops`, under its name."""
        return self.call(
            "reduce", input=input, ops=ops, axis=axis, ddof=ddof, skip_nan=skip_nan, **options
        )

    def reblock(
        self, input: Array, block: int | Sequence[int] | None = None, **options: Any
    ) -> Result:
        """`output`: bricks of size `block`, or without it the row-major grid."""
        return self.call("reblock", input=input, block=block, **options)

    def stencil(
        self,
        input: Array,
        op: str,
        *,
        order: int | None = None,
        spacing: float | Sequence[float] | None = None,
        boundary: str | Sequence[str] | None = None,
        **options: Any,
    ) -> Result:
        """`output`: the gradient, divergence, curl, laplacian or partials of a 3D field."""
        options |= {"order": order, "spacing": spacing, "boundary": boundary}
        return self.call("stencil", input=input, op=op, **options)

    def put(self, name: str, array: Array, **options: Any) -> Resident:
        """Copies an array to a device, where jobs find it by name."""
        handle: Resident = from_description(
            dict(self.call("put", name=name, array=array, **options))
        )
        return handle

    def get(self, name: str | Resident, **options: Any) -> Any:
        return self.call("get", name=name, **options).array

    def drop(self, name: str | Resident) -> None:
        self.call("drop", name=name)

    def list(self) -> builtins.list[Resident]:
        return [from_description(entry) for entry in self.call("list").arrays]

    def devices(self) -> builtins.list[dict[str, Any]]:
        return list(self.call("devices").devices)


def connect(socket: str | os.PathLike[str] | None = None) -> Client:
    """Connects to `socket`, GCOMPUTE_SOCKET, the system's daemon or the user's own, which is
    started if need be."""
    return Client(socket)
