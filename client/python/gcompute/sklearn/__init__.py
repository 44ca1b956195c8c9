"""scikit-learn estimators that run on gcomputed. They take dense input alone."""

from ..extras import require

require("sklearn", "sklearn")

from .cluster import DBSCAN, KMeans
from .neighbors import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
)

__all__ = [
    "DBSCAN",
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
]
