import numpy as np
import pytest

import gcompute
from support.clouds import CLOUDS, uniform
from support.daemon import Daemon
from support.oracle import check_neighbours, check_within, distances, random_array

METRICS = ["sqeuclidean", "euclidean", "manhattan", "chebyshev"]
GPU_KNOBS = {"width": 8, "group": 64, "packet": 32}


def nearest_agree(client, queries, base, k, given=(), knobs=None, **options):
    result = client.knn(*given or (queries, base), k, variant="tree", knobs=knobs, **options)
    assert not result.warnings, result.warnings
    check_neighbours(result, queries, base, **options)
    return result


def within_agree(client, queries, base, radius, given=(), knobs=None, **options):
    for count_only in (True, False):
        how = {"variant": "tree", "knobs": knobs, "count_only": count_only}
        result = client.radius(*given or (queries, base), radius, **how, **options)
        assert not result.warnings, result.warnings
        check_within(result, queries, base, radius, **options)
    return result


@pytest.mark.parametrize("cloud", CLOUDS)
def test_real_clouds_are_right_and_mostly_skipped(client, rng, cloud):
    points = CLOUDS[cloud](rng, 30_000)
    queries = np.concatenate([points[:150], points[14_950:15_050] + points.dtype.type(2**-8)])
    queries = queries[abs(queries).max(1) < 1e9]
    result = nearest_agree(client, queries, points, 16, metric="euclidean")
    assert result.counters["judged"] < 600 * len(queries)
    within_agree(client, queries, points, 2**-4)


@pytest.mark.parametrize("knobs", [None, GPU_KNOBS], ids=["usual", "for_gpus"])
def test_a_cloud_in_itself(stepping_client, rng, knobs):
    points = CLOUDS["lattice"](rng, 2001)
    both = (stepping_client.put("points", points, temporary=True),) * 2
    for exclude_self in (False, True):
        nearest_agree(stepping_client, points, points, 9, both, knobs, exclude_self=exclude_self)
        within_agree(stepping_client, points, points, 1 / 8, both, knobs, exclude_self=exclude_self)


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_cloud_in_itself_goes_in_packets(client, rng, cloud):
    points = CLOUDS[cloud](rng, 20_011 if cloud == "outlier" else 3001)
    both, some = (client.put("points", points),) * 2, slice(7, None, len(points) // 200)
    box = {"period": 0.9} if cloud == "uniform" else {}
    for k, options in [(16, {}), (40, {"mask": rng.random(len(points)) < 0.5} | box)]:
        result = client.knn(*both, k, variant="tree", knobs=GPU_KNOBS, **options)
        assert not result.warnings and result.counters["judged"] < 150 * k * len(points)
        alone = client.knn(*both, k, variant="tree", knobs={"packet": 1}, **options)
        assert all(np.array_equal(result[name], alone[name]) for name in ("index", "distance"))
        found = {name: result[name][some] for name in ("index", "distance")}
        check_neighbours(found | {"variant": "tree"}, points[some], points, **options)


@pytest.mark.parametrize("knobs", [None, GPU_KNOBS], ids=["usual", "for_gpus"])
@pytest.mark.parametrize(
    ("cloud", "k", "options"),
    [("lattice", 16, {}), ("map_coordinates", 16, {}), ("uniform", 150, {"period": 1})],
)
def test_the_screen_answers_nearly_all_by_itself(client, rng, cloud, k, options, knobs):
    points = CLOUDS[cloud](rng, 2744)
    both = (client.put("points", points),) * 2
    result = nearest_agree(client, points, points, k, both, knobs, **options)
    assert result.counters["settled"] < len(points) / 20


@pytest.mark.parametrize("k", [3, 64, 70])
def test_distances_that_float32_cannot_tell_apart(client, rng, k):
    """Each query has shells of three points, whose radii differ by about float32's rounding."""
    queries = uniform(rng, 60) + np.float32(3) * np.arange(60, dtype="f4")[:, None]
    radii = np.arange(1, 31).repeat(3)[:, None] / 40
    for dtype in ("f4", "f8"):
        around = CLOUDS["surface"](rng, 60 * 90).reshape(60, 90, 3) * radii
        base = rng.permutation((queries[:, None] + around).reshape(-1, 3)).astype(dtype)
        nearest_agree(client, queries, base, k)
        for radius in distances(queries[:1], base, "euclidean")[0][np.argsort(base[:, 0])[:4]]:
            within_agree(client, queries, base, radius * (1 + 1e-12))


@pytest.mark.parametrize("power", [-100, -70, -45, 45, 70, 120])
def test_distances_whose_squares_leave_float32(client, rng, power):
    base = uniform(rng, 700) * np.float32(2.0**power)
    nearest_agree(client, base[:99], base, 9, metric="euclidean")
    within_agree(client, base[:99], base, 0.2 * 2.0**power)


@pytest.mark.parametrize("metric", METRICS)
def test_metrics_break_ties_by_row(client, rng, metric):
    base = rng.integers(0, 40, (5000, 2)).astype("f4")
    queries = rng.integers(-10, 100, (4200, 2)).astype("f4") / 2  # enough to be put in order
    nearest_agree(client, queries, base, 7, metric=metric)
    within_agree(client, queries[:300], base, 5, metric=metric)


@pytest.mark.parametrize(
    ("columns", "dtype", "order"), [(1, "int16", "C"), (7, "float16", "F"), (16, "float64", "C")]
)
def test_columns_and_types(client, rng, columns, dtype, order):
    queries, base = (random_array(rng, (n, columns), dtype, order) for n in (100, 3000))
    nearest_agree(client, queries, base, 3)


def test_any_size_and_any_k(client, rng):
    for n in (1, 15, 16, 17, 256, 257, 4097):
        base = CLOUDS["copies"](rng, n)
        for k in sorted({1, min(n, 9), min(n, 33), min(n, 64), n}):
            nearest_agree(client, uniform(rng, 5), base, k)
        within_agree(client, uniform(rng, 5), base, 0.7)


def test_long_walks_are_put_aside_and_taken_up(client, rng):
    """From the middle of a sphere every point is about as near, and nothing can be skipped."""
    sphere = CLOUDS["surface"](rng, 120_000)
    queries = np.concatenate([np.zeros((2, 3), "f4"), sphere[:9], sphere[:9] / 1000])
    assert nearest_agree(client, queries, sphere, 40).counters["judged"] > 2 * len(sphere)
    within_agree(client, queries, sphere, 0.5001)


def test_filters(client, rng):
    base = uniform(rng, 6000)
    for shown in (0, 0.001, 0.5):
        filters = {"mask": rng.random(6000) < shown, "exclude": rng.integers(0, 6000, 500)}
        filters |= {"exclude_self": True, "self_offset": 1000}
        nearest_agree(client, base[1000:1200], base, 40, **filters)
        within_agree(client, base[1000:1200], base, 0.2, **filters)
    half = nearest_agree(client, base[:200] * 0.1, base, 5, mask=base[:, 0] > 0.5)
    assert half.counters["judged"] < 200 * 6000 / 8


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e160, 1e300])
def test_distances_whose_squares_leave_float64(client, rng, scale):
    base = rng.integers(0, 2**20, (700, 3)) * 2.0**-20
    base[:20] = base[0]
    scale = 2.0 ** np.round(np.log2(scale))
    found = client.knn(base[:99] * scale, base * scale, 25, metric="euclidean", variant="tree")
    check_neighbours({**found, "distance": found.distance / scale}, base[:99], base, "euclidean")
    for radius in (0, 0.25):
        found = client.radius(base[:99] * scale, base * scale, radius * scale, variant="tree")
        check_within({**found, "distance": found.distance / scale}, base[:99], base, radius)
    with pytest.raises(gcompute.InvalidError, match="too large or too small for float64"):
        client.knn(base[:99] * scale, base * scale, 25, variant="tree")


def test_what_is_not_finite_is_named(client, rng):
    base = client.put("base", uniform(rng, 3000))
    client.knn(uniform(rng, 1), base, 1, variant="tree")
    with pytest.raises(gcompute.InvalidError, match="queries has infinity at row 0, column 1"):
        client.knn(np.float32([[0, np.inf, 0]]), base, 1, variant="tree")
    client.append(base, np.float32([[0, 0, 0], [0, 0, np.nan]]))
    for _ in range(2):
        with pytest.raises(gcompute.InvalidError, match="points has NaN at row 3001, column 2"):
            client.knn(uniform(rng, 1), base, 1, variant="tree")


def test_the_tree_stays_with_its_array_and_grows_with_it(client, rng):
    points, queries = uniform(rng, 90_000), uniform(rng, 40)
    rows, name = 70_001, client.put("cloud", points[:70_001])
    first, second = (client.nearest(queries, name) for _ in range(2))
    assert first.variant == "tree" and first.counters["prepared_rows"] == rows
    assert "prepared_rows" not in second.counters
    check_neighbours(second, queries, points[:rows])
    sorted_again = 0
    for more in (1, 1, 30, 700, 3, 64, 5, 1, 1500, 1):
        client.append(name, points[rows : rows + more])
        rows += more
        mine = np.concatenate([queries, points[rows - 1 : rows]])
        result = nearest_agree(client, mine, points[:rows], 5, (mine, name))
        sorted_again += result.counters["prepared_rows"]
        assert result.counters["judged"] < 800 * len(mine)
    assert sorted_again < 5000
    client.append(name, points[rows:])
    within_agree(client, queries, points, 0.05, (queries, name))


def test_sets_that_do_not_fit_the_device(rng):
    queries, base = uniform(rng, 60), uniform(rng, 700_000)
    with Daemon(memory_budget="8MiB") as daemon, daemon.connect() as client:
        nearest_agree(client, queries, base, 4, period=1)
        within_agree(client, queries, base, 0.02, period=1)
        fits_without_a_tree = client.put("base", base[:250_000])
        result = client.knn(queries, fits_without_a_tree, 4)
        check_neighbours(result, queries, base[:250_000])
        assert result.device != "cpu0" or "variant tree would be faster" in result.warnings[0]


def test_a_large_answer_is_counted_before_it_is_listed(client, rng):
    points = uniform(rng, 300_000)
    name = client.put("points", points)

    def failures():
        return sum(method["errors"] for method in client.stats().methods)

    before = failures()
    with pytest.raises(gcompute.TooLargeError, match=f"there are {300_000 * 299_999} pairs"):
        client.radius(name, name, 2, exclude_self=True)
    assert failures() == before + 1
    result = client.radius(points[:20], name, 0.9)
    assert result.offsets[-1] > 2**22 + 2**17
    check_within(result, points[:20], points, 0.9)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_periodic_boxes(client, rng, metric):
    """Most points lie outside the box, and each tree that is kept is for one period."""
    base = rng.integers(-300, 300, (4000, 3)).astype("f4") / 8
    queries, name = base[:150] + np.float32(1 / 16), client.put("base", base)
    for period in (10, [10, 2.5, 7], [0, 4, 4], 0.25):
        options = {"metric": metric, "period": period}
        nearest_agree(client, queries, base, 12, (queries, name), **options)
        check_neighbours(client.nearest(queries, name, **options), queries, base, **options)
        for radius in (1, 6):
            within_agree(client, queries, base, radius, (queries, name), **options)


def test_the_nearest_may_be_across_the_side(client):
    result = client.knn([[0.05, 0.5]], [[0.3, 0.5], [0.95, 0.5], [-2.9, 7.5]], 3, period=1)
    assert result.index.tolist() == [[2, 1, 0]]
    np.testing.assert_allclose(result.distance, [[0.05**2, 0.1**2, 0.25**2]])
    assert distances([[0.05]], [[0.95]], "euclidean", period=1) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (3, {"period": -1}, "period: must not be negative"),
        (3, {"period": [1, np.nan, 1]}, "period: column 1: must be finite"),
        (3, {"period": []}, "period: takes one value, or one for each"),
        (3, {"period": [1, 1]}, "period has 2 values, but the rows have 3 columns"),
        (9, {"period": 1}, "up to 8 columns, and these have 9"),
        (3, {"period": 1, "metric": "cosine"}, "period means nothing under the metric cosine"),
    ],
)
def test_bad_periods(client, columns, options, message):
    rows = np.ones((4, columns))
    for method, args in {
        "nearest": [rows],
        "knn": [rows, 1],
        "radius": [rows, 1],
        "dbscan": [1],
    }.items():
        with pytest.raises(gcompute.InvalidError, match=message):
            getattr(client, method)(rows, *args, **options)


def test_no_other_variant_ignores_a_period(client):
    for variant in ("direct", "product", "plain"):
        with pytest.raises(gcompute.UnsupportedError, match="only the tree takes a period"):
            client.knn([[1.0]], [[2.0]], 1, period=3, variant=variant)
