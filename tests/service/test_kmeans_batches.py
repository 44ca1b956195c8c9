import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcompute
from support.daemon import choose
from support.oracle import distances, random_array


def each_as_if_alone(client, how, points, **args):
    result = client.kmeans(points, **args, **how)
    assert all("set aside" not in warning for warning in result.warnings), result.warnings
    for p, rows in enumerate(points):
        own = {name: a[p] if isinstance(a, np.ndarray) else a for name, a in args.items()}
        alone = client.kmeans(rows, **own, **how)
        for name in ("labels", "counts", "iterations", "converged"):
            assert_array_equal(result[name][p], alone[name], name)
        assert_allclose(result.centroids[p], alone.centroids, 1e-6, 1e-7)
        assert result.inertia[p] == pytest.approx(alone.inertia, 1e-6)
    return result


@pytest.mark.parametrize(
    ("columns", "dtype", "order", "variant"),
    [(8, "f4", "C", "auto"), (3, "f8", "F", "band"), (70, "f4", "C", "auto")],
)
def test_problems_converge_each_in_its_own_time(
    stepping_client, rng, columns, dtype, order, variant
):
    points = random_array(rng, (5, 403, columns), dtype, order)
    points[1] *= 1000  # each has a tolerance of its own
    weights = np.asarray(
        rng.random((5, 403)) * 10.0 ** np.arange(-60, 90, 30)[:, None], order=order
    )
    init = points[:, :7].copy(order)
    init[3, 2] = 1e6  # which is then empty
    args = {"init": init, "weights": weights, "tol": 1e-3}
    assert (
        len(set(each_as_if_alone(stepping_client, choose(variant), points, **args).iterations)) > 2
    )


@pytest.mark.parametrize("options", [{}, {"seeding": "random"}, {"metric": "cosine"}])
def test_each_keeps_its_best_start(client, rng, options):
    each_as_if_alone(client, {}, random_array(rng, (4, 300, 8)), k=9, n_init=3, seed=5, **options)


@pytest.mark.parametrize("max_iter", [1, 3, 5, 6, 12])
def test_a_cluster_that_empties_later_is_repaired_as_it_would_be_alone(client, rng, max_iter):
    """In problem 1, the first iteration draws the outer clusters in over the middle one."""
    points = random_array(rng, (3, 60, 8))
    points[1] = 0
    points[1, :, 0] = np.repeat([-6, -4, 4, 6], [29, 1, 1, 29])
    init = points[:, :3].copy()
    init[1, :, 0] = -9, 0, 9
    each_as_if_alone(client, {}, points, init=init, max_iter=max_iter, tol=0)


@pytest.mark.parametrize("rows", [100, 9000])
def test_each_start_repairs_its_own_empty_clusters(client, rng, rows):
    """There are only 9 distinct points, so most random starts have centroids that coincide."""
    points = rng.integers(0, 3, (5, rows, 2)).astype("f4")
    result = each_as_if_alone(client, {}, points, k=8, seeding="random")
    assert not result.warnings


def test_ties_and_equal_rows(client, rng):
    points = rng.integers(0, 4, (3, 200, 8)).astype("f4")
    points[1] = 7
    result = each_as_if_alone(client, {}, points, init=points[:, :6].copy(), tol=0)
    assert [warning[:27] for warning in result.warnings] == ["problem 1: only 1 of the 6 "]


@pytest.mark.parametrize(
    ("dtype", "variant", "columns"),
    [
        ("f4", "auto", 8),
        ("f4", "auto", 13),
        ("f4", "band", 5),
        ("f4", "band", 6),
        ("f8", "band", 8),
    ],
)
def test_many_centroids_are_screened_exactly(client, rng, dtype, variant, columns):
    usual, limits = rng.standard_normal((4500, columns)), np.finfo(dtype)
    clouds = usual[:9].repeat(500, 0)
    points = np.stack(
        [
            usual,
            usual + 1e5,
            usual.round(),
            usual * limits.max**0.3,
            usual * limits.tiny**0.3,
            *(clouds + usual * spread for spread in (1e-2, 1e-3, 1e-5)),
            np.vstack([usual[:-1] * 1e9, np.full(columns, 1e36)]),
        ]
    ).astype(dtype)
    init = points[:, ::-61].copy()
    result = client.kmeans(points, init=init, max_iter=2, tol=0, **choose(variant))
    assert not result.warnings
    for rows, centroids, labels in zip(points, result.centroids, result.labels, strict=True):
        assert_array_equal(labels, distances(rows, centroids).argmin(1))
    moved = client.kmeans(points[:2], init=init[:2], max_iter=1, **choose(variant)).centroids[1]
    labels = distances(points[1], init[1]).argmin(1)
    assert_allclose(moved, [points[1, labels == j].mean(0, "f8") for j in range(len(moved))], 1e-7)


def test_a_batch_of_one_keeps_its_axis(client, rng):
    result = each_as_if_alone(client, {}, random_array(rng, (1, 50, 8)), k=3)
    assert (result.centroids.shape, result.inertia.shape) == ((1, 3, 8), (1,))


def test_starts_that_run_as_a_batch_give_the_same_answer(client, rng):
    points = random_array(rng, (300, 8))
    together, apart = (client.kmeans(points, 6, variant=name) for name in ("auto", "plain"))
    assert_array_equal(together.labels, apart.labels)
    assert together.iterations == apart.iterations


def with_nan(*shape):
    array = np.ones(shape)
    array[(2, 1, 0)[: len(shape)]] = np.nan
    return array


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"points": with_nan(3, 5, 2), "k": 2}, "points has NaN at problem 2, row 1, column 0"),
        ({"init": with_nan(3, 2, 2)}, "init has NaN at problem 2, row 1, column 0"),
        ({"weights": with_nan(3, 5), "k": 2}, "weights has nan at problem 2, row 1"),
        ({"weights": np.outer([1, 0, 1], np.ones(5)), "k": 2}, "problem 1: weights are all 0"),
        ({"weights": np.ones(15), "k": 2}, r"weights must be \[3, 5\]"),
        ({"init": np.ones((2, 2))}, r"points is \[3, 5, 2\] and init is \[2, 2\]"),
        ({"init": np.ones((2, 2, 2))}, "for a batch"),
        ({"k": 6}, "k is 6, but must be from 1 to the n = 5"),
        ({"points": np.ones((0, 5, 2)), "k": 2}, "a batch of no problems"),
        ({"k": 2, "metric": "manhattan"}, "takes sqeuclidean or cosine"),
    ],
)
def test_refusals(client, args, message):
    with pytest.raises(gcompute.InvalidError, match=message):
        client.call("kmeans", **{"points": np.ones((3, 5, 2))} | args)
