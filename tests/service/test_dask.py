"""A real cluster of two workers, each with a daemon of its own."""

import os
import signal

import numpy as np
import pytest

import gcompute
from support.daemon import ROOT, Daemon, wait_until
from support.oracle import REDUCE_OPS, check_reduction, random_array

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
spread = pytest.importorskip("gcompute.dask")


@pytest.fixture(scope="module")
def cluster():
    with (
        Daemon() as first,
        Daemon() as second,
        distributed.LocalCluster(n_workers=0, dashboard_address=None, host="127.0.0.1") as local,
    ):
        for number, daemon in enumerate((first, second)):
            env = {"GCOMPUTE_SOCKET": str(daemon.socket), "PYTHONPATH": f"{ROOT}/client/python"}
            options = local.new_spec["options"] | {"env": env, "nthreads": 1, "memory_limit": 0}
            local.worker_spec[number] = {"cls": distributed.Nanny, "options": options}
        local.scale(2)
        with distributed.Client(local) as scheduler:
            scheduler.wait_for_workers(2)
            scheduler.daemons = first, second
            yield scheduler


@pytest.mark.parametrize(
    ("dtype", "skip_nan"), [("float32", False), ("float32", True), ("uint64", False)]
)
def test_reduce(cluster, rng, dtype, skip_nan):
    x = random_array(rng, (21, 10), dtype).round()
    if dtype == "float32":
        x[:9, 3] = x[:, 5] = np.nan
    for axis in (None, 0, -1):
        result = spread.reduce(
            da.from_array(x, (9, 6)), REDUCE_OPS, axis=axis, ddof=1, skip_nan=skip_nan
        )
        check_reduction(result, REDUCE_OPS, x, axis=axis, ddof=1, skip_nan=skip_nan)


def test_variance_far_from_the_origin(cluster, rng):
    x = 1e9 + np.sort(rng.normal(size=1000))
    assert spread.reduce(da.from_array(x, 250), ["var"]).var == pytest.approx(
        (x - 1e9).var(), 1e-12
    )


def test_an_integer_sum_that_does_not_fit(cluster):
    with pytest.raises(gcompute.InvalidError, match="does not fit in int64"):
        spread.reduce(da.full(4, 2**61, chunks=2), ["sum"])


@pytest.mark.parametrize("options", [{"exclude_self": True}, {"metric": "dot"}])
def test_knn(cluster, client, rng, options):
    rows = rng.integers(0, 3, (203, 6)).astype("f4")
    got = spread.knn(da.from_array(rows[:50], (30, 4)), da.from_array(rows, (100, 6)), 5, **options)
    want = client.knn(rows[:50], rows, 5, **options)
    for name in ("index", "distance"):
        np.testing.assert_array_equal(got[name].compute(), want[name], strict=True)


@pytest.mark.parametrize("op", ["gradient", "divergence", "laplacian"])
def test_stencil(cluster, client, rng, op):
    field = random_array(rng, (3,) * (op == "divergence") + (15, 12, 13), "float64")
    options = {"order": 4, "spacing": (1, 2, 3), "boundary": ("one_sided", "periodic", "zero")}
    got = spread.stencil(da.from_array(field, 7), op, **options).output
    np.testing.assert_allclose(got.compute(), client.stencil(field, op, **options).output, 0, 1e-12)


@pytest.mark.parametrize("kills", [False, True])
def test_kmeans(cluster, client, rng, kills):
    points, weights = random_array(rng, (2000, 6)), rng.integers(1, 4, 2000)
    options = {
        "init": np.vstack([points[:4], np.full((1, 6), 999, "f4")]),
        "weights": weights,
        "max_iter": 5,
    }
    clients = [daemon.connect() for daemon in cluster.daemons]
    held = []

    def on_iteration(done, total):
        held.append([len(each.list()) for each in clients])
        if kills and done == 2:
            os.kill(min(cluster.run(os.getpid).values()), signal.SIGKILL)

    got = spread.kmeans(da.from_array(points, (250, 6)), progress=on_iteration, **options)
    want = client.kmeans(points, **options)
    for name in ("labels", "counts", "centroids", "iterations", "converged"):
        np.testing.assert_array_equal(got[name], want[name])
    assert got.inertia == pytest.approx(want.inertia, 1e-12)
    assert min(held[0]) > 0 and sum(held[0]) >= 8
    if not kills:
        wait_until(lambda: not any(each.list() for each in clients))
    for each in clients:
        each.close()


def test_kmeans_without_init_finds_separate_clouds(cluster, rng):
    points = rng.random((300, 2)) + np.arange(300)[:, None] % 3 * 50
    assert spread.kmeans(da.from_array(points, 100), 3).counts.tolist() == [100] * 3
