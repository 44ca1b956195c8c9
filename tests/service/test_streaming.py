"""Inputs that are larger than the budget pass through the device in pieces."""

import numpy as np
import pytest

import gcompute
from support.daemon import Daemon
from support.oracle import REDUCE_OPS, check_reduction, random_array


@pytest.fixture(scope="module")
def small():
    with Daemon(memory_budget="4MiB") as daemon, daemon.connect() as client:
        yield client


def shared(client, array):
    """At an odd place, so that not even a CPU can use it where it lies."""
    flat = client.empty(array.size + 1, array.dtype)[1:]
    copy = flat.reshape(array.shape, order="F" if np.isfortran(array) else "C")
    copy[...] = array
    return copy


def streamed(client, method, **args):
    for name in args.keys() & {"input", "points", "queries", "centroids"}:
        args[name] = shared(client, args[name])
    result = client.call(method, **args)
    assert result.counters["pieces"] > 2
    return result


@pytest.mark.parametrize(
    ("shape", "axis", "order"),
    [
        ((1_300_003,), None, "C"),
        ((400_001, 3), 0, "C"),
        ((400_001, 3), 0, "F"),
        ((3001, 401), 1, "C"),
        ((3, 90_001, 5), 1, "C"),
        ((7, 20_001, 9), 1, "F"),
    ],
)
def test_reduce(small, rng, shape, axis, order):
    x = random_array(rng, shape, order=order).round()  # with many ties
    check_reduction(
        streamed(small, "reduce", input=x, ops=REDUCE_OPS, axis=axis), REDUCE_OPS, x, axis=axis
    )


def test_an_integer_sum_is_judged_whole(small):
    x = np.repeat([2**50, -(2**50)], 300_000)
    assert streamed(small, "reduce", input=x, ops=["sum"]).sum == 0
    with pytest.raises(gcompute.InvalidError, match="does not fit"):
        streamed(small, "reduce", input=abs(x), ops=["sum"])


@pytest.mark.parametrize(
    ("method", "counts", "order", "options"),
    [
        ("nearest", (30_001, 50), "C", {}),
        ("nearest", (50, 30_001), "F", {}),
        ("knn", (30_001, 50), "F", {"k": 3, "exclude_self": True}),
        ("knn", (50, 30_001), "C", {"k": 7, "metric": "dot"}),
        ("knn", (3, 30_001), "C", {"k": 3000, "exclude_self": True}),
        ("knn", (9000, 9000), "C", {"k": 2, "exclude_self": True}),
        ("knn", (9, 30_001), "C", {"k": 5, "mask": np.arange(30_001) % 9999 == 0}),
        ("radius", (50, 30_001), "C", {"radius": 5, "exclude": [0, 30_000]}),
        ("radius", (9000, 9000), "F", {"radius": 4.5, "exclude_self": True}),
    ],
)
def test_search(small, client, rng, method, counts, order, options):
    rows = rng.integers(0, 3, (max(counts), 36)).astype("f4")  # with many ties
    names = ("queries", "points") if method != "nearest" else ("points", "centroids")
    args = {
        name: np.asarray(rows[:count], order=order)
        for name, count in zip(names, counts, strict=True)
    }
    got, want = streamed(small, method, **args, **options), client.call(method, **args, **options)
    np.testing.assert_array_equal(got.index, want.index)
    np.testing.assert_array_equal(got.distance, want.distance)


@pytest.mark.parametrize("order", ["C", "F"])
def test_kmeans(small, client, rng, order):
    points = random_array(rng, (30_001, 36), order=order)
    with_empty = np.vstack([points[:4], np.full((1, 36), 999, "f4")])
    for start in (
        {"k": 5, "n_init": 1},
        {"init": with_empty, "weights": rng.integers(1, 4, len(points))},
    ):
        got = streamed(small, "kmeans", points=points, max_iter=4, **start)
        want = client.kmeans(points, max_iter=4, **start)
        for name in ("labels", "counts", "iterations", "centroids"):
            np.testing.assert_array_equal(got[name], want[name])
        assert got.inertia == pytest.approx(want.inertia, 1e-12)


def test_a_bad_value_is_named_by_its_row_in_the_whole(small):
    points = np.ones((30_001, 36), "f4")
    points[29_000, 5] = np.nan
    for method, args in [("nearest", {"centroids": points[:2]}), ("kmeans", {"k": 2})]:
        with pytest.raises(gcompute.InvalidError, match="NaN at row 29000, column 5"):
            streamed(small, method, points=points, **args)


def test_a_row_that_does_not_fit_is_refused(small):
    with pytest.raises(gcompute.TooLargeError, match="in pieces of 2 MiB at least"):
        streamed(
            small,
            "knn",
            queries=np.ones((1, 1 << 19), "u1"),
            points=np.ones((3, 1 << 19), "f4"),
            k=1,
        )
