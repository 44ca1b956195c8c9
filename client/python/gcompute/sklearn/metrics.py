"""scikit-learn's metrics as the daemon's. Some are one of those after a linear map of the rows."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import DistanceMetric

METRICS = {name: name for name in ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine")}
METRICS |= {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean"}
METRICS |= {"seuclidean": "euclidean", "mahalanobis": "euclidean", "correlation": "cosine"}
MINKOWSKI = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
PARAMETERS = {"seuclidean": "V", "mahalanobis": "VI"}


@dataclass
class Metric:
    name: str
    centres_rows: bool = False
    factor: NDArray[np.float64] | None = None  # for each column, or a matrix

    def mapped(self, rows: NDArray[Any]) -> NDArray[Any]:
        if self.centres_rows:
            return np.asarray(rows - rows.mean(1, np.float64, keepdims=True))
        if self.factor is None:
            return rows
        if len(self.factor) != rows.shape[1]:
            raise ValueError(
                f"metric_params are for {len(self.factor)} features, but X has {rows.shape[1]}"
            )
        return rows @ self.factor if self.factor.ndim == 2 else rows * self.factor


def _factor(parameter: str, given: Any) -> NDArray[np.float64]:
    values = np.asarray(given, np.float64)
    if parameter == "V":
        if values.ndim != 1 or not np.all(values > 0):
            raise ValueError("V must have a positive variance for each feature")
        return np.asarray(values**-0.5)
    if values.ndim == 2 and values.shape[0] == values.shape[1] and np.isfinite(values).all():
        scales = np.sqrt(abs(values.diagonal()))  # so that features of any size keep their digits
        scales[scales == 0] = 1
        sizes, axes = np.linalg.eigh((values + values.T) / 2 / np.outer(scales, scales))
        if sizes[0] >= -1e-9:
            return np.asarray(scales[:, None] * axes * np.sqrt(np.maximum(sizes, 0)))
    raise ValueError("VI must be a positive definite or semi-definite matrix")


def metric_of(metric: Any, p: Any, params: dict[str, Any] | None) -> Metric:
    if isinstance(metric, DistanceMetric) and (
        plain := re.match("Euclidean|Manhattan|Chebyshev", type(metric).__name__)
    ):
        metric = plain[0].lower()
    if metric != "minkowski" and metric not in METRICS:
        raise ValueError(f"metric {metric!r} is not supported; use minkowski, {', '.join(METRICS)}")
    others = {name: value for name, value in (params or {}).items() if value is not None}
    p = others.pop("p", 2 if p is None else p)
    if metric == "minkowski" and p not in MINKOWSKI:
        raise ValueError(f"p must be 1, 2 or inf, not {p!r}")
    factor = None
    if parameter := PARAMETERS.get(metric):
        if parameter not in others:
            raise ValueError(f"metric {metric!r} needs {parameter} in metric_params")
        factor = _factor(parameter, others.pop(parameter))
    if others:
        raise ValueError(f"metric_params {sorted(others)} are not supported")
    name = MINKOWSKI[p] if metric == "minkowski" else METRICS[metric]
    return Metric(name, metric == "correlation", factor)
