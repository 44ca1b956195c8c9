"""At both ends of a type's range a job is right or `invalid`, also where subnormals are flushed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcompute
from support.daemon import Daemon, choose
from support.oracle import (
    METRICS,
    check_distances,
    check_stencil,
    random_array,
    to_bricks,
)

ADDING_OPS = ["sum", "mean", "var", "std", "rms"]
PAIRS = np.array([[0.0], [1], [10], [11], [30], [31]])


@pytest.fixture
def flushing_client(shared_daemons):
    """Its CPU takes subnormals for 0, as older AMD GPUs do."""
    env = {"POCL_EXTRA_BUILD_FLAGS": "-cl-denorms-are-zero -cl-opt-disable"}
    with shared_daemons(env).connect() as connected:
        yield connected


def scaled(x, exponent, dtype):
    return np.ldexp(np.asarray(x, "f8"), exponent).astype(dtype)


def check_adding_ops(result, x, axis):
    """The oracle is long double, whose range holds any square of a float64."""
    x = x.astype(np.longdouble)
    with np.errstate(over="ignore", invalid="ignore"):
        for op in ADDING_OPS:
            want = np.sqrt((x**2).mean(axis)) if op == "rms" else getattr(x, op)(axis)
            assert_allclose(result[op], want.astype("f8"), 1e-9, 5e-324, err_msg=op)


def columns_of_every_size(rng, rows):
    x = rng.uniform(0.5, 1, (rows, 10)) * [
        1.7e308,
        1e200,
        1e153,
        1,
        0,
        1e-150,
        1e-200,
        1e-320,
        1,
        1,
    ]
    x[:, 8] = np.where(np.arange(rows) <= rows // 2, 1.5e308, -1.5e308)  # overflows midway
    x[-1, 9] = np.nan
    return x


def test_reduce_of_float64(client, rng):
    x = columns_of_every_size(rng, 2051)
    check_adding_ops(client.reduce(x, ADDING_OPS, axis=0), x, 0)
    assert client.reduce(x[:, 8].copy(), ["sum"]).sum == pytest.approx(1.5e308, 1e-9)
    x = np.r_[1e153, np.zeros(100_000)]
    assert client.reduce(x, ADDING_OPS).var == pytest.approx(9.9998e300, 1e-9)


def test_reduce_of_float64_in_pieces(rng):
    x = columns_of_every_size(rng, 60_001)
    with Daemon(memory_budget="4MiB") as daemon, daemon.connect() as client:
        unaligned = client.empty(x.size + 1, x.dtype)[1:].reshape(x.shape)  # so it must be copied
        unaligned[...] = x
        result = client.reduce(unaligned, ADDING_OPS, axis=0)
    assert result.counters["pieces"] > 3
    check_adding_ops(result, x, 0)


@pytest.mark.parametrize(("dtype", "least"), [("i8", -(2**63)), ("u8", 2**64 - 9)])
def test_variance_of_integers_that_float64_would_round(client, rng, dtype, least):
    small = rng.integers(0, 9, 5003)
    result = client.reduce(small.astype(dtype) + np.array(least, dtype), ["var"])
    assert result.var == pytest.approx(small.var(), 1e-9)
    ends = np.array([np.iinfo(dtype).max, np.iinfo(dtype).min] * 99, dtype)
    assert client.reduce(ends, ["var"]).var == pytest.approx(2.0**126, 1e-9)


def test_reduce_keeps_subnormals(flushing_client, rng):
    x = scaled(rng.integers(-999, 9999, (1027, 3)), np.array([-149, -138, 100]), "f4")
    ops = [*ADDING_OPS, "min", "max", "argmin", "argmax"]
    result = flushing_client.reduce(x, ops, axis=0, device="cpu")
    check_adding_ops(result, x, 0)
    for op in ops[-4:]:
        assert_array_equal(result[op], getattr(x, op)(0), op)


def rows_of_every_size(rng, count, columns, dtype):
    limits = np.finfo(dtype)
    exponents = np.linspace(limits.minexp - limits.nmant + 3, limits.maxexp - 1, count).astype(int)
    rows = rng.uniform(0.25, 1, (count, columns)) * rng.choice([-1, 1], (count, columns))
    return scaled(rows, exponents[:, None], dtype)


@pytest.mark.parametrize(
    ("metric", "dtype"), [(metric, "f4") for metric in METRICS] + [("euclidean", "f8")]
)
def test_distance(client, rng, metric, dtype):
    points, centroids = (rows_of_every_size(rng, count, 19, dtype) for count in (131, 67))
    centroids[::8] = points[::15]
    check_distances(
        client.distance(points, centroids, metric=metric).distance, points, centroids, metric
    )


@pytest.mark.parametrize("metric", ["sqeuclidean", "chebyshev"])
def test_distance_keeps_subnormals(flushing_client, rng, metric):
    points, centroids = (rows_of_every_size(rng, count, 19, "f4") for count in (131, 67))
    result = flushing_client.distance(points, centroids, metric=metric, device="cpu")
    check_distances(result.distance, points, centroids, metric)


def test_one_extreme_row_in_a_large_table_or_a_long_one(client, rng):
    for rows, columns in [(700, 3), (2, 70_001)]:
        points = random_array(rng, (rows, columns))
        points[1] *= 1e25
        points[-1, -1] = np.nan if rows > 2 else 1e30
        table = client.distance(points, points, metric="euclidean").distance
        kept = slice(0, max(rows - 1, 2))
        check_distances(table[kept, kept], points[kept], points[kept], "euclidean")
        assert np.isnan(table).sum() == (2 * rows - 1 if rows > 2 else 0)


def stencil_of(client, field, op, block=None, **options):
    stored = gcompute.Bricks(to_bricks(field, block), field.shape[-3:]) if block else field
    return client.stencil(stored, op, **options).output


@pytest.mark.parametrize(
    ("variant", "block", "order"),
    [("auto", None, "C"), ("auto", None, "F"), ("pencil", None, "C"), ("brick", (4, 3, 8), "C")],
)
def test_stencil(client, rng, variant, block, order):
    field = rng.uniform(-1, 1, (21, 11, 36))
    options = {"order": 8, "boundary": ("one_sided", "periodic", "zero")}
    edge = np.where(
        np.arange(21)[:, None, None] == 1, field / 8, 0
    )  # only one-sided weights overflow
    for values, exponent, spacing in [(field, 127, 99), (edge, 127, 99), (field, -143, 1e-12)]:
        x = np.asarray(scaled(values, exponent, "f4"), order=order)
        got = stencil_of(
            client, x, "laplacian", block, spacing=spacing, **choose(variant), **options
        )
        check_stencil(got, x, "laplacian", block, spacing=spacing, **options)


def test_a_huge_value_spreads_a_nan_no_further(client):
    field = np.zeros((1, 1, 9))
    field[0, 0, 3:6] = -1.5e308, np.nan, 1.5e308
    along = client.stencil(field, "gradient").output[2].ravel()
    assert_array_equal(along, [0, 0, -7.5e307, np.nan, 1.5e308, np.nan, -7.5e307, 0, 0])


def test_stencil_keeps_subnormals(flushing_client, rng):
    field = scaled(rng.uniform(1, 1.01, (3, 5, 6, 7)), -125, "f4")
    for spacing in (1e-6, 1):
        got = stencil_of(flushing_client, field, "curl", spacing=spacing, device="cpu")
        check_stencil(got, field, "curl", spacing=spacing)


def finds_pairs(result):
    return len(set(result.labels)) == 3 and (result.labels[::2] == result.labels[1::2]).all()


@pytest.mark.parametrize("start", ["seeded", "given"])
@pytest.mark.parametrize("tol", [0, 1e-4])
def test_kmeans_of_float64(client, start, tol):
    def run(size):
        points = PAIRS * size
        args = {"k": 3} if start == "seeded" else {"init": points[[0, 3, 4]]}
        return client.kmeans(points, tol=tol, **args)

    for size in (1e-130, 1e150):
        result = run(size)
        assert finds_pairs(result) and result.inertia == pytest.approx(1.5 * size**2, 1e-12, 0)
    for size in (1e-320, 1e-170, 1e160, 5e306):
        with pytest.raises(gcompute.InvalidError, match="too large or too small"):
            run(size)


@pytest.mark.parametrize("weight", [1e306, 2.0**-1070])
def test_kmeans_takes_weights_of_any_size(client, weight):
    result = client.kmeans(PAIRS + 0.1, 3, weights=np.full(6, weight))
    assert finds_pairs(result) and result.inertia == pytest.approx(1.5 * weight, 1e-12, 0)
    assert_allclose(np.sort(result.centroids.ravel()), [0.6, 10.6, 30.6], 1e-15)


def test_kmeans_refuses_a_cluster_that_is_too_light_beside_the_rest(client):
    with pytest.raises(gcompute.InvalidError, match="too large or too small"):
        client.kmeans(PAIRS, init=PAIRS[::2], weights=[1e300] * 4 + [1e-300, 3e-300])


def test_cluster_sums(client):
    ones = np.ones((6, 1))
    for points, weights in [
        (PAIRS * 1e160, 1),
        (PAIRS * 1e-170, 1),
        (ones * 1e308, 1),
        (ones, 1e308),
    ]:
        with pytest.raises(gcompute.InvalidError, match="too large or too small"):
            client.cluster_sums(points, points[::2], weights=np.full(6, float(weights)))


def test_kmeans_refuses_what_a_device_would_flush(flushing_client):
    with pytest.raises(gcompute.InvalidError, match="too large or too small"):
        points = scaled(PAIRS, -140, "f4")
        flushing_client.kmeans(points, init=points[::2], tol=0, variant="plain", device="cpu")


def test_a_row_too_short_for_cosine_is_refused_with_the_cause(client, rng):
    queries, base = random_array(rng, (20, 19), "f8"), random_array(rng, (4, 19), "f8")
    base[1] *= 1e-310
    with pytest.raises(gcompute.InvalidError, match="a row has nothing but subnormals"):
        client.knn(queries, base, 1, metric="cosine", variant="product")
