"""Jobs on Dask arrays. Each task goes to the daemon that its worker finds, as through
GCOMPUTE_SOCKET, and to the device in the worker's GCOMPUTE_DEVICE if that is set.

An output that is as long as an input is a Dask array, and any other is computed at once.
"""

from ..extras import require

require("dask", "dask", "distributed")

from .expressions import eval
from .kmeans import kmeans
from .neighbours import knn, radius
from .reduction import reduce
from .stencils import stencil

__all__ = ["eval", "kmeans", "knn", "radius", "reduce", "stencil"]
