"""Searches for inputs that get past the screen's error bound. Tensor cores need a GPU."""

import numpy as np
import pytest

import gcompute
from support.daemon import BUILD, Daemon, choose
from support.oracle import METRICS, check_neighbours, distances, random_array

SCREENS = ["warpgroups", "tensor", "product"]
FROM_BYTES = ["quantised", "quantised_lanes", "quantised_warpgroups"]


def search(client, queries, base, variant, k, **options):
    try:
        if k == 1 and "mask" not in options:
            return client.nearest(queries, base, **choose(variant), **options)
        return client.knn(queries, base, k, **choose(variant), **options)
    except gcompute.UnsupportedError as error:
        assert "NVIDIA" in str(error)
        pytest.skip(str(error))


def truncated_sums(columns, large, filler, rival, rows=128):
    """Row 0 has the largest sum, but of many small values that an adder may drop beside the large
    ones. Two rivals have a little less, in one value."""
    base = np.zeros((rows, columns), "f4")
    base[0] = filler * (1 - 2**-11)
    base[[17, 34], 1] = rival * filler
    base[np.ix_([0, 17, 34], 4 * np.arange(large))] = 128
    return base


@pytest.mark.parametrize("variant", SCREENS)
def test_subnormal_halves(client, variant):
    queries, base = np.full((64, 32), 2.0**-24, "f4"), truncated_sums(32, 2, 2.0**-8, 29)
    assert (search(client, queries, base, variant, 1, metric="dot").index == 0).all()
    assert (search(client, queries, base, variant, 2, metric="dot").index == [0, 17]).all()


@pytest.mark.parametrize("metric", ["dot", "sqeuclidean"])
@pytest.mark.parametrize("variant", SCREENS)
def test_sums_that_an_adder_may_truncate(client, rng, variant, metric):
    for _ in range(300 if variant != "product" else 20):
        columns, large = rng.choice([32, 64, 288]), rng.integers(1, 5)
        small = columns - large
        rival = np.floor(small * rng.uniform(0.5, 1))
        base = truncated_sums(columns, large, 2.0 ** rng.integers(-24, -3), rival)
        # From normal halves down to those that vanish, exact and not.
        sizes = 2.0 ** np.arange(-26, 6) * rng.choice([1, 1 + 2**-10, 2 - 2**-10, 1 + 2**-12], 32)
        queries = np.repeat(sizes[:, None], columns, 1).astype("f4")
        if metric != "dot":
            base[64:] = -base[:64]  # so that centring moves nothing
        if rng.random() < 0.3:  # subnormal rows in the base, against large queries
            base[[0, 17, 34]] *= np.float32(2.0 ** rng.integers(-30, -20))
            base[50, 2] = -128
        for k, mask in [(1, {}), (2, {}), (1, {"mask": np.ones(len(base), bool)})]:
            result = search(client, queries, base, variant, k, metric=metric, **mask)
            table = distances(queries, base, metric, np.longdouble) * (-1 if metric == "dot" else 1)
            found = np.take_along_axis(table, result.index.reshape(-1, k), 1)
            best = np.sort(table, 1)[:, :k]
            assert (abs(found - best) <= 1e-14 * abs(best)).all()


def roundings_that_add_up(rng, columns, roles_swapped):
    """Under dot, row 0 is the best by a hair. But in bytes each of its products is rounded down by
    nearly half a step, and each of its rivals' is rounded up, so they use all of the bound."""
    signs, hair = rng.choice([-1.0, 1.0], columns), 2.0 ** rng.integers(-9, -4)
    base = np.zeros((600, columns))
    if roles_swapped:  # the query is what is rounded, and the rows are whole steps
        query = np.full(columns, 0.5 - hair)
        query[:2] = rng.choice([127, 64]), 0  # the steps that a query may be given
        base[0], base[[17, 34]] = 127, -127
        base[[0, 17, 34], :2] = 0
        base[[17, 34], 0] = min(np.floor((1 - 2 * hair) * (columns - 2) * 127 / query[0]) - 1, 127)
    else:
        query = np.ones(columns)
        base[0], base[[17, 34]] = 0.5 - hair, 0.5 + hair
        base[[17, 34], 1] -= np.ceil(2 * hair * columns)
        base[[0, 17, 34], 0] = 127
    scale = 2.0 ** rng.integers(-20, 20)
    return (query * signs * scale).astype("f4")[None], (base * signs).astype("f4")


def misses(client, rng, variant):
    count = 0
    for _ in range(40):
        query, base = roundings_that_add_up(
            rng, rng.choice([32, 60, 100, 384, 1000]), rng.random() < 0.5
        )
        products = distances(query, base, "dot")[0]
        assert products.argmax() == 0
        count += search(client, query, base, variant, 1, metric="dot").index[0] != 0
        edge = products[0] * (1 - 1e-12) - 1e-300
        count += 0 not in client.radius(query, base, edge, metric="dot", **choose(variant)).index
    return count


@pytest.mark.parametrize("variant", FROM_BYTES)
def test_roundings_to_bytes_that_add_up(client, rng, variant):
    assert misses(client, rng, variant) == 0


@pytest.mark.parametrize("term", ["dq * b + ", "(q + dq) * db +"])
def test_those_inputs_need_most_of_each_term_of_the_bound(rng, term):
    shim = {
        "LD_PRELOAD": str(BUILD / "tests/libshim.so"),
        "SHIM_FIND": term,
        "SHIM_REPLACE": f"0.7f * {term}",
    }
    with (
        Daemon(env=shim | {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable"}) as daemon,
        daemon.connect() as client,
    ):
        assert misses(client, rng, "quantised_lanes") > 0


@pytest.mark.parametrize("variant", FROM_BYTES)
def test_bytes_against_rows_of_every_shape(client, rng, variant):
    """Heavy tails, one large column, lengths far apart, and rows that are nearly the same."""
    for _ in range(25):
        columns = rng.choice([1, 7, 16, 50, 130])
        rows = rng.standard_t(rng.choice([1, 3, 50]), (400, columns))
        rows *= 10.0 ** rng.uniform(0, rng.choice([0, 4]), columns)
        rows *= 10.0 ** rng.uniform(0, rng.choice([0, 4]), (400, 1))
        rows[200:] = rows[:200] * (
            1 + rng.normal(size=(200, columns)) * 10.0 ** rng.integers(-4, -1)
        )
        queries, base = np.split(rng.permutation(rows).astype("f4"), [30])
        metric = rng.choice(["sqeuclidean", "dot"])
        check_neighbours(
            search(client, queries, base, variant, 3, metric=metric), queries, base, metric
        )


@pytest.fixture(scope="module")
def flushing_client():
    """Its CPU takes denormals for 0, as older AMD GPUs do."""
    env = {"POCL_EXTRA_BUILD_FLAGS": "-cl-denorms-are-zero -cl-opt-disable"}
    with Daemon(env=env) as daemon, daemon.connect() as client:
        yield client


@pytest.mark.parametrize(
    ("variant", "metric"),
    [("direct", "sqeuclidean"), ("product", "dot"), ("quantised_lanes", "dot")],
)
def test_where_denormals_are_flushed(flushing_client, rng, variant, metric):
    """A score of 0 is one, once it has its row's place in its low bits."""
    rows = random_array(rng, (2000, 3))
    if metric == "dot":
        rows = -abs(rows)
        rows[rng.integers(0, 2000, 5)] = 0
    for scale in (1, 1e-41):
        base = (rows * np.float32(scale)).astype("f4")
        queries = abs(base[:100]) + scale if metric == "dot" else base[1900:]
        queries = queries.astype("f4")
        result = flushing_client.knn(queries, base, 2, metric=metric, variant=variant, device="cpu")
        keys = distances(queries, base, metric) * (-1 if metric == "dot" else 1)
        assert (result.index == keys.argsort(1, kind="stable")[:, :2]).all()


@pytest.mark.parametrize("flushes", [False, True])
@pytest.mark.parametrize("metric", ["cosine", "dot"])
def test_near_ties_in_lanes(client, flushing_client, rng, metric, flushes):
    """Rows come in fours that differ by about a rounding, at sizes all over float32's range."""
    each = flushing_client if flushes else client
    for _ in range(60):
        columns, offset = rng.choice([2, 3, 20, 200]), rng.choice([0, 0, 30, 1000])
        queries, base = (rng.normal(offset, 1, (n, columns)) for n in (50, 16))
        base = np.tile(base, (4, 1)) * rng.normal(1, 1e-7, (64, columns))
        sizes = 10.0 ** rng.choice([0, 0, 0, -41, -38, -25, 25, 34], 2)
        queries, base = (queries * sizes[0]).astype("f4"), (base * sizes[1]).astype("f4")
        found = each.nearest(queries, base, metric=metric, **choose("lanes")).index
        assert (found == each.nearest(queries, base, metric=metric, variant="plain").index).all()


@pytest.mark.parametrize("metric", METRICS[:4])
def test_both_ends_of_float64(client, rng, metric):
    """Scaling by a power of two changes no neighbour."""
    queries, base = rng.normal(size=(9, 6)), rng.normal(size=(200, 6))
    want = client.knn(queries, base, 3, metric=metric)
    check_neighbours(want, queries, base, metric)
    degree = {"euclidean": 1, "cosine": 0}.get(metric, 2)
    for power in (-1000, -600, -500, 500, 600, 1000):
        scaled = np.ldexp(queries, power), np.ldexp(base, power)
        if abs(degree * power) > 1010:
            with pytest.raises(gcompute.InvalidError, match="too large or too small for float64"):
                client.knn(*scaled, 3, metric=metric)
            continue
        result = client.knn(*scaled, 3, metric=metric)
        assert (result.index == want.index).all()
        np.testing.assert_allclose(result.distance, np.ldexp(want.distance, degree * power), 1e-13)


def test_a_distance_too_small_for_a_float32_square(client):
    points, centroids = np.array([[3e-25, 4e-25]], "f4"), np.array([[1, 1], [0, 0]], "f4")
    result = client.nearest(points, centroids, metric="euclidean", variant="band")
    assert (result.index, result.distance) == ([1], pytest.approx(5e-25, rel=1e-6, abs=0))
