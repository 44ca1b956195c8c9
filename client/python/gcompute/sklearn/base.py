"""What the estimators share: the client, the checks of input, and the names of metrics."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import validation

from ..client import Client, client_of_thread

METRICS = {name: name for name in ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine")}
METRICS |= {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean"}
MINKOWSKI = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}


class OnDaemon:
    device: str | None
    socket: str | None

    @property
    def _client(self) -> Client:
        return client_of_thread(self.socket)

    def _rows(self: Any, X: ArrayLike, fitting: bool = False) -> NDArray[Any]:
        if not fitting:
            validation.check_is_fitted(self)
        # A function from scikit-learn 1.6 on, and a method before it.
        validate = getattr(validation, "validate_data", None) or type(self)._validate_data
        return np.asarray(validate(self, X, reset=fitting, dtype=[np.float64, np.float32]))


def metric_of(metric: Any, p: Any, params: dict[str, Any] | None) -> str:
    """The daemon's name for it."""
    others = dict(params or {})
    p = others.pop("p", 2 if p is None else p)
    if any(value is not None for value in others.values()):
        raise ValueError(f"metric_params {sorted(others)} are not supported")
    if metric == "minkowski" and p not in MINKOWSKI:
        raise ValueError(f"p must be 1, 2 or inf, not {p!r}")
    if metric != "minkowski" and metric not in METRICS:
        raise ValueError(f"metric {metric!r} is not supported; use minkowski, {', '.join(METRICS)}")
    return MINKOWSKI[p] if metric == "minkowski" else METRICS[metric]
