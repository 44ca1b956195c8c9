"""Queries and rows on which a screen's rounding matters."""

import numpy as np

from .oracle import random_array


def near_ties(rng, d):
    """Each query has three rows about it that differ by one unit in the last place."""
    queries = random_array(rng, (150, d))
    base = np.repeat(queries + np.float32(0.01), 3, axis=0)
    base[:, 0] = np.nextafter(base[:, 0], base[:, 0] + rng.integers(-1, 2, 450).astype("f4"))
    return queries, rng.permutation(base)


def hard_data(rng, d=36):
    def normal(rows):
        return random_array(rng, (rows, d))

    far_apart = normal(7) * 1e4
    outlier = normal(700)
    outlier[350] = 1e15
    return {
        "offset": (normal(150) + 1e5, normal(700) + 1e5),
        "tight": tuple(far_apart[np.arange(n) % 7] + normal(n) * 1e-2 for n in (150, 700)),
        "duplicates": tuple(
            rng.integers(0, 2, (n, d)).astype("f4") * (np.arange(d) < 4).astype("f4")
            for n in (150, 700)
        ),
        "outlier": (normal(150), outlier),
        "far queries": (outlier[300:400] * 1e3, normal(700)),
        "near ties": near_ties(rng, d),
        "all equal": (normal(9), np.ones((700, d), "f4")),
        **{
            f"scale {s:.0e}": (normal(150) * s, normal(700) * s)
            for s in np.array([1e-30, 1e-15, 1e15, 1e30], "f4")
        },
    }
