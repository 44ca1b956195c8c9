"""The daemon's methods, as Python methods.

Every job also takes `into`, `device`, `variant`, `priority`, `timeout_ms`, `temporary`, and
`progress`, which is a function of (done, total).
"""

import builtins
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from .arrays import Array, Resident, Result, from_description
from .comparison import Comparison
from .session import Session

Period = float | Sequence[float] | None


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
        self,
        points: Array,
        centroids: Array,
        *,
        metric: str | None = None,
        period: Period = None,
        **options: Any,
    ) -> Result:
        """`index` and `distance`, both [n], of each point's nearest centroid."""
        options |= {"metric": metric, "period": period}
        return self.call("nearest", points=points, centroids=centroids, **options)

    def knn(
        self,
        queries: Array,
        points: Array,
        k: int,
        *,
        metric: str | None = None,
        exclude_self: bool = False,
        self_offset: int | None = None,
        mask: Array | None = None,
        exclude: Array | None = None,
        period: Period = None,
        **options: Any,
    ) -> Result:
        """`index` and `distance`, both [q, k], of each query's nearest points, nearest first. Only
        points that are true in `mask`, and not listed in `exclude`, are found."""
        options |= {"metric": metric, "exclude_self": exclude_self, "self_offset": self_offset}
        options |= {"mask": mask, "exclude": exclude, "period": period}
        return self.call("knn", queries=queries, points=points, k=k, **options)

    def radius(
        self,
        queries: Array,
        points: Array,
        radius: float,
        *,
        metric: str | None = None,
        count_only: bool = False,
        exclude_self: bool = False,
        self_offset: int | None = None,
        mask: Array | None = None,
        exclude: Array | None = None,
        period: Period = None,
        **options: Any,
    ) -> Result:
        """Every point within `radius`, by default in Euclidean distance. Query i's `index` and
        `distance` are those from `offsets[i]` to `offsets[i + 1]`, nearest first."""
        options |= {"metric": metric, "count_only": count_only, "mask": mask, "exclude": exclude}
        options |= {"exclude_self": exclude_self, "self_offset": self_offset, "period": period}
        return self.call("radius", queries=queries, points=points, radius=radius, **options)

    def dbscan(
        self,
        points: Array,
        eps: float,
        *,
        min_samples: int | None = None,
        metric: str | None = None,
        period: Period = None,
        **options: Any,
    ) -> Result:
        """`labels` [n] as scikit-learn numbers them, `core` [n], and the number of `clusters`."""
        options |= {"min_samples": min_samples, "metric": metric, "period": period}
        return self.call("dbscan", points=points, eps=eps, **options)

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
        metric: str | None = None,
        seeding: str | None = None,
        **options: Any,
    ) -> Result:
        """`centroids`, `labels`, `counts`, `inertia`, `iterations` and `converged`. If `points` is
        [b, n, d] it is b problems, and each output has a first axis of b. `init` is an array of
        first centroids, or the name of one; without it, `seeding` is "kmeans++" or "random"."""
        options |= {"metric": metric, "seeding": seeding}
        options |= {"n_init": n_init, "max_iter": max_iter, "tol": tol, "seed": seed}
        return self.call("kmeans", points=points, k=k, init=init, weights=weights, **options)

    def cluster_sums(
        self,
        points: Array,
        centroids: Array,
        *,
        weights: Array | None = None,
        metric: str | None = None,
        **options: Any,
    ) -> Result:
        """`sums` [k, d] and `weights` [k] of the points nearest each centroid, and `inertia`."""
        return self.call(
            "cluster_sums",
            points=points,
            centroids=centroids,
            weights=weights,
            metric=metric,
            **options,
        )

    def reduce(
        self,
        input: Array,
        ops: Sequence[str],
        *,
        axis: int | Sequence[int] | None = None,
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

    def eval(
        self,
        expression: str,
        inputs: Mapping[str, Array] | None = None,
        *,
        steps: int | None = None,
        order: int | None = None,
        spacing: float | Sequence[float] | None = None,
        boundary: str | Sequence[str] | None = None,
        **options: Any,
    ) -> Result:
        """Each name that is assigned and does not begin with `_`; a bare expression is `output`."""
        options |= {"steps": steps, "order": order, "spacing": spacing, "boundary": boundary}
        return self.call("eval", expression=expression, inputs=inputs, **options)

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

    def compare(
        self,
        method: str,
        args: Mapping[str, Any] | None = None,
        *,
        runs: int | None = None,
        **more: Any,
    ) -> Comparison:
        """Times and checks every variant of a job, whose arguments come as a map or as keywords."""
        return self._benchmark("compare", method, {**(args or {}), **more}, runs=runs)

    def tune(
        self,
        method: str,
        args: Mapping[str, Any] | None = None,
        *,
        runs: int | None = None,
        budget_ms: int | None = None,
        **more: Any,
    ) -> Comparison:
        """The same, and then `tuned`: the launch parameters that jobs of this shape now get."""
        return self._benchmark(
            "tune", method, {**(args or {}), **more}, runs=runs, budget_ms=budget_ms
        )

    def _benchmark(
        self, benchmark: str, method: str, args: dict[str, Any], **options: Any
    ) -> Comparison:
        options |= {name: args.pop(name, None) for name in ("progress", "priority", "dry_run")}
        return Comparison(dict(self.call(benchmark, method=method, args=args, **options)))

    def put(
        self,
        name: str,
        array: Array,
        *,
        keep: bool | None = None,
        shared: bool | None = None,
        temporary: bool | None = None,
        **options: Any,
    ) -> Resident:
        """Copies an array to a device, where jobs find it by name. With `keep` it outlasts the
        daemon, and with `shared` other users can read it as "user:name". A kept name stays kept
        unless `keep` is False. With `temporary` the array ends with this client's connection."""
        options |= {"keep": keep, "shared": shared, "temporary": temporary}
        reply = self.call("put", name=name, array=array, **options)
        handle: Resident = from_description(dict(reply), session=self)
        return handle

    def append(self, name: str | Resident, array: Array, **options: Any) -> Resident:
        """Adds rows, of the same dtype and trailing shape, to a resident array."""
        reply = self.call("append", name=name, array=array, **options)
        handle: Resident = from_description(dict(reply), session=self)
        return handle

    def get(self, name: str | Resident, **options: Any) -> Any:
        return self.call("get", name=name, **options).array

    def drop(self, name: str | Resident) -> None:
        self.call("drop", name=name)

    def list(self) -> builtins.list[Resident]:
        return [from_description(entry, session=self) for entry in self.call("list").arrays]

    def devices(self) -> builtins.list[dict[str, Any]]:
        return list(self.call("devices").devices)

    def stats(self) -> Result:
        return self.call("stats")


def connect(socket: str | os.PathLike[str] | None = None) -> Client:
    """Connects to `socket`, GCOMPUTE_SOCKET, the system's daemon or the user's own, which is
    started if need be."""
    return Client(socket)


_threads = threading.local()


def client_of_thread(socket: str | None = None) -> Client:
    """A connection that lasts as long as the calling thread, for code that is pickled or copied."""
    clients: dict[str | None, Client] = vars(_threads).setdefault("clients", {})
    socket = socket or os.environ.get("GCOMPUTE_SOCKET")
    if socket not in clients:
        clients[socket] = connect(socket)
        weakref.finalize(threading.current_thread(), clients[socket].close)
    return clients[socket]
