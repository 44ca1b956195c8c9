"""KMeans and DBSCAN."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import cluster
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state, validation

from .base import OnDaemon
from .metrics import metric_of

SEEDINGS = {"k-means++": "kmeans++", "random": "random"}


class KMeans(
    OnDaemon,
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Like sklearn.cluster.KMeans."""

    _parameter_constraints = cluster.KMeans._parameter_constraints

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        device: str | None = None,
        socket: str | None = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init = n_clusters, init, n_init
        self.max_iter, self.tol, self.random_state = max_iter, tol, random_state
        self.verbose, self.copy_x, self.algorithm = verbose, copy_x, algorithm
        self.device, self.socket = device, socket

    def _starts(self, rows: NDArray[Any]) -> list[dict[str, Any]]:
        """The arguments that begin each job."""
        init, random = self.init, check_random_state(self.random_state)
        usual = 10 if callable(init) or (isinstance(init, str) and init == "random") else 1
        count = usual if isinstance(self.n_init, str) else self.n_init
        if isinstance(init, str):
            is_seed = isinstance(self.random_state, Integral)
            seed = self.random_state if is_seed else random.randint(2**31)
            return [{"seeding": SEEDINGS[init], "n_init": count, "seed": seed}]
        if callable(init):
            firsts = [init(rows, self.n_clusters, random_state=random) for _ in range(count)]
        else:
            firsts = [init]
            if count > 1:
                warnings.warn(
                    "Explicit initial center position passed: performing only one init",
                    RuntimeWarning,
                    stacklevel=3,
                )
        return [{"init": self._centres(first, rows)} for first in firsts]

    def _centres(self, given: ArrayLike, rows: NDArray[Any]) -> Any:
        centres = check_array(given, dtype=rows.dtype)
        wanted = {"clusters": self.n_clusters, "features of the data": rows.shape[1]}
        for size, (what, count) in zip(centres.shape, wanted.items(), strict=True):
            if size != count:
                raise ValueError(
                    f"The shape of the initial centers {centres.shape} does not match "
                    f"the number of {what}, {count}."
                )
        return centres

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> "KMeans":
        self._validate_params()
        rows = self._rows(X, fitting=True)
        if len(rows) < self.n_clusters:
            raise ValueError(f"n_samples={len(rows)} should be >= n_clusters={self.n_clusters}")
        args = {"points": rows, "k": self.n_clusters, "weights": _weights(sample_weight, rows)}
        args |= {"max_iter": self.max_iter, "tol": self.tol, "device": self.device}
        fits = (self._client.call("kmeans", **args, **start) for start in self._starts(rows))
        result = min(fits, key=lambda fit: fit.inertia)
        if (used := np.count_nonzero(np.bincount(result.labels))) < self.n_clusters:
            warnings.warn(  # in scikit-learn's words, which programs filter by
                f"Number of distinct clusters ({used}) found smaller than n_clusters "
                f"({self.n_clusters}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=2,
            )
        self.cluster_centers_, self.labels_ = result.centroids, result.labels.astype(np.int32)
        self.inertia_, self.n_iter_ = result.inertia, result.iterations
        self._n_features_out = self.n_clusters
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        rows = self._rows(X)
        return np.asarray(
            self._client.nearest(rows, self.cluster_centers_, device=self.device).index, np.int32
        )

    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Any:
        return self.fit(X, sample_weight=sample_weight).labels_

    def transform(self, X: ArrayLike) -> Any:
        """The Euclidean distance to each centroid."""
        rows = self._rows(X)
        return self._client.distance(
            rows, self.cluster_centers_, metric="euclidean", device=self.device
        ).distance

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The negative of X's inertia."""
        rows = self._rows(X)
        weights = _weights(sample_weight, rows)
        return -float(
            self._client.cluster_sums(
                rows, self.cluster_centers_, weights=weights, device=self.device
            ).inertia
        )


class DBSCAN(OnDaemon, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Like sklearn.cluster.DBSCAN, without `sample_weight`."""

    _parameter_constraints = cluster.DBSCAN._parameter_constraints

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        device: str | None = None,
        socket: str | None = None,
    ) -> None:
        self.eps, self.min_samples = eps, min_samples
        self.metric, self.metric_params, self.p = metric, metric_params, p
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.device, self.socket = device, socket

    def fit(self, X: ArrayLike, y: Any = None) -> "DBSCAN":
        self._validate_params()
        metric = metric_of(self.metric, self.p, self.metric_params)
        rows = self._rows(X, fitting=True)
        result = self._client.dbscan(
            metric.mapped(rows),
            self.eps,
            min_samples=self.min_samples,
            metric=metric.name,
            device=self.device,
        )
        self.labels_ = result.labels.astype(np.intp)
        self.core_sample_indices_ = np.flatnonzero(result.core)
        self.components_ = rows[self.core_sample_indices_]
        return self


def _weights(given: ArrayLike | None, rows: NDArray[Any]) -> Any:
    return None if given is None else validation._check_sample_weight(given, rows, dtype=np.float64)
