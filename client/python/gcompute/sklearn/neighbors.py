"""scikit-learn's own classes, with the daemon's searches. Votes and graphs remain theirs."""

import sys
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn import neighbors
from sklearn.utils.validation import check_is_fitted

from ..arrays import Result
from ..resident import search
from .base import OnDaemon
from .metrics import metric_of


class _Searches(OnDaemon):
    algorithm: str
    metric: Any
    metric_params: dict[str, Any] | None
    n_neighbors: int
    p: float
    _fit_X: NDArray[Any]

    def _keep(self, parameters: dict[str, Any]) -> None:
        vars(self).update((name, value) for name, value in parameters.items() if name != "self")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = False
        return tags

    def _fit(self, X: ArrayLike, y: Any = None) -> Any:
        if issparse(X):
            raise TypeError("X is sparse, and dense data is required; use X.toarray()")
        self._metric = metric_of(self.metric, self.p, self.metric_params)
        algorithm, self.algorithm = self.algorithm, "brute"  # so that no tree is built
        try:
            super()._fit(X, y)  # type: ignore[misc]
        finally:
            self.algorithm = algorithm
        dtype = np.float32 if np.asarray(self._fit_X).dtype == np.float32 else np.float64
        self._fit_X = np.array(self._fit_X, dtype)  # a copy, which nobody else can change
        self._points = self._metric.mapped(self._fit_X)
        return self

    def _search(self, method: str, X: ArrayLike | None, **args: Any) -> Result:
        check_is_fitted(self)
        return search(
            self._client,
            method,
            queries=self._points if X is None else self._metric.mapped(self._rows(X)),
            points=self._points,
            metric=self._metric.name,
            exclude_self=X is None,
            device=self.device,
            **args,
        )

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Distances and indices, nearest first. Without X, of each fitted row's other rows."""
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if not isinstance(k, Integral):
            raise TypeError(f"n_neighbors must be an integer, not {k!r}")
        result = self._search("knn", X, k=k)
        return (result.distance, result.index) if return_distance else result.index


def _ragged(values: NDArray[Any], offsets: NDArray[Any]) -> NDArray[Any]:
    rows = np.empty(len(offsets) - 1, object)
    for i in range(len(rows)):
        rows[i] = values[offsets[i] : offsets[i + 1]]
    return rows


class NearestNeighbors(_Searches, neighbors.NearestNeighbors):  # type: ignore[misc]
    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str | None = None,
        socket: str | None = None,
    ) -> None:
        self._keep(locals())

    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """For each row, an array of distances and one of indices, in the order of the indices
        unless `sort_results` asks for the nearest first. `radius` may have one for each row."""
        radii = np.minimum(self.radius if radius is None else radius, sys.float_info.max)
        result = self._search("radius", X, radius=np.max(radii))
        count = len(result.offsets) - 1
        rows = np.repeat(np.arange(count), np.diff(result.offsets))
        order = np.arange(len(rows)) if sort_results else np.lexsort((result.index, rows))
        if np.ndim(radii):
            if np.shape(radii) != (count,):
                raise ValueError(f"radius must be a number, or one for each of the {count} rows")
            order = order[result.distance[order] <= radii.astype(result.distance.dtype)[rows]]
        offsets = np.searchsorted(rows[order], np.arange(count + 1))
        distance, index = (_ragged(x[order], offsets) for x in (result.distance, result.index))
        return (distance, index) if return_distance else index


class KNeighborsTransformer(_Searches, neighbors.KNeighborsTransformer):  # type: ignore[misc]
    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str | None = None,
        socket: str | None = None,
    ) -> None:
        self._keep(locals())


class _Predicts(_Searches):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str | None = None,
        socket: str | None = None,
    ) -> None:
        self._keep(locals())


class KNeighborsClassifier(_Predicts, neighbors.KNeighborsClassifier):  # type: ignore[misc]
    def _fit(self, X: ArrayLike, y: Any = None) -> Any:
        super()._fit(X, y)
        self._fit_method = "gcompute"  # under "brute", it would search by itself
        return self


class KNeighborsRegressor(_Predicts, neighbors.KNeighborsRegressor):  # type: ignore[misc]
    pass
