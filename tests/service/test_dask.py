"""A real cluster of two workers, each with a daemon of its own."""

import itertools
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import gcompute
from support.daemon import ROOT, Daemon, wait_until
from support.oracle import REDUCE_OPS, check_reduction, random_array

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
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


FILTERS = [
    {"exclude_self": True},
    {"metric": "dot"},
    {"exclude_self": True, "self_offset": 85, "exclude": [202, 3, 100, 3]},
    {"mask": np.arange(203) % 70 == 0, "metric": "dot"},
]


@pytest.mark.parametrize("options", FILTERS)
def test_knn_and_radius(cluster, client, rng, options):
    rows = rng.integers(0, 3, (203, 6)).astype("f4")
    queries = rows[options.get("self_offset", 0) :][:50]
    sets = da.from_array(queries, (30, 4)), da.from_array(rows, (100, 6))
    for method, size, outputs in [("knn", 5, ()), ("radius", 2.0, ("offsets",))]:
        got = getattr(spread, method)(*sets, size, **options)
        want = getattr(client, method)(queries, rows, size, **options)
        for name in ("index", "distance", *outputs):
            np.testing.assert_array_equal(np.asarray(got[name]), want[name], strict=True)
    counted = spread.radius(*sets, 2.0, count_only=True, **options)
    assert list(counted) == ["offsets"] and np.array_equal(counted.offsets, want.offsets)


def test_persisted_points_stay_prepared_through_growth_and_a_restart(cluster, client, rng):
    rows = random_array(rng, (30_000, 32))
    points = da.from_array(rows[:20_000], 10_000).persist()

    def check(points):
        got = spread.knn(rows[-2:], points, 3).index.compute()
        np.testing.assert_array_equal(got, client.knn(rows[-2:], rows[: len(points)], 3).index)
        return {array.name for array in resident(cluster.daemons)}

    first = check(points)
    assert len(first) >= 2 and first <= check(points)
    grown = da.concatenate([points, da.from_array(rows[20_000:])]).persist()
    assert first < check(grown)
    for daemon in cluster.daemons:
        daemon.restart()
    assert len(check(grown)) >= 3
    del points, grown
    wait_until(lambda: not resident(cluster.daemons), 20)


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
    wait_until(lambda: not any(each.list() for each in clients))
    for each in clients:
        each.close()


def test_eval(cluster, client, rng):
    inputs = {"u": random_array(rng, (3, 26, 25, 5), "f8"), "c": rng.random((1, 25, 1)), "dt": 0.01}
    text = "u = u + dt * c * curl(curl(u)); s = mag(u) + u[0]"
    options = {"steps": 2, "boundary": ("periodic", "one_sided", "mirror")}
    chunked = inputs | {"u": da.from_array(inputs["u"], (1, 9, 8, 5))}
    got, want = spread.eval(text, chunked, **options), client.eval(text, inputs, **options)
    assert got.s.npartitions > 4
    for name in ("u", "s"):
        np.testing.assert_array_equal(got[name], want[name])
    for text in ("u - mean(u)", "u[..., ::-1]", "u - u[0, 0]"):
        with pytest.raises(gcompute.InvalidError, match="would cross chunks"):
            spread.eval(text, chunked)


def test_spherical_kmeans(cluster, client, rng):
    points = random_array(rng, (2000, 6)) - 1
    points[5] = 0
    options = {"init": np.vstack([points[:4], np.zeros((1, 6), "f4")]), "metric": "cosine"}
    got, want = (
        spread.kmeans(da.from_array(points, (250, 6)), **options),
        client.kmeans(points, **options),
    )
    for name in ("labels", "counts", "iterations"):
        np.testing.assert_array_equal(got[name], want[name])
    np.testing.assert_allclose(got.centroids, want.centroids, 1e-6, 1e-7)


def test_kmeans_without_init_finds_separate_clouds(cluster, rng):
    points = rng.random((300, 2)) + np.arange(300)[:, None] % 3 * 50
    assert spread.kmeans(da.from_array(points, 100), 3).counts.tolist() == [100] * 3


def resident(daemons):
    names = []
    for daemon in daemons:
        with daemon.connect() as client:
            names += client.list()
    return names


@pytest.fixture
def local(daemon, client, monkeypatch):
    """Tasks run in this process's threads."""
    monkeypatch.setenv("GCOMPUTE_SOCKET", str(daemon.socket))
    with dask.config.set(scheduler="threads", num_workers=4):
        yield


@pytest.mark.parametrize("where", ["cluster", "local"])
def test_a_kmeans_that_is_refused_or_interrupted_leaves_no_arrays(request, daemon, rng, where):
    daemons = getattr(request.getfixturevalue(where), "daemons", [daemon])
    points = random_array(rng, (2000, 6))
    options = {"init": points[:4].copy(), "tol": 0}

    def interrupt(done, total):
        assert len(resident(daemons)) >= 20
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as interruption:
        spread.kmeans(da.from_array(points, 100), progress=interrupt, **options)
    # The other chunks are still on their way when the small one is refused.
    points, sizes = np.ones((3_000_001, 6), "f4"), ((1_000_000, 1, 1_000_000, 1_000_000), 6)
    points[1_000_000] = np.nan
    with pytest.raises(gcompute.InvalidError, match="NaN") as refusal:
        spread.kmeans(da.from_array(points, sizes, name=False), **options)
    spread.reduce(da.ones(8, chunks=1), ["sum"])  # follows the tasks that were under way
    wait_until(lambda: not resident(daemons), 10)
    del interruption, refusal  # their tracebacks were alive all along, as at a prompt


def test_a_killed_program_leaves_no_arrays(cluster):
    program = f"""
import distributed, numpy as np, dask.array as da, gcompute.dask
with distributed.Client({cluster.scheduler.address!r}):
    points = np.random.default_rng(0).random((400, 6), "f4")
    stay = lambda *_: (print("iterated", flush=True), input())
    gcompute.dask.kmeans(da.from_array(points, 100), init=points[:4], tol=0, progress=stay)
"""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], env=env, **pipes) as process:
        assert process.stdout.readline() == b"iterated\n"
        assert len(resident(cluster.daemons)) >= 4
        process.kill()
    wait_until(lambda: not resident(cluster.daemons), 20)


def test_a_bad_value_is_placed_within_the_whole_array(local, rng, monkeypatch):
    good = rng.random((300, 2)) + 1
    bad, weights = good.copy(), np.ones(300)
    bad[257, 1], weights[257] = np.nan, -1
    init, good, bad = good[:2], *(da.from_array(x, 100) for x in (good, bad))
    monkeypatch.setattr(sys.modules["gcompute.dask.kmeans"], "SEEDING_ROWS", 290)
    for action, message in [
        (lambda: spread.knn(bad, good, 1).index.compute(), "queries has NaN at row 257, column 1"),
        (lambda: spread.knn(good, bad, 1).index.compute(), "points has NaN at row 257, column 1"),
        (lambda: spread.radius(bad, good, 1, exclude_self=True), "queries has NaN at row 257,"),
        (lambda: spread.knn(good, good, 1, mask=[True] * 299), r"mask must be \[300\]"),
        (lambda: spread.knn(good, good, 1, exclude=[300]), "from 0 to 299"),
        (lambda: spread.kmeans(bad, init=init), "points has NaN at row 257, column 1"),
        (lambda: spread.kmeans(bad, 2), "points has NaN at row 257, column 1"),
        (lambda: spread.kmeans(good, init=init, weights=weights), "weights has -1 at row 257;"),
        (lambda: spread.kmeans(good, 2, weights=weights), "weights has -1 at row 257;"),
    ]:
        with pytest.raises(gcompute.InvalidError, match=message):
            action()


def test_masked_values_are_refused(local):
    masked = np.ma.masked_equal([[1.0, 2.0], [3.0, -999.0]], -999.0)
    for action in (
        lambda: spread.reduce(masked, ["sum"]),
        lambda: spread.reduce(list(masked), ["sum"]),
        lambda: spread.kmeans(np.eye(2), init=masked),
    ):
        with pytest.raises(gcompute.InvalidError, match="has masked values"):
            action()


class Built(Exception):
    pass


LINE = np.zeros((1, 2))
GRAPHS = {
    "reduce": lambda n: spread.reduce(da.ones(n, chunks=1), ["sum"]),
    "reduce an axis": lambda n: spread.reduce(da.ones((n, 2), chunks=(1, 2)), ["sum"], axis=1),
    "knn of points": lambda n: spread.knn(LINE, da.ones((n, 2), chunks=1), 1).index.compute(),
    "knn of queries": lambda n: spread.knn(da.ones((n, 2), chunks=1), LINE, 1).index.compute(),
    "stencil": lambda n: spread.stencil(da.ones((4 * n, 4, 4), chunks=4), "curl").output.compute(),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs_take_work_in_proportion_to_the_chunks(name):
    def scheduler(graph, keys, **options):
        dict(getattr(graph, "dask", graph))  # as the local schedulers begin
        raise Built

    def calls_made(chunks):
        calls = itertools.count()
        with dask.config.set(scheduler=scheduler), pytest.raises(Built):
            sys.setprofile(lambda *_: next(calls))
            try:
                GRAPHS[name](chunks)
            finally:
                sys.setprofile(None)
        return next(calls)

    calls_made(2)  # imports
    assert calls_made(200) < 4.4 * calls_made(50)
