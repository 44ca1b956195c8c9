"""Point clouds of the kinds that people have, few of which are uniform. Each is about 1 across,
but for its outliers."""

import numpy as np


def uniform(rng, n):
    return rng.random((n, 3), np.float32)


def surface(rng, n):
    directions = rng.standard_normal((n, 3))
    return (directions / np.linalg.norm(directions, axis=1, keepdims=True) / 2).astype("f4")


def map_coordinates(rng, n):
    return rng.random((n, 3)) * [1, 1, 0.05] + [5e5, 5e6, 300]


def lattice(rng, n):
    side = int(np.ceil(n ** (1 / 3)))
    cells = np.indices((side,) * 3).reshape(3, -1).T[:n]
    return (rng.permutation(cells) / 2 ** np.ceil(np.log2(side))).astype("f4")


def copies(rng, n):
    """Half of it is one point."""
    points = uniform(rng, n)
    points[rng.random(n) < 0.5] = points[0]
    return points


def clumps(rng, n):
    """The densest is a million times as dense as the thinnest."""
    which = rng.integers(0, 9, n)
    sizes = 10.0 ** -(which % 3)[:, None]
    return (rng.random((9, 3))[which] + sizes * (rng.random((n, 3)) - 0.5)).astype("f4")


def outlier(rng, n):
    points = uniform(rng, n)
    points[n // 2] = 1e15
    return points


CLOUDS = {
    make.__name__: make
    for make in (uniform, surface, map_coordinates, lattice, copies, clumps, outlier)
}
