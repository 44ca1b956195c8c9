import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.cluster import KMeans

from support.daemon import Daemon, choose
from support.oracle import random_array


def blobs(rng, n, columns, count, spread):
    which = rng.integers(0, count, n)
    points = rng.standard_normal((count, columns))[which] + spread * rng.standard_normal(
        (n, columns)
    )
    return points.astype("f4"), which


@pytest.mark.parametrize(("columns", "count", "spread"), [(2, 1, 1), (24, 60, 0.5)])
def test_it_is_as_good_as_scikit_learns(client, rng, columns, count, spread):
    """One iteration hides little. Seeds that are not chosen greedily are over 10% worse."""
    points, _ = blobs(rng, 20_000, columns, count, spread)
    ours, theirs = zip(
        *[
            (
                client.kmeans(points, 100, n_init=1, max_iter=1, seed=seed).inertia,
                KMeans(100, n_init=1, max_iter=1, random_state=seed).fit(points).inertia_,
            )
            for seed in range(5)
        ],
        strict=True,
    )
    assert np.mean(ours) < 1.02 * np.mean(theirs)


@pytest.mark.parametrize("variant", ["auto", "band"])
def test_small_distant_clusters_are_found(client, rng, variant):
    """Each is so much further than the last that it hides all those before it."""
    points, _ = blobs(rng, 50_000, 3, 1, 1)
    rows = rng.choice(len(points), 12, replace=False)
    points[rows] = (1e3 * 30.0 ** np.arange(12))[:, None]
    for seed in range(3):
        result = client.kmeans(points, 15, n_init=1, max_iter=1, seed=seed, **choose(variant))
        assert result.counts[result.labels[rows]].tolist() == [1] * 12


def test_as_many_clusters_as_points(client, rng):
    points = random_array(rng, (5000, 2))
    for seeding in ("kmeans++", "random"):
        result = client.kmeans(points, 5000, n_init=1, seeding=seeding)
        assert (result.inertia, result.iterations, result.counts.max()) == (0, 1, 1)


def test_a_streamed_input_is_read_a_few_times(client, rng):
    points, which = blobs(rng, 45_000, 72, 24, 0.001)
    with Daemon(memory_budget="12MiB") as daemon, daemon.connect() as small:
        unaligned = small.empty(points.size + 1, "f4")[1:].reshape(points.shape)
        unaligned[...] = points  # so that not even a CPU can use it where it lies
        one = small.kmeans(unaligned, init=points[:24], max_iter=1).counters["pieces"]
        result = small.kmeans(unaligned, 24, n_init=1, max_iter=1)
    assert 2 < one < result.counters["pieces"] < 8 * one
    assert len(set(zip(which, result.labels, strict=True))) == 24


def test_random_seeds_are_distinct_rows_drawn_by_weight(client):
    points, weights = np.arange(100, dtype="f4")[:, None], np.zeros(100)
    weights[[3, 40, 41, 90]] = [1e-12, 1, 1e9, 5]
    result = client.kmeans(points, 4, weights=weights, seeding="random", n_init=1)
    assert_array_equal(result.centroids.ravel(), [41, 90, 40, 3])
    firsts = {
        client.kmeans(points, 50, seeding="random", n_init=1, max_iter=1, seed=seed).labels[0]
        for seed in range(8)
    }
    assert len(firsts) > 4
