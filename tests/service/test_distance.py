import numpy as np
import pytest

import gcompute
from support.daemon import choose
from support.oracle import METRICS, check_distances, random_array

TUNED = ["stream", "band", "tensor", "tiled", "lanes"]
VARIANTS = [*TUNED, "plain", "local", "constant"]


def table_of(client, points, centroids, variant, metric="sqeuclidean"):
    try:
        result = client.distance(points, centroids, metric=metric, **choose(variant))
    except gcompute.UnsupportedError as error:
        assert variant == "tensor"
        pytest.skip(str(error))
    assert variant in ("auto", result.variant) and not result.warnings, result.warnings
    return result


def agree(client, points, centroids, variant="auto", metric="sqeuclidean"):
    result = table_of(client, points, centroids, variant, metric)
    check_distances(result.distance, points, centroids, metric)
    return result.distance


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("order", ["C", "F"])
def test_awkward_sizes(stepping_client, rng, variant, order):
    for n, k, d in [(1, 1, 1), (1031, 1, 3), (2052, 5, 64), (129, 132, 17), (7, 37, 301)]:
        points, centroids = (random_array(rng, (rows, d), order=order) for rows in (n, k))
        assert agree(stepping_client, points, centroids, variant).dtype == "float32"


@pytest.mark.parametrize("variant", TUNED)
@pytest.mark.parametrize("metric", METRICS[1:])
def test_metrics(client, rng, variant, metric):
    points = random_array(rng, (132, 260), order="F" if metric == "cosine" else "C")
    agree(client, points, random_array(rng, (35, 260)), variant, metric)
    if variant == "lanes":
        agree(client, points, points[:2], variant, metric)
        agree(client, points[:, :19].copy(), points[:5, :19], variant, metric)


@pytest.mark.parametrize("variant", VARIANTS)
def test_rows_of_zeros_under_cosine(client, rng, variant):
    points, centroids = (random_array(rng, (rows, 260)) for rows in (132, 35))
    points[7] = centroids[3] = 0
    table = agree(client, points, centroids, variant, "cosine")
    assert np.all(table[7] == 1) and np.all(table[:, 3] == 1)


@pytest.mark.parametrize(("columns", "order"), [(3, "C"), (20, "C"), (20, "F")])
@pytest.mark.parametrize(("dtype", "power"), [("f4", 120), ("f8", 1010)])
def test_cosine_of_rows_of_any_size(client, rng, dtype, power, columns, order):
    points, centroids = (random_array(rng, (n, columns), dtype, order=order) for n in (1100, 20))
    points[600] = 0
    scaled = np.ldexp(points, rng.integers(-power, power, (1100, 1), "i4"), order=order)
    result = table_of(client, scaled, centroids, "auto", "cosine")
    check_distances(result.distance, points, centroids, "cosine")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_few_centroids_and_every_short_row_on_a_cpu(stepping_client, rng, dtype):
    for d in range(1, 50):
        many, few = (random_array(rng, (rng.integers(1, most), d), dtype) for most in (1200, 13))
        agree(stepping_client, many, few, "lanes")
        agree(stepping_client, few, many, "lanes")


@pytest.mark.parametrize("variant", TUNED)
@pytest.mark.parametrize(
    ("points", "centroids", "computed"),
    [("uint8", "float16", "float32"), ("int64", "float32", "float64"), ("f8", "f8", "float64")],
)
def test_types_never_narrow(client, rng, variant, points, centroids, computed):
    x = random_array(rng, (70, 40), points)
    for k in (3, 67) if variant == "lanes" else (7,):
        assert agree(client, x, random_array(rng, (k, 40), centroids), variant).dtype == computed


@pytest.mark.parametrize("variant", VARIANTS)
def test_exact_far_from_the_origin(client, variant):
    i = np.arange(24)
    rows = (np.array([7000, -9000]) + i[:, None] / 4).astype("f4")
    table = table_of(client, rows, rows, variant).distance
    assert np.array_equal(table, 0.125 * (i[:, None] - i) ** 2)


def test_cells_that_cancel_in_a_product(client, rng):
    points = random_array(rng, (131, 36)) + np.logspace(0, 7, 131, dtype="f4")[:, None]
    near = np.nextafter(points, points + rng.integers(-1, 2, points.shape).astype("f4"))
    table = agree(client, points, np.vstack([points, near]))
    assert not table.diagonal().any()


@pytest.mark.parametrize("metric", ["sqeuclidean", "chebyshev", "cosine"])
def test_nan_stays_in_its_row(client, rng, metric):
    points = random_array(rng, (132, 260))
    points[5, 7] = np.nan
    table = client.distance(points, points[10:45], metric=metric).distance
    assert np.array_equal(np.isnan(table), np.broadcast_to(np.arange(132)[:, None] == 5, (132, 35)))


def test_cosine_at_any_scale(client, rng):
    points = random_array(rng, (132, 260)) * np.logspace(-30, 30, 132, dtype="f4")[:, None]
    agree(client, points, points[::3], metric="cosine")


def test_no_rows(client):
    assert client.distance(np.ones((0, 4)), np.ones((3, 4))).distance.shape == (0, 3)


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (np.ones((3, 5)), {}, "points has 5 columns but centroids has 2"),
        (np.ones(2), {}, r"points must be \[rows, columns\], but its shape is \[2\]"),
        (np.ones((3, 0)), {}, "points has no columns"),
        (gcompute.Bricks(np.ones((1,) * 6), (1, 1, 1)), {}, "points holds bricks"),
        ([[1, 2], [3, -(2**53) - 1]], {}, "-9007199254740993 at row 1, column 1"),
        (np.ones((3, 2)), {"metric": "l2"}, "'l2' is not one of sqeuclidean, euclidean"),
    ],
)
def test_refusals(client, points, options, message):
    with pytest.raises(gcompute.InvalidError, match=message):
        client.distance(points, np.ones((1, 2)), **options)


def test_constant_memory_has_a_limit(client):
    with pytest.raises(gcompute.UnsupportedError, match="64 KiB"):
        client.distance(np.ones((1, 9000)), np.ones((1, 9000)), variant="constant")


@pytest.mark.large
def test_past_two_to_the_31_cells(client, rng):
    if client.devices()[0]["kind"] != "gpu":
        pytest.skip("needs a GPU, for a table of 8 GiB")
    points, centroids = random_array(rng, (65537, 2)), random_array(rng, (32771, 2))
    client.distance(points, centroids, into={"distance": "table"})
    farthest = client.reduce("table", ["max"], axis=1).max[-64:]
    assert np.array_equal(farthest, agree(client, points[-64:], centroids).max(1))


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), ("f4", 1e-42), ("i1", 1)])
def test_a_row_of_zeros_is_at_a_cosine_distance_of_1(client, dtype, scale):
    rows = (np.array([[3, 4], [0, 0], [-3, -4]]) * scale).astype(dtype)
    table = client.distance(rows, rows, metric="cosine").distance
    np.testing.assert_allclose(table, [[0, 1, 2], [1, 1, 1], [2, 1, 0]], atol=1e-6)
