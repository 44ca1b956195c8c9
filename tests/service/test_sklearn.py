import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import cluster, datasets, neighbors, pipeline, preprocessing
from sklearn.utils.estimator_checks import parametrize_with_checks

from gcompute.sklearn import KMeans, NearestNeighbors
from support.daemon import Daemon, wait_until

IRIS = datasets.load_iris().data

# scikit-learn's own KMeans is excused from these: a weight is not the same as repeating a row,
# since the seeding draws rows at random.
EXCUSED = ("check_sample_weights_invariance", "check_sample_weight_equivalence")


@pytest.fixture(autouse=True)
def _socket(daemon, monkeypatch):
    monkeypatch.setenv("GCOMPUTE_SOCKET", str(daemon.socket))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([KMeans(), NearestNeighbors()])
def test_estimator_checks(estimator, check):
    if check.func.__name__.startswith(EXCUSED) and check.keywords.get("kind") != "ones":
        pytest.skip("seeding draws rows at random")
    check(estimator)


def test_kmeans_in_a_pipeline():
    ours, theirs = (
        pipeline.make_pipeline(
            preprocessing.StandardScaler(), kind(3, init=np.eye(3, 4), n_init=1)
        ).fit(IRIS)
        for kind in (KMeans, cluster.KMeans)
    )
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(ours)).predict(IRIS), theirs.predict(IRIS)
    )
    np.testing.assert_allclose(ours.transform(IRIS), theirs.transform(IRIS), 1e-9)
    assert ours.score(IRIS) == pytest.approx(theirs.score(IRIS), 1e-12)


@pytest.mark.parametrize("options", [{}, {"p": 1}, {"metric": "cosine"}])
def test_neighbours(rng, options):
    points, queries = rng.random((200, 5)), rng.random((9, 5))
    ours, theirs = (
        kind(n_neighbors=4, **options).fit(points)
        for kind in (NearestNeighbors, neighbors.NearestNeighbors)
    )
    for asked in (queries, None):
        np.testing.assert_allclose(ours.kneighbors(asked), theirs.kneighbors(asked), 1e-7)
    np.testing.assert_array_equal(
        ours.kneighbors_graph().toarray(), theirs.kneighbors_graph().toarray()
    )


def test_fitted_estimators_hold_no_descriptors_and_leave_nothing_behind(client, rng):
    points = rng.random((1 << 13, 4))  # large enough for shared memory
    NearestNeighbors().fit(points).kneighbors(points[:1])  # connects
    files = len(os.listdir("/proc/self/fd"))
    fitted = [NearestNeighbors(n_neighbors=1).fit(points + i) for i in range(9)]
    for i, estimator in enumerate(fitted):
        assert estimator.kneighbors(points[[i]] + i)[1] == [[i]]
    assert len(os.listdir("/proc/self/fd")) <= files and len(client.list()) == 9
    pickled = pickle.dumps(estimator)
    del fitted, estimator
    wait_until(lambda: client.list() == [], 10)
    assert pickle.loads(pickled).kneighbors(points[[5]] + 8)[1] == [[5]]


def test_fitted_rows_are_prepared_once_for_all_threads_and_survive_a_restart(rng):
    points = rng.random((10_000, 32), "f4")
    with Daemon() as daemon, daemon.connect() as client:
        fitted = NearestNeighbors(n_neighbors=1, socket=str(daemon.socket)).fit(points)
        queries = points[:8].copy()
        points[:] = 0  # it has its own copy

        def find(i):
            return fitted.kneighbors(queries[[i]])[1].item()

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(find, range(8))) == list(range(8))
            (held,) = client.call("list").arrays
            assert held["prepared_bytes"] > 0
        assert find(3) == 3  # though the thread that put it has gone
        daemon.restart()
        assert find(5) == 5 and len(client.list()) == 1


def test_fitted_rows_that_do_not_fit_are_streamed(rng):
    points = rng.random((1 << 19, 16), "f4")
    with Daemon(memory_budget="24MiB") as daemon:
        fitted = NearestNeighbors(n_neighbors=1, socket=str(daemon.socket)).fit(points)
        assert fitted.kneighbors(points[-2:])[1].ravel().tolist() == [2**19 - 2, 2**19 - 1]
