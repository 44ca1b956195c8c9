"""scikit-learn estimators that run on gcomputed. They take dense input alone."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import check_array, check_random_state, validation

from .client import Client, client_of_thread
from .resident import search

METRIC_NAMES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean"}
SEEDINGS = {"k-means++": "kmeans++", "random": "random"}
MINKOWSKI = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    socket: str | None

    @property
    def _client(self) -> Client:
        return client_of_thread(self.socket)

    def _rows(self, X: ArrayLike, fitting: bool = False) -> NDArray[Any]:
        if not fitting:
            validation.check_is_fitted(self)
        # A function from scikit-learn 1.6 on, and a method before it.
        validate = getattr(validation, "validate_data", None) or type(self)._validate_data
        return np.asarray(validate(self, X, reset=fitting, dtype=[np.float64, np.float32]))


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, _Estimator):  # type: ignore[misc]
    """Like sklearn.cluster.KMeans, with `init` "k-means++", "random" or the centroids."""

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
        device: str | None = None,
        socket: str | None = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init = n_clusters, init, n_init
        self.max_iter, self.tol, self.random_state = max_iter, tol, random_state
        self.device, self.socket = device, socket

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> "KMeans":
        rows = self._rows(X, fitting=True)
        if isinstance(self.init, str) and self.init not in SEEDINGS:
            raise ValueError(f"init must be 'k-means++', 'random' or an array, not {self.init!r}")
        if isinstance(self.n_clusters, Integral) and len(rows) < self.n_clusters:
            raise ValueError(f"n_samples={len(rows)} should be >= n_clusters={self.n_clusters}")
        seed, seeding = (
            self.random_state,
            SEEDINGS[self.init] if isinstance(self.init, str) else None,
        )
        result = self._client.call(
            "kmeans",
            points=rows,
            k=self.n_clusters,
            init=None if isinstance(self.init, str) else check_array(self.init, dtype=rows.dtype),
            weights=_weights(sample_weight, rows),
            seeding=seeding,
            n_init=(10 if seeding == "random" else 1) if self.n_init == "auto" else self.n_init,
            max_iter=self.max_iter,
            tol=self.tol,
            seed=seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31),
            device=self.device,
        )
        for warning in result.warnings:
            warnings.warn(warning, stacklevel=2)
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


class NearestNeighbors(_Estimator):
    """Like sklearn.neighbors.NearestNeighbors with algorithm="brute", for k neighbours."""

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        metric: str = "minkowski",
        p: float = 2,
        device: str | None = None,
        socket: str | None = None,
    ) -> None:
        self.n_neighbors, self.metric, self.p = n_neighbors, metric, p
        self.device, self.socket = device, socket

    def fit(self, X: ArrayLike, y: Any = None) -> "NearestNeighbors":
        rows = self._rows(X, fitting=True)
        if self.metric == "minkowski" and self.p not in MINKOWSKI:
            raise ValueError(f"p must be 1, 2 or inf, not {self.p!r}")
        named = METRIC_NAMES.get(self.metric, self.metric)
        self.effective_metric_ = MINKOWSKI[self.p] if self.metric == "minkowski" else named
        self.n_samples_fit_ = len(rows)
        self._points = rows.copy()  # which nobody else can change
        return self

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Distances and indices, nearest first. Without X, of each fitted row's other rows."""
        validation.check_is_fitted(self)
        result = search(
            self._client,
            "knn",
            queries=self._points if X is None else self._rows(X),
            points=self._points,
            k=self.n_neighbors if n_neighbors is None else n_neighbors,
            metric=self.effective_metric_,
            exclude_self=X is None,
            device=self.device,
        )
        return (result.distance, result.index) if return_distance else result.index

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        if mode not in ("connectivity", "distance"):
            raise ValueError(f"mode must be 'connectivity' or 'distance', not {mode!r}")
        distance, index = self.kneighbors(X, n_neighbors)
        values = distance.ravel() if mode == "distance" else np.ones(index.size)
        starts = np.arange(0, index.size + 1, index.shape[1])
        return csr_matrix((values, index.ravel(), starts), shape=(len(index), self.n_samples_fit_))


def _weights(given: ArrayLike | None, rows: NDArray[Any]) -> Any:
    return None if given is None else validation._check_sample_weight(given, rows, dtype=np.float64)
