import numpy as np
import pytest

import gcompute
from support import oracle
from support.clouds import CLOUDS, uniform
from support.daemon import Daemon, choose

VARIANTS = [
    "tree",
    "quantised",
    "quantised_lanes",
    "quantised_warpgroups",
    "warpgroups",
    "tensor",
    "product",
    "direct",
    "plain",
]


def agree(client, points, eps, how=None, **options):
    try:
        result = client.dbscan(points, eps, **how or {}, **options)
    except gcompute.UnsupportedError as error:
        assert "NVIDIA" in str(error)
        pytest.skip(str(error))
    labels, core = oracle.dbscan(points, eps, **options)
    assert not result.warnings, result.warnings
    np.testing.assert_array_equal(result.core, core, strict=True)
    np.testing.assert_array_equal(result.labels, labels, strict=True)
    assert result.clusters == labels.max(initial=-1) + 1
    return result


@pytest.mark.parametrize("cloud", CLOUDS)
def test_real_clouds(client, rng, cloud):
    points = CLOUDS[cloud](rng, 2500)
    for eps in (0, 2**-6, 2**-5, 2**-4, 0.09, 0.4):
        for min_samples in (1, 5, 7):
            agree(client, points, eps, {"variant": "tree"}, min_samples=min_samples)


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_with_few_pairs_and_with_many(client, rng, variant):
    points = np.pad(uniform(rng, 1500), ((0, 0), (0, 0 if variant == "tree" else 33)))
    few = agree(client, points, 0.07, choose(variant), min_samples=4)
    assert few.clusters > 20 and (few.labels[~few.core] >= 0).any()
    points[:900] *= np.float32(0.01)  # too many pairs to keep
    many = agree(client, points, 0.1, choose(variant), min_samples=4)
    assert many.clusters > 10 and (many.labels[~many.core] >= 0).any()


def test_the_trees_kernels_for_gpus_in_the_smallest_steps(stepping_client, rng):
    how = {"variant": "tree", "knobs": {"width": 8, "group": 64}}
    for eps in (0.01, 0.06):
        agree(stepping_client, CLOUDS["clumps"](rng, 3000), eps, how)


def test_a_border_point_joins_the_lowest_cluster(client):
    line = np.float32([[5], [9], [10], [10.5], [11], [1], [0], [-0.5], [-1], [50]])
    for variant in ("tree", "plain"):
        result = client.dbscan(line, 4, min_samples=4, variant=variant)
        assert result.labels.tolist() == [0, 0, 0, 0, 0, 1, 1, 1, 1, -1]
        assert result.core.tolist() == [False] + [True] * 8 + [False]


def test_labels_are_scikit_learns(client, rng):
    cluster = pytest.importorskip("sklearn.cluster")
    points = uniform(rng, 30_000).astype("f8")
    for metric, eps in (("euclidean", 0.028), ("manhattan", 0.042)):
        theirs = cluster.DBSCAN(eps, metric=metric).fit(points)
        ours = client.dbscan(points, eps, metric=metric)
        assert ours.clusters > 100
        np.testing.assert_array_equal(ours.labels, theirs.labels_)
        np.testing.assert_array_equal(np.flatnonzero(ours.core), theirs.core_sample_indices_)


def test_clusters_cross_the_sides_of_a_periodic_box(client, rng):
    points = uniform(rng, 2000) * 3 - 1
    points[:, 0] *= 0.1
    assert agree(client, points, 0.05, period=1).clusters > 5
    ends = np.float32([[0.01], [0.99]])
    assert agree(client, ends, 0.1, min_samples=1, period=1).clusters == 1


def test_near_duplicate_embeddings(client, rng):
    rows = rng.standard_normal((700, 96), np.float32)[rng.integers(0, 700, 2000)]
    rows += np.float32(0.01) * rng.standard_normal(rows.shape, np.float32)
    rows[5:7] = 0
    result = agree(client, rows, 0.01, min_samples=1, metric="cosine")
    assert result.core.all() and 600 < result.clusters < 700


def test_memory_is_linear_for_any_eps(rng):
    """The pairs would take 300 GB for the cloud, and 70 MB for the wide rows."""
    with Daemon(memory_budget="32MiB") as daemon, daemon.connect() as client:
        for points in (uniform(rng, 200_000), rng.random((3000, 20), np.float32)):
            result = client.dbscan(points, 10)
            assert result.clusters == 1 and not result.labels.any()
        for cloud in ("uniform", "copies", "clumps"):
            for eps in (0, 0.02, 0.3, 10):
                result = client.dbscan(CLOUDS[cloud](rng, 100_000), eps)
                assert result.counters["judged"] < 1500 * 100_000


def test_no_points_and_one_point(client):
    assert agree(client, np.empty((0, 3), "f4"), 1).clusters == 0
    for variant in ("tree", "auto"):
        for min_samples in (1, 2, 2**40):
            agree(client, np.ones((1, 3), "f4"), 1, {"variant": variant}, min_samples=min_samples)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": -1}, "eps: must not be negative"),
        ({"eps": np.nan}, "eps: must be finite"),
        ({"min_samples": 0}, "min_samples"),
        ({"metric": "dot"}, "needs a distance"),
        ({"points": np.ones(5)}, "points"),
        ({"points": [[1, 2], [3, np.nan]]}, "points has NaN at row 1, column 1"),
    ],
)
def test_bad_requests(client, options, message):
    with pytest.raises(gcompute.InvalidError, match=message):
        client.dbscan(**{"points": np.ones((5, 2)), "eps": 1} | options)


def test_from_a_ply_file(gcctl, rng, tmp_path):
    points = uniform(rng, 2500)
    header = ["ply", "format binary_little_endian 1.0", "element vertex 2500"]
    header += [f"property float {name}" for name in ("x", "y", "z", "intensity")] + ["end_header\n"]
    vertices = np.hstack([points, rng.random((2500, 1), np.float32)])
    (tmp_path / "cloud.ply").write_bytes("\n".join(header).encode() + vertices.tobytes())
    assert (
        "took x, y and z"
        in gcctl("dbscan", "cloud.ply", "--eps", "0.05", "-o", "labels.npy").stderr
    )
    np.testing.assert_array_equal(np.load("labels.npy"), oracle.dbscan(points, 0.05)[0])
    gcctl("dbscan", "cloud.ply", "--eps", "0.05", "--period", "1,1,0", "-o", "labels.npy")
    want = oracle.dbscan(points, 0.05, period=[1, 1, 0])[0]
    np.testing.assert_array_equal(np.load("labels.npy"), want)
    (tmp_path / "gone.txt").write_text("0\n")
    found = gcctl.json(
        "knn", "cloud.ply", "cloud.ply", "--k", "1", "--columns", "x,y", "--exclude", "gone.txt"
    )
    assert found["index"][0] != [0] and found["index"][1] == [1]
