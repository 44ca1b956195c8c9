import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import cluster, datasets, neighbors, pipeline, preprocessing
from sklearn.utils.estimator_checks import parametrize_with_checks

import gcompute.sklearn
from gcompute.sklearn import DBSCAN, KMeans, NearestNeighbors
from support.daemon import Daemon, wait_until

IRIS = datasets.load_iris().data
ESTIMATORS = [getattr(gcompute.sklearn, name) for name in gcompute.sklearn.__all__]

# scikit-learn's own KMeans is excused from these: a weight is not the same as repeating a row,
# since the seeding draws rows at random.
EXCUSED = ("check_sample_weights_invariance", "check_sample_weight_equivalence")


@pytest.fixture(autouse=True)
def _socket(daemon, monkeypatch):
    monkeypatch.setenv("GCOMPUTE_SOCKET", str(daemon.socket))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([kind() for kind in ESTIMATORS])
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


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_parameters_are_scikit_learns(kind):
    theirs = getattr(cluster, kind.__name__, None) or getattr(neighbors, kind.__name__)
    wanted = theirs().get_params() | {"device": None, "socket": None}
    if kind is KMeans:
        wanted["n_init"] = "auto"  # as from scikit-learn 1.4
    assert kind().get_params() == wanted


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("name", ["KNeighborsClassifier", "KNeighborsRegressor"])
def test_predictions_come_from_the_daemons_neighbours(client, rng, name, weights):
    points, targets, queries = rng.random((300, 20)), rng.integers(0, 3, 300), rng.random((40, 20))
    ours, theirs = (
        getattr(module, name)(7, weights=weights, algorithm="kd_tree", n_jobs=2).fit(
            points, targets
        )
        for module in (gcompute.sklearn, neighbors)
    )
    np.testing.assert_allclose(ours.predict(queries), theirs.predict(queries), 1e-9)
    with pytest.raises(gcompute.Error, match="gpu9"):
        ours.set_params(device="gpu9").predict(queries)


def test_graphs_and_radius_queries(rng):
    points = rng.random((200, 3))
    ours, theirs = (
        module.KNeighborsTransformer().fit_transform(points).toarray()
        for module in (gcompute.sklearn, neighbors)
    )
    np.testing.assert_allclose(ours, theirs, 1e-9)
    for asked in (rng.random((9, 3)) * 2, None):
        ours, theirs = (
            kind(radius=0.3).fit(points).radius_neighbors_graph(asked, mode="distance").toarray()
            for kind in (NearestNeighbors, neighbors.NearestNeighbors)
        )
        assert theirs.any()
        np.testing.assert_allclose(ours, theirs, 1e-9)


@pytest.mark.parametrize("radius", [3, np.inf])
def test_the_order_of_a_radius_query(radius):
    fitted = NearestNeighbors(radius=radius).fit([[0], [1], [3]])
    for sort, order in [(False, [0, 1, 2]), (True, [2, 1, 0])]:
        distance, index = fitted.radius_neighbors([[3]], sort_results=sort)
        assert index[0].tolist() == order and distance[0].tolist() == [[3, 2, 0][i] for i in order]


@pytest.mark.parametrize("options", [{}, {"metric": "minkowski", "p": 1}])
def test_dbscan(rng, options):
    points = rng.random((400, 2))
    ours, theirs = (kind(0.06, **options).fit(points) for kind in (DBSCAN, cluster.DBSCAN))
    for name in ("labels_", "core_sample_indices_", "components_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))


def test_kmeans_keeps_the_best_start_that_a_function_gives():
    starts = iter([[0, 1, 50], [0, 50, 100], [0, 1, 50]])
    ours = KMeans(3, init=lambda X, k, random_state: X[next(starts)], n_init=3).fit(IRIS)
    theirs = cluster.KMeans(3, init=IRIS[[0, 50, 100]], n_init=1).fit(IRIS)
    assert ours.inertia_ == pytest.approx(theirs.inertia_) and next(starts, None) is None


@pytest.mark.parametrize("kind", [NearestNeighbors, DBSCAN])
@pytest.mark.parametrize(
    "options",
    [{"metric": "precomputed"}, {"metric": "minkowski", "p": 3}, {"metric_params": {"w": [1] * 4}}],
)
def test_what_would_change_the_answer_is_refused_at_fit(kind, options):
    estimator = kind(**options)
    with pytest.raises(ValueError, match=r"not supported|p must be"):
        estimator.fit(IRIS)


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


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("correlation", None),
        ("seuclidean", {"V": IRIS.var(0)}),
        ("mahalanobis", {"VI": np.linalg.inv(np.cov(IRIS.T))}),
        ("mahalanobis", {"VI": IRIS[:3].T @ IRIS[:3] / 100}),
    ],
)
def test_metrics_that_map_the_rows(metric, params):
    ours, theirs = (
        kind(metric=metric, metric_params=params, algorithm="brute").fit(IRIS).kneighbors(IRIS**2)
        for kind in (NearestNeighbors, neighbors.NearestNeighbors)
    )
    np.testing.assert_allclose(ours[0], theirs[0], atol=1e-12)


def test_a_radius_for_each_query():
    found = NearestNeighbors().fit([[0], [1], [3]]).radius_neighbors([[0], [2], [1]], [1, 0, 2])
    assert [row.tolist() for row in found[1]] == [[0, 1], [], [0, 1, 2]]
