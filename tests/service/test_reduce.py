import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcompute
from support.daemon import Daemon, choose
from support.oracle import DTYPES, REDUCE_OPS, check_reduction, random_array, to_bricks

TUNED = ["wide", "lanes"]
VARIANTS = [*TUNED, "plain", "interleaved", "tree", "shuffle", "builtin"]
NAN = np.nan


@pytest.fixture
def cases(client):
    """All of a test's cases, or only `few` for `wide` without a GPU. It builds a program for almost
    every case, which takes a CPU's driver seconds, and a CPU never picks it."""
    has_gpu = any(device["kind"] == "gpu" for device in client.devices())
    return lambda variant, every, few: few if variant == "wide" and not has_gpu else every


def agree(client, x, ops=REDUCE_OPS, variant="auto", stored=None, **options):
    result = client.reduce(x if stored is None else stored, ops, **choose(variant), **options)
    assert variant in ("auto", result.variant), result.warnings
    check_reduction(result, ops, x, **options)
    return result


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_axis_of_awkward_shapes(able_client, cases, rng, variant):
    shapes = [(1,), (3,), (257,), (70001,), (1027, 3), (5000, 4), (300, 65), (3, 1100), (7, 33, 6)]
    for shape in cases(variant, shapes, few=[(70001,), (1027, 3), (3, 1100)]):
        x = random_array(rng, shape)
        for axis in (None, *range(-1, len(shape) - 1)):
            agree(able_client, x, variant=variant, axis=axis, ddof=int(min(shape) > 1))


def test_short_axes_on_a_cpu(stepping_client, rng):
    """Either side of where a lane takes a whole slab, and of where rows are folded."""
    shapes = [(531, n, 1) for n in (1, 2, 3, 4, 5, 16, 17, 1024, 1025)]
    shapes += [(15, 5, 3), (16, 5, 3), (17, 68, 15), (17, 69, 15), (17, 9, 17), (2, 1024, 17)]
    for shape in [*shapes, (1, 3, 1030)]:
        x = rng.integers(0, 9, shape).astype("f4")
        x.flat[rng.integers(0, x.size, 9)] = NAN
        for skip_nan in (False, True):
            agree(stepping_client, x, variant="lanes", axis=1, skip_nan=skip_nan)


@pytest.mark.parametrize("variant", VARIANTS)
def test_ties_nans_and_infinities(able_client, rng, variant):
    x = rng.integers(0, 4, (2051, 9)).astype("f4")
    x[rng.integers(0, 2051, 9), rng.integers(0, 4, 9)] = NAN
    x[:, 4], x[:1500, 5], x[:, 6], x[700, 7] = NAN, NAN, np.inf, -np.inf
    for skip_nan in (False, True):
        for axis in (None, 0):
            agree(able_client, x, variant=variant, axis=axis, skip_nan=skip_nan)


@pytest.mark.parametrize("variant", VARIANTS)
def test_integer_sums_are_exact_or_refused(able_client, variant):
    x = np.repeat(np.array([2**63 - 1, -(2**63), 3], "i8"), 2100)
    result = agree(able_client, x, ["sum", "min", "max", "argmin", "maxabs"], variant)
    assert result.sum == 4200
    with pytest.raises(gcompute.InvalidError, match="does not fit in int64"):
        able_client.reduce(x[:2101], ["sum", "min", "argmin"], **choose(variant))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(client, cases, rng, dtype):
    x = random_array(rng, (1031, 12), dtype)
    if dtype in cases("wide", DTYPES, few=["int8", "uint64", "float16", "float32"]):
        agree(client, x, variant="wide")
    for axis in (None, 1):
        agree(client, x, variant="lanes", axis=axis)
    result = agree(client, x, axis=0)
    total = {"f": "float64", "u": "uint64"}.get(x.dtype.kind, "int64")
    assert [result[op].dtype for op in ("sum", "min", "argmax", "count", "var")] == [
        total,
        dtype,
        "int64",
        "int64",
        "float64",
    ]


@pytest.mark.parametrize("seed", range(8))
def test_random_requests(stepping_client, seed):
    rng = np.random.default_rng(seed)
    dtype, variant = rng.choice(DTYPES), [*TUNED, "tree", "plain"][seed % 4]
    ops = list(rng.choice(REDUCE_OPS, rng.integers(1, 5), replace=False))
    shape = rng.permutation([rng.integers(1, 6), rng.integers(1, 40), rng.integers(1, 400)])
    x = random_array(rng, shape, dtype, rng.choice(["C", "F"]))
    for axis in (None, int(rng.integers(-3, 3))):
        agree(stepping_client, x, ops, variant, axis=axis)


@pytest.mark.parametrize("variant", [*TUNED, "tree"])
def test_column_major_indices_count_in_row_major_order(client, cases, rng, variant):
    x = np.asfortranarray(rng.integers(0, 5, (13, 70, 7)), "f4")
    for axis in cases(variant, [None, 0, 1], few=[None]):
        agree(client, x, variant=variant, axis=axis)
    for shape in cases(variant, [(5000, 3), (3, 5000), (64, 2, 64), (13, 20, 7)], few=[]):
        x = np.asfortranarray(rng.integers(0, 500, shape), "f4")
        assert not agree(client, x, variant=variant, ddof=100).warnings


@pytest.mark.parametrize("variant", [*TUNED, "tree"])
def test_bricks_hide_their_padding(client, cases, rng, variant):
    for shape, block in [((2, 9, 10, 13), (4, 3, 5)), ((2, 8, 6, 16), (4, 3, 8))]:
        x = rng.integers(0, 50, shape).astype("f4")
        bricks = gcompute.Bricks(to_bricks(x, block, padding=NAN), shape[1:])
        for axis in cases(variant, [None, 0, 2, -1], few=[2]):
            agree(client, x, variant=variant, stored=bricks, axis=axis)


@pytest.mark.parametrize("variant", TUNED)
def test_padding_is_left_out_when_bricks_are_read_in_order(client, cases, rng, variant):
    ops = [op for op in REDUCE_OPS if not op.startswith("arg")]
    kinds = [("f4", NAN, False), ("f8", 1e300, True), ("i1", -99, False)]
    for dtype, padding, skip_nan in cases(variant, kinds, few=kinds[:1]):
        for grid in [(1, 1, 1), (37, 30, 77), (8, 6, 9)]:
            x = (rng.random((2, *grid)) * 50 + 60).astype(dtype)
            if skip_nan:
                x[0, ::4, ::3, ::4] = NAN  # the first cell of each brick
            bricks = gcompute.Bricks(to_bricks(x, (4, 3, 4), padding), grid)
            agree(client, x, ops, variant, bricks, skip_nan=skip_nan)


def test_a_short_axis_in_f_order(client, rng):
    x = random_array(rng, (5, 70, 9), order="F")
    for axis in (0, 2):
        agree(client, x, ["sum", "max"], axis=axis)


def test_a_copy_that_would_not_fit_is_refused_at_once():
    bricks = gcompute.Bricks(np.zeros((10, 10, 10, 8, 8, 8), "f4"), (80, 80, 80))
    with Daemon(memory_budget="3MiB") as daemon, daemon.connect() as client:
        resident = client.put("x", bricks)
        assert client.reduce(resident, ["max"], dry_run=True)
        with pytest.raises(gcompute.TooLargeError, match="memory_budget"):
            client.reduce(resident, ["argmax"], dry_run=True)


def test_a_deviation_too_small_to_square_is_kept(client):
    for n in (2, 70, 5000):
        result = client.reduce(np.arange(n) * 1e-170, ["var", "std"])
        assert result.std == pytest.approx(np.arange(n).std() * 1e-170, 1e-9, 0)
        assert result.var == 0 and not np.signbit(result.var)


@pytest.mark.parametrize("variant", TUNED)
def test_variance_keeps_its_digits(client, rng, variant):
    x = 1e9 + rng.normal(0, 1e-2, 300001)
    agree(client, x, variant=variant)
    x[0] = -1e12  # the first value is what deviations are taken from
    agree(client, x, variant=variant)


@pytest.mark.parametrize(
    ("name", "skip", "mean", "deviation", "tolerance"),
    [
        ("Michelso", 30, 299.8524, 0.0790105478190518, 1e-12),
        ("Lew", 39, -177.435, 277.332168044316, 1e-12),
        ("NumAcc4", 44, 10000000.2, 0.1, 1e-8),  # all that float64 holds of these values
    ],
)
def test_nist_certified_values(client, data, name, skip, mean, deviation, tolerance):
    result = agree(client, np.loadtxt(data / f"nist/{name}.dat", skiprows=skip), ddof=1)
    assert result.mean == pytest.approx(mean, rel=1e-14)
    assert result.std == pytest.approx(deviation, rel=tolerance)


def test_float32_sums_do_not_round(client):
    assert client.reduce(np.array([2**25] + [1] * 999, "f4"), ["sum"]).sum == 33555431
    for count, total in {1: 0.5, 3: 4.5, 255: 32512.5, 257: 33024.5, 1027: 527364.5}.items():
        assert client.reduce(np.arange(count, dtype="f4") + 0.5, ["sum"]).sum == total
    assert client.reduce(np.arange(16384, dtype="i4"), ["sum"]).sum == 134209536


def test_known_extremes(client):
    x = np.array([[4, NAN, 2], [NAN, NAN, 7], [-3, NAN, 5]], "f4")
    result = client.reduce(x, REDUCE_OPS, axis=0)
    assert_array_equal([result.min, result.argmin], [[NAN, NAN, 2], [1, 0, 0]])
    result = client.reduce(x, REDUCE_OPS, axis=0, skip_nan=True)
    assert_array_equal([result.min, result.argmin], [[-3, NAN, 2], [2, -1, 0]])
    result = client.reduce(np.full(3, np.inf, "f4"), REDUCE_OPS)
    assert (result.min, result.argmin) == (np.inf, 0)
    result = client.reduce(np.array([[12, -7], [15, -4.5], [11.5, -9]], "f4"), REDUCE_OPS, axis=0)
    assert_array_equal([result.min, result.max], [[11.5, -9], [15, -4.5]])


@pytest.mark.large
def test_past_two_to_the_31(client):
    x = client.empty(2**31 + 9, "int8")
    x[:] = 1
    x[2**31 + 4] = -1
    result = client.reduce(x, ["argmin", "sum"])
    assert (result.argmin, result.sum) == (2147483652, 2147483655)


def test_empty_input(client):
    result = client.reduce(np.empty((0, 3), "f4"), ["sum", "count"], axis=0)
    assert_array_equal([result.sum, result.count], np.zeros((2, 3)))
    assert client.reduce(np.empty((0, 3), "f4"), ["min"], axis=1).min.shape == (0,)
    for op in ("min", "mean"):
        with pytest.raises(gcompute.InvalidError, match=f"{op} needs at least one value"):
            client.reduce(np.empty(0, "f4"), ["sum", op])


def test_too_few_values_for_ddof(client):
    result = client.reduce(np.ones(1, "f4"), REDUCE_OPS, ddof=1)
    assert np.isnan(result.var)
    assert "ddof is 1" in result.warnings[0]


def test_same_bits_every_time(client, rng):
    x = client.put("x", random_array(rng, 500_009))
    results = [client.reduce(x, REDUCE_OPS) for _ in range(5)]
    assert len({tuple(result[op] for op in REDUCE_OPS) for result in results}) == 1


def test_a_list_of_axes(client, rng):
    x, ops = random_array(rng, (6, 7, 3, 20), order="F"), ["sum", "min", "var", "count"]
    for axis in [(0, -1), [2, 1], (3,), (0, 1, 2, 3)]:
        result = client.reduce(x, ops, axis=axis, ddof=1)
        np.testing.assert_allclose(result.sum, x.sum(tuple(axis), "f8"))
        np.testing.assert_allclose(result.var, x.var(tuple(axis), "f8", ddof=1))
        np.testing.assert_array_equal(result.min, x.min(tuple(axis)))
        assert np.all(result.count == x.size // np.size(result.sum))
    for axis, op, message in [
        ((0, -4), "sum", "twice"),
        ((0, 4), "sum", "range"),
        ((0, 1), "argmin", "one axis"),
    ]:
        with pytest.raises(gcompute.InvalidError, match=message):
            client.reduce(x, [op], axis=axis)
