"""The table from float16 products, which must keep float32's digits on any data."""

import numpy as np
import pytest

import gcompute
from support.daemon import Daemon
from support.oracle import check_distances, random_array


def agree(client, points, centroids, metric="sqeuclidean"):
    try:
        result = client.distance(points, centroids, metric=metric, variant="split")
    except gcompute.UnsupportedError as error:
        assert "NVIDIA" in str(error)
        pytest.skip(str(error))
    assert result.variant == "split" and not result.warnings, result.warnings
    some = slice(None, None, max(1, len(points) // 300))
    check_distances(result.distance[some], points[some], centroids, metric)
    return result


def kernels_of(result):
    events = result.timing["events"]
    assert len(events) < 256, "the list is cut there, so it cannot show that a kernel did not run"
    return {event["name"] for event in events}


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", "cosine", "dot"])
def test_awkward_sizes_and_orders(client, stepping_client, rng, metric):
    for n, k, d, order in [
        (1, 1, 32, "C"),
        (1031, 129, 65, "F"),
        (193, 2501, 128, "C"),
        (70, 300, 200, "C"),
        (260, 131, 4099, "C"),
    ]:
        points, centroids = (random_array(rng, (rows, d), order=order) for rows in (n, k))
        result, cut = (agree(c, points, centroids, metric) for c in (client, stepping_client))
        assert result.distance.tobytes() == cut.distance.tobytes()
        assert n == 1 or "distance_tensor" not in kernels_of(result)


def test_rows_of_zeros_under_cosine(client, rng):
    points, centroids = (random_array(rng, (rows, 128)) for rows in (193, 150))
    points[7] = centroids[3] = 0
    table = agree(client, points, centroids, "cosine").distance
    assert np.all(table[7] == 1) and np.all(table[:, 3] == 1)


def test_narrow_types(client, rng):
    agree(client, random_array(rng, (300, 100), "uint8"), random_array(rng, (200, 100), "float16"))


def test_cells_at_every_depth_of_cancellation(client, rng):
    points = random_array(rng, (290, 128)) + 1e3
    apart = np.logspace(-5, 0.5, 290, dtype="f4")[:, None]
    result = agree(
        client, points, np.vstack([points, points + apart * rng.normal(0, 3, 128)]).astype("f4")
    )
    assert not result.distance.diagonal().any()
    assert 290 < result.counters["settled"] < 580


def test_rounding_errors_that_all_lean_one_way(client, rng):
    """Rows of two values, and their opposites so that the centre is 0."""
    levels = rng.uniform(1, 2, (125, 1)) * np.where(rng.random((125, 128)) < 0.2, -1, 1)
    rows = np.vstack([levels, -levels]).astype("f4")
    assert "distance_tensor" not in kernels_of(agree(client, rows, rows))


@pytest.mark.parametrize("metric", ["sqeuclidean", "dot"])
def test_rows_of_any_size(client, rng, metric):
    points = random_array(rng, (290, 64)) * np.logspace(-17, 17, 290, dtype="f4")[:, None]
    agree(client, points, random_array(rng, (200, 64)), metric)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
def test_rows_whose_squares_leave_float32(client, rng, metric):
    points, centroids = (
        random_array(rng, (rows, 64)) * np.logspace(-40, 36, rows, dtype="f4")[:, None]
        for rows in (290, 200)
    )
    agree(client, points, centroids, metric)


def test_nan_stays_in_its_row(client, rng):
    points, centroids = random_array(rng, (1000, 64)), random_array(rng, (200, 64))
    table = agree(client, points, centroids).distance
    for row in (0, 1):  # in the sample that gives the centre, and not
        spoilt = points.copy()
        spoilt[row, 7] = np.nan
        got = client.distance(spoilt, centroids, variant="split").distance
        assert np.isnan(got[row]).all() and np.allclose(got[2:], table[2:], 2e-5)


def test_tight_clouds_go_on_in_float64(client, stepping_client, rng):
    clouds = random_array(rng, (4, 64))
    points, centroids = (
        clouds[np.arange(n) % 4] + random_array(rng, (n, 64)) / 50 for n in (60000, 200)
    )
    points[:40000] = random_array(rng, (40000, 64))
    result, cut = (agree(c, points, centroids) for c in (client, stepping_client))
    assert {"distance_split", "distance_tensor"} <= kernels_of(result)
    assert result.distance.tobytes() == cut.distance.tobytes()


def test_sets_that_are_packed_in_pieces(rng):
    with Daemon(memory_budget="64MiB") as daemon, daemon.connect() as client:
        for n, k in [(130, 30001), (30001, 130)]:
            points, centroids = (random_array(rng, (rows, 128), "uint8") for rows in (n, k))
            agree(client, points, centroids)


def test_a_table_that_leaves_no_room_goes_on_in_float64(rng):
    points, centroids = random_array(rng, (63_000, 128)), random_array(rng, (128, 128))
    with Daemon(memory_budget="64MiB") as daemon, daemon.connect() as client:
        assert "distance_split" not in kernels_of(agree(client, points, centroids))
