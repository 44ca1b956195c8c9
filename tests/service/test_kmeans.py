import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.cluster import KMeans

import gcompute
from support.daemon import choose
from support.oracle import distances, random_array


def column(*values):
    return np.array(values, "f4")[:, None]


def consistent(result, points, weights=1):
    """Labels, counts and inertia belong to the centroids that came back."""
    table = distances(result.centroids, points)
    assert_array_equal(result.labels, table.argmin(0))
    assert_array_equal(result.counts, np.bincount(result.labels, minlength=len(table)))
    assert result.inertia == pytest.approx((table.min(0) * weights).sum(), rel=1e-12)
    return result


def test_iris_and_digits(client):
    iris, digits = datasets.load_iris().data, datasets.load_digits()
    result = consistent(client.kmeans(iris, init=iris[[0, 50, 100]], tol=0), iris)
    assert (result.inertia, result.counts.tolist()) == (
        pytest.approx(78.851441426146, 1e-7),
        [50, 62, 38],
    )
    result = client.kmeans(digits.data, init=digits.data[:10], tol=0)
    assert (result.inertia, result.converged) == (pytest.approx(1167859.3840066, 1e-7), True)
    neighbour = client.knn(digits.data, digits.data, 1, exclude_self=True).index[:, 0]
    assert (digits.target[neighbour] == digits.target).sum() == 1776


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
def test_follows_scikit_learn(stepping_client, rng, tol):
    points, weights = rng.normal(5, 2, (3001, 8)), rng.integers(1, 4, 3001).astype("f4")
    ours = stepping_client.kmeans(points, init=points[:17], weights=weights, tol=tol)
    theirs = KMeans(17, init=points[:17], n_init=1, tol=tol).fit(points, sample_weight=weights)
    assert consistent(ours, points, weights).iterations == theirs.n_iter_
    assert_allclose(ours.centroids, theirs.cluster_centers_, rtol=1e-12)


def test_an_empty_cluster_moves_to_a_farthest_point(client):
    points = column(0, 2, 10, 16)
    result = consistent(client.kmeans(points, init=column(1, 13, 500)), points)
    assert (result.inertia, result.centroids.ravel().tolist()) == (2, [1, 16, 10])


def test_labels_belong_to_the_last_centroids(client):
    result = client.kmeans(column(0, 1, 3, 10, 14), init=column(0, 1), max_iter=1)
    assert (result.centroids.ravel().tolist(), result.labels.tolist()) == ([0, 7], [0, 0, 0, 1, 1])
    assert (result.inertia, result.iterations, result.converged) == (68, 1, False)


def test_one_large_cluster_far_from_the_origin_is_summed_in_float64(client, rng):
    points = random_array(rng, (200_003, 36)) + np.float32(1e4)
    points[:3] += 1000
    result = consistent(client.kmeans(points, init=points[2:4]), points)
    means = [points[:3].mean(0, "f8"), points[3:].mean(0, "f8")]
    assert_array_equal(result.centroids, np.array(means, "f4"), strict=True)


def test_seeding_finds_every_cloud_and_repeats_to_the_bit(client, rng):
    points = random_array(rng, (30, 36))[np.arange(6000) % 30] * 20 + random_array(rng, (6000, 36))
    results = [client.kmeans(points, 30, n_init=2, seed=seed) for seed in (1, 1, 2)]
    assert all((consistent(result, points).counts == 200).all() for result in results)
    assert results[0].centroids.tobytes() == results[1].centroids.tobytes()
    assert results[0].centroids.tobytes() != results[2].centroids.tobytes()


@pytest.mark.parametrize(("k", "d", "order"), [(9, 3, "C"), (33, 19, "F")])
def test_kernels_for_gpus_and_cpus_take_the_same_steps(stepping_client, rng, k, d, order):
    points, weights = random_array(rng, (3001, d), order=order), rng.random(3001)
    got, want = (
        stepping_client.kmeans(points, k, weights=weights, n_init=1, max_iter=3, **options)
        for options in ({"variant": "band"}, choose("lanes"))
    )
    assert got.variant == "band"
    assert_array_equal(consistent(got, points, weights).labels, want.labels)
    assert_allclose(got.centroids, want.centroids, 2**-23)


def test_the_best_start_is_kept(client, rng):
    points = random_array(rng, (500, 36))
    inertias = np.array(
        [
            [
                consistent(client.kmeans(points, 9, n_init=n, seed=seed), points).inertia
                for n in (1, 4, None)
            ]
            for seed in range(4)
        ]
    )
    assert (np.diff(inertias) <= 0).all() and (inertias[:, 0] > inertias[:, 2]).any()


def test_points_of_no_weight_are_never_seeds(client):
    result = client.kmeans(column(0, 1, 1000, 5), 3, weights=[1, 1, 0, 1], n_init=1, max_iter=1)
    assert sorted(result.centroids.ravel()) == [0, 1, 5]


@pytest.mark.parametrize("variant", ["auto", "band"])
def test_a_point_of_no_weight_costs_nothing_however_far(client, variant):
    points, weights = np.array([[1e200], [0], [2], [10], [14]]), [0, 1, 1, 1, 1]
    result = client.kmeans(points, 2, weights=weights, tol=0, variant=variant)
    assert (result.inertia, sorted(result.centroids.ravel())) == (10, [1, 12])


def test_fewer_distinct_rows_than_k(client):
    points = column(1, 1, 1, 4, 4)
    result = consistent(client.kmeans(points, 4), points)
    assert (result.inertia, result.converged) == (0, True)
    assert "only 2 of the 4 clusters" in result.warnings[0]


def test_progress_and_cancel(client, rng):
    reports = []

    def on_progress(done, total):
        reports.append(total)
        job.cancel()

    job = client.submit(
        "kmeans", points=random_array(rng, (20000, 36)), k=50, n_init=1000, progress=on_progress
    )
    with pytest.raises(gcompute.CancelledError):
        job.result()
    assert reports[0] == 1000 * 300


def test_gcctl_shows_the_start_and_the_iteration(gcctl, client, rng):
    client.put("x", random_array(rng, (100_000, 36)))
    for starts in (4, 40, 400):  # a quick device ends the first before its second report
        options = ["--k", "50", "--n-init", starts, "--max-iter", "90", "--progress"]
        shown = gcctl("kmeans", "@x", *options).stderr
        pairs = re.findall(rf"start (\d+) of {starts}, iteration (\d+)", shown)
        stages = [tuple(map(int, pair)) for pair in pairs]
        if len(set(stages)) > 1:
            break
    assert stages == sorted(stages) and stages[-1] > (1, 1) and max(i for _, i in stages) <= 90


NAN_AT_2_1 = np.array([[0, 1], [2, 3], [4, np.nan]], "f4")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"k": 5}, "k is 5, but must be from 1 to the n = 3 rows"),
        ({}, "give k"),
        ({"k": 2, "init": np.ones((1, 2))}, "k is 2, but init has 1 rows"),
        ({"points": NAN_AT_2_1, "k": 2}, "points has NaN at row 2, column 1"),
        ({"points": NAN_AT_2_1, "init": NAN_AT_2_1[:2]}, "points has NaN at row 2, column 1"),
        ({"init": NAN_AT_2_1}, "init has NaN at row 2, column 1"),
        ({"k": 2, "weights": [1, 2]}, r"weights must be \[3\]"),
        ({"k": 2, "weights": [1, -2, 1]}, "weights has -2 at row 1"),
        ({"k": 2, "weights": [0, 0, 0]}, "weights are all 0"),
        ({"k": 2, "tol": np.nan}, "tol: must be finite"),
    ],
)
def test_refusals(client, args, message):
    with pytest.raises(gcompute.InvalidError, match=message):
        client.call("kmeans", **{"points": np.ones((3, 2), "f4")} | args)


@pytest.mark.parametrize(("n", "d"), [(1001, 300), (100_003, 3), (100_003, 17)])
@pytest.mark.parametrize("variant", ["auto", "band"])
def test_cluster_sums(client, rng, n, d, variant):
    """Few clusters are summed without sorting. `band` takes a GPU's kernels on any device."""
    points, weights = rng.normal(size=(n, d)).astype("f4"), rng.random(n)
    centroids = np.vstack([points[:4], np.full((1, d), 99, "f4")])
    table = ((points[:, None].astype("f8") - centroids) ** 2).sum(2)
    members = (table.argmin(1) == np.arange(5)[:, None]) * weights
    result = client.cluster_sums(points, centroids, weights=weights, variant=variant)
    np.testing.assert_allclose(result.sums, members @ points, 0, n * 1e-14)
    np.testing.assert_allclose(result.weights, members.sum(1), 1e-13)
    assert result.inertia == pytest.approx(table.min(1) @ weights, 1e-13)


def test_column_major_points_give_the_same_answer(client, rng):
    points = rng.normal(size=(501, 36)).astype("f4")
    got, want = (client.kmeans(np.asarray(points, order=order), 4, n_init=1) for order in "FC")
    np.testing.assert_array_equal(got.centroids, want.centroids)


@pytest.mark.parametrize("variant", ["warpgroups", "tensor"])
def test_tensor_cores_change_no_bit(stepping_client, client, rng, variant):
    for d, dtype in [(100, "f4"), (40, "f8"), (300, "f2")]:
        points = random_array(rng, (40_001, d), dtype)
        args = {"init": points[:200], "max_iter": 4, "tol": 0}
        try:
            got = stepping_client.kmeans(points, variant=variant, **args)
        except gcompute.UnsupportedError as error:
            pytest.skip(str(error))
        want = client.kmeans(points, variant="product", **args)
        assert got.variant == variant and got.inertia == pytest.approx(want.inertia, 1e-12)
        assert np.array_equal(got.labels, want.labels)
        assert np.array_equal(got.centroids, want.centroids)


def test_means_that_overflow_end_the_job(client, rng):
    points = random_array(rng, (3000, 36))
    with pytest.raises(gcompute.InvalidError, match="too large or too small"):
        client.kmeans(points, init=points[:3], weights=np.full(3000, 1e308), max_iter=10**9, tol=0)


@pytest.mark.parametrize("variant", ["auto", "band"])
def test_rows_of_no_weight_change_nothing(client, rng, variant):
    points, weights = rng.random((500, 2)), rng.integers(1, 4, 500).astype("f8")
    places = [0] * 150 + [200, 500]
    more = np.insert(points, places, -9999, axis=0), np.insert(weights, places, 0)
    with_an_empty_cluster = np.vstack([points[:6], [[50, 50]]])
    for start in ({"k": 7, "n_init": 2}, {"init": with_an_empty_cluster}):
        got, want = (
            client.kmeans(x, weights=w, variant=variant, **start)
            for x, w in (more, (points, weights))
        )
        assert got.iterations == want.iterations > 2
        assert_allclose(got.centroids, want.centroids, 1e-12)


def test_a_row_of_no_weight_is_no_seed_even_with_none_left(client):
    result = client.kmeans(column(1000, 1, 1, 5), 3, weights=[0, 1, 1, 1])
    assert set(result.centroids.ravel()) == {1, 5}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("values", [[0.1], [0.1, 0.7, 1e9 / 3]])
def test_equal_rows_converge(client, rng, values, weighted):
    points = np.resize(values, (3000, 1)).repeat(2, 1)
    args = {"weights": rng.random(3000) if weighted else None, "tol": 0 if values[1:] else 1e-4}
    seeded = client.kmeans(points, 5, **args)
    assert (seeded.converged, seeded.inertia) == (True, 0)
    given = client.kmeans(points, init=rng.random((5, 2)), **args)
    assert given.converged and given.iterations < 20
    assert_allclose(given.centroids[given.labels], points, 1e-12)


def test_thousands_of_empty_clusters_take_the_farthest_points_in_order(client, rng):
    points = rng.integers(1, 4000, (9000, 1)).astype("f4")
    result = client.kmeans(points, init=np.zeros((3000, 1), "f4"), max_iter=1)
    assert_array_equal(result.centroids[1:, 0], np.sort(points[:, 0])[::-1][:2999])
    assert "relabel" in [event["name"] for event in result.timing["events"]]


def plain_lloyd(points, centroids, metric="sqeuclidean", weights=None):
    """Until nothing moves. No cluster may become empty."""
    rows = points.astype("f8")
    if metric == "cosine":
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    for iteration in range(1, 301):
        wide = centroids.astype("f8")
        if metric == "cosine":
            wide /= np.linalg.norm(wide, axis=1, keepdims=True)
        labels = cdist(rows, wide, "sqeuclidean").argmin(1)
        members = csr_matrix(
            (np.ones(len(rows)) if weights is None else weights, (labels, np.arange(len(rows))))
        )
        moved = (members @ rows / np.asarray(members.sum(1))).astype(points.dtype)
        if metric == "cosine":
            moved = (moved / np.linalg.norm(moved.astype("f8"), axis=1, keepdims=True)).astype(
                points.dtype
            )
        if np.array_equal(moved, centroids):
            return labels, centroids, iteration
        centroids = moved
    raise AssertionError("it does not converge")


@pytest.mark.parametrize("data", ["normal", "lattice", "far", "cosine"])
def test_skipping_points_changes_nothing(client, rng, data):
    """The points lie near a plane, so that most are well inside their clusters."""
    points = rng.standard_normal((6000, 3)) @ rng.standard_normal((3, 48)) * 3
    points = {"lattice": points.round(), "far": points + 1e4}.get(data, points).astype("f4")
    init, metric = np.unique(points, axis=0)[::30], "cosine" if data == "cosine" else "sqeuclidean"
    result = client.kmeans(points, init=init, tol=0, metric=metric)
    labels, centroids, iterations = plain_lloyd(points, init, metric)
    assert_array_equal(result.labels, labels)
    assert_allclose(result.centroids, centroids, 1e-6, 1e-7)
    assert (result.iterations, result.warnings) == (iterations, [])
    assert result.inertia == pytest.approx(distances(centroids, points, metric).min(0).sum(), 1e-6)
    assert (
        result.device.startswith("gpu") or result.counters["skipped"] > len(points) * iterations / 3
    )


@pytest.mark.parametrize("variant", ["warpgroups", "tensor"])
def test_screening_only_the_centroids_that_moved_changes_no_bit(client, rng, variant):
    for columns, metric in [(100, "sqeuclidean"), (300, "cosine")]:
        points = (rng.standard_normal((20_001, 5)) @ rng.standard_normal((5, columns))).astype("f4")
        args = {"init": points[:700].copy(), "tol": 0, "metric": metric}
        args["init"][5] = args["init"][4]  # so that one is empty
        try:
            got = client.kmeans(points, variant=variant, **args)
        except gcompute.UnsupportedError as error:
            pytest.skip(str(error))
        want = client.kmeans(points, variant="tiled", **args)
        assert got.iterations == want.iterations and got.counters["skipped"] > 3 * len(points)
        assert_array_equal(got.labels, want.labels)
        assert_array_equal(got.centroids, want.centroids)


@pytest.mark.parametrize(("k", "variant"), [(5, "auto"), (40, "auto"), (5, "quantised")])
def test_spherical(client, rng, k, variant):
    points = random_array(rng, (1500, 36)) * rng.lognormal(0, 3, (1500, 1)).astype("f4")
    options = {"metric": "cosine", "weights": rng.random(1500)}
    result = client.kmeans(points, init=points[:k], tol=0, variant=variant, **options)
    labels, centroids, iterations = plain_lloyd(points, points[:k], **options)
    assert_array_equal(result.labels, labels)
    assert_allclose(result.centroids, centroids, 1e-6, 1e-7)
    costs = distances(centroids, points, "cosine").min(0)
    assert (result.iterations, result.warnings) == (iterations, [])
    assert result.inertia == pytest.approx(costs @ options["weights"], 1e-6)
    half = client.cluster_sums(points, centroids, variant=variant, **options)
    assert_allclose(half.sums / np.linalg.norm(half.sums, axis=1)[:, None], centroids, 1e-6, 1e-7)
    assert_allclose(half.weights, np.bincount(labels, options["weights"]))


def test_rows_of_zeros_have_no_say_under_cosine(client):
    points = np.float32([[0, 0], [2, 0], [9, 0], [0, 0], [0, 3]])
    result = client.kmeans(points, 2, metric="cosine")
    assert (sorted(result.centroids.tolist()), result.inertia) == ([[0, 1], [1, 0]], 2)
    with pytest.raises(gcompute.InvalidError, match="all zeros"):
        client.kmeans(points[[0, 3]], 1, metric="cosine")
