"""Any shape can be cut into short launches, and where they are cut changes no bit."""

from collections import Counter

import numpy as np
import pytest

import gcompute
from support.daemon import choose
from support.oracle import (
    REDUCE_OPS,
    check_distances,
    check_stencil,
    distances,
    random_array,
    to_bricks,
)


def launches(result):
    """Of the first 256 commands, so it can show that there were many, but not few."""
    return Counter(event["name"] for event in result.timing["events"])


@pytest.fixture
def both(client, stepping_client):
    """Runs a job in the usual steps and in the least, and gives the second."""

    def run(method, outputs, variant="auto", **args):
        usual, cut = (c.call(method, **choose(variant), **args) for c in (client, stepping_client))
        assert usual.variant == cut.variant and variant in ("auto", cut.variant)
        for name in outputs:
            a, b = (
                r[name].data if isinstance(r[name], gcompute.Bricks) else np.asarray(r[name])
                for r in (usual, cut)
            )
            assert a.tobytes() == b.tobytes(), name
        return cut

    return run


@pytest.mark.parametrize("variant", ["lanes", "wide"])
def test_reduce(both, rng, variant):
    for shape, axis in [((300_001,), None), ((30_011, 3), 0)]:
        both(
            "reduce", REDUCE_OPS, variant, input=random_array(rng, shape), ops=REDUCE_OPS, axis=axis
        )


@pytest.mark.parametrize("variant", ["lanes", "stream", "band", "tiled"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_distance(both, rng, variant, order):
    for n, k, d in [(2052, 5, 64), (129, 132, 17)]:
        points, centroids = (random_array(rng, (rows, d), order=order) for rows in (n, k))
        both("distance", ["distance"], variant, points=points, centroids=centroids)


@pytest.mark.parametrize(
    ("variant", "block"), [("rows", None), ("pencil", None), ("brick", (4, 3, 8))]
)
def test_stencil(both, rng, variant, block):
    field = random_array(rng, (3, 70, 31, 36))
    stored = gcompute.Bricks(to_bricks(field, block), field.shape[1:]) if block else field
    options = {"order": 8, "boundary": ["one_sided", "periodic", "zero"]}
    both("stencil", ["output"], variant, input=stored, op="laplacian", **options)


@pytest.mark.parametrize(("variant", "k"), [("auto", 9), ("band", 9), ("band", 272)])
def test_kmeans(both, rng, variant, k):
    points, weights = random_array(rng, (3001, 3)), rng.random(3001)
    start = {"k": k, "n_init": 1} if k < 10 else {"init": points[np.arange(k) % 250]}
    outputs = ["centroids", "labels", "counts", "inertia", "iterations"]
    both("kmeans", outputs, variant, points=points, weights=weights, max_iter=3, **start)


@pytest.mark.parametrize(("metric", "order"), [("euclidean", "C"), ("cosine", "F")])
def test_a_few_very_long_rows(both, client, rng, metric, order):
    points, centroids = (random_array(rng, (rows, 300_001), order=order) for rows in (3, 2))
    result = both("distance", ["distance"], points=points, centroids=centroids, metric=metric)
    check_distances(result.distance, points, centroids, metric)
    np.testing.assert_allclose(result.distance, distances(points, centroids, metric), 1e-4)
    assert launches(client.distance(points, centroids, metric=metric))["join_slice"] > 1


@pytest.mark.parametrize("variant", ["band"])
def test_a_band_takes_many_rows_in_laps(both, rng, variant):
    rows = random_array(rng, (258, 17))
    result = both("distance", ["distance"], variant, points=rows, centroids=rows)
    check_distances(result.distance, rows, rows)


def test_seeding_among_very_long_rows(both, rng):
    points = random_array(rng, (4, 70_001))[np.arange(9) % 4]
    points[:, -1] += np.arange(9, dtype="f4") / 9
    result = both("kmeans", ["centroids"], "plain", points=points, k=4, n_init=1, max_iter=1, tol=0)
    assert sorted(result.counts) == [2, 2, 2, 3] and result.inertia < 2


@pytest.mark.parametrize("block", [(2, 3, 5), (1, 1, 4_300_000)])
def test_reblock_of_one_long_row(stepping_client, rng, block):
    grid = random_array(rng, (1, 1, 4_200_001), "uint8")[..., : 4_200_001 // block[1]]
    there = stepping_client.reblock(grid, block, **choose("rows"))
    assert np.array_equal(there.output.data, to_bricks(grid, block))
    back = stepping_client.reblock(there.output, **choose("rows"))
    assert np.array_equal(back.output, grid)
    assert min(launches(result)["reblock_units"] for result in (there, back)) > 8


def test_stencil_of_one_large_brick(stepping_client, rng):
    field, block = random_array(rng, (101, 99, 107)), (104, 100, 112)
    stored = gcompute.Bricks(to_bricks(field, block, np.nan), field.shape)
    result = stepping_client.stencil(stored, "laplacian", **choose("rows"))
    check_stencil(result.output, field, "laplacian", block)
    assert launches(result)["stencil_rows"] > 1


def test_as_many_clusters_as_points(stepping_client, rng):
    points = random_array(rng, (1001, 3))
    result = stepping_client.cluster_sums(points, points, device="cpu")
    assert np.array_equal(result.sums, points) and (result.weights == 1).all()
    assert launches(result)["rank_labels"] > 1
